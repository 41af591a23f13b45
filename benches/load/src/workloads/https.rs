//! Clients that speak HTTP/2 over TLS, to Atoll itself or to the reference's Caddy.

use futures_util::future::try_join_all;

use super::{Bench, Bound};
use crate::Result;
use crate::http2::Connection;
use crate::measure::{Run, Sample, Tally};
use crate::servers::{ENDS_TLS, Settings};
use crate::usage::megabytes;

/// Every budget is counted, and is so high that it refuses nothing. Only the set-up, from 127.0.0.1, is exempt.
pub const DEPLOYED: Settings = &[
    ENDS_TLS,
    ("ATOLL_METRICS_ENABLED", "true"),
    ("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "127.0.0.1"),
    ("ATOLL_XRPC_RATE_LIMIT", "100000"),
    ("ATOLL_RECORD_WRITE_RATE_LIMIT", "100000"),
    ("ATOLL_BLOB_UPLOAD_RATE_LIMIT", "100000"),
    ("ATOLL_WRITE_POINTS_HOURLY_LIMIT", "1000000000"),
    ("ATOLL_WRITE_POINTS_DAILY_LIMIT", "1000000000"),
];
/// No address may have a larger budget, so a client then makes way for a new one.
const REQUESTS_PER_CLIENT: u32 = 100_000;

/// They also give the server a fresh start, so that it has no freed memory to use again.
pub const PATIENT: Settings = &[ENDS_TLS, ("ATOLL_IDLE_TIMEOUT_SECONDS", "3600")];
const IDLE_CONNECTIONS: usize = 10_000;
const EACH: &str = "KiB for each connection";
pub const SMALL: &[Bound] =
    &[Bound { what: EACH, figure: |own, _| own.figures.get(EACH).copied(), allowed: 0.0..=64.0 }];

/// As `Bench::closed_loop` does over plain HTTP.
pub async fn closed_loop(bench: &Bench<'_>, connections: usize, build: impl Fn(usize, &mut Vec<u8>)) -> Result<Sample> {
    let port = port(bench)?;
    let connections = try_join_all((0..connections).map(|_| Connection::open(port))).await?;
    let run = Run::begin(bench.timing);
    let clients = connections.into_iter().enumerate().map(async |(index, mut connection)| {
        let mut request = Vec::new();
        let step = async || {
            request.clear();
            build(index, &mut request);
            let outcome = connection.exchange(&request).await;
            if outcome.is_err() || connection.requests == REQUESTS_PER_CLIENT {
                connection = Connection::open(port).await?;
            }
            Ok(outcome.unwrap_or_else(|error| Err(error.to_string())))
        };
        run.repeat(step).await
    });
    tokio::try_join!(try_join_all(clients), run.watch_cpu(bench.pid))?;
    Ok(run.finish())
}

pub async fn handshakes(bench: &Bench<'_>) -> Result<Sample> {
    let (port, run) = (port(bench)?, Run::begin(bench.timing));
    let step = async || Ok(Connection::open_small(port).await.map(drop).map_err(|error| error.to_string()));
    tokio::try_join!(try_join_all((0..64).map(|_| run.repeat(step))), run.watch_cpu(bench.pid))?;
    Ok(run.finish())
}

/// Opens connections one after the other, and leaves each open after one request.
pub async fn idle(bench: &Bench<'_>) -> Result<Sample> {
    let status = format!("/proc/{}/status", bench.pid.ok_or("the server's process is not known")?);
    let memory = || megabytes(&status, "VmRSS:").ok_or("the server's memory cannot be read");
    let request = bench.host.get("/xrpc/com.atproto.server.getSession", &bench.accounts[0].auth);
    let (before, mut crowd, mut latencies) = (memory()?, Vec::new(), Vec::new());
    for _ in 0..IDLE_CONNECTIONS {
        let began = std::time::Instant::now();
        let mut connection = Connection::open_small(port(bench)?).await?;
        connection.exchange(&request).await??;
        latencies.push(began.elapsed());
        crowd.push(connection);
    }
    let each = (memory()? - before) * 1e6 / 1024.0 / IDLE_CONNECTIONS as f64;
    // A server that had closed some to make room would seem smaller than it is.
    for connection in &mut crowd {
        connection.exchange(&request).await??;
    }
    Ok(Tally::of(latencies).with(EACH, each))
}

fn port(bench: &Bench<'_>) -> Result<u16> {
    Ok(bench.https.ok_or("this workload needs a server that was started here")?)
}
