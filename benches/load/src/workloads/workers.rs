//! One batch of each worker, as the server's own metrics time it. Most find little to do, so this shows what it costs
//! to look for work.

use std::time::Duration;

use data_encoding::BASE64;

use super::Bench;
use crate::Result;
use crate::http::lossy;
use crate::large_host::ROOM;
use crate::measure::{Sample, Tally};
use crate::servers::ADMIN_PASSWORD;
use crate::servers::Settings;

const FIRST_RUNS: Duration = Duration::from_secs(3);

pub const SETTINGS: Settings = &[
    ROOM,
    ("ATOLL_ADMIN_PASSWORD", ADMIN_PASSWORD),
    ("ATOLL_METRICS_ENABLED", "true"),
    ("ATOLL_WORKER_START_DELAY_SECONDS", "1"),
    ("ATOLL_IDENTITY_REFRESH_ENABLED", "true"),
    ("ATOLL_SIGNUP_RETRY_ENABLED", "true"),
];

pub async fn batches(bench: &Bench<'_>) -> Result<Sample> {
    tokio::time::sleep(FIRST_RUNS).await;
    let auth = format!("authorization: Basic {}\r\n", BASE64.encode(format!("admin:{ADMIN_PASSWORD}").as_bytes()));
    let metrics = lossy(&bench.host.fetch(&bench.host.get("/metrics", &auth)).await?.success("/metrics")?.body);
    let time = |line: &str| {
        let (worker, seconds) = line.strip_prefix("atoll_worker_batch_seconds{worker=\"")?.split_once("\"} ")?;
        Some((&*format!("ms for {worker}").leak(), seconds.parse::<f64>().ok()?))
    };
    let times: Vec<_> = metrics.lines().filter_map(time).collect();
    if times.is_empty() {
        return Err("no worker finished a batch".into());
    }
    let sample = Tally::of(times.iter().map(|&(_, seconds)| Duration::from_secs_f64(seconds)).collect());
    Ok(times.iter().fold(sample, |sample, &(name, seconds)| sample.with(name, seconds * 1e3)))
}
