//! What an ordinary client notices of a greedy one.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::reads::{self, GET_RECORD, ask_for_post};
use super::writes::{BLOB_TYPE, UPLOAD, anyone};
use super::{Bench, Bound, random_blob};
use crate::Result;
use crate::http::{Host, JSON};
use crate::measure::{Load, Run, Sample, exchange};

pub const UNHARMED: &[Bound] = &[
    Bound { what: "ms at p99", figure: |own, _| Some(own.p99_ms), allowed: 0.0..=50.0 },
    Bound { what: "MB of memory", figure: |own, _| own.peak_memory_mb, allowed: 0.0..=512.0 },
];

/// The ordinary client's requests a second. One in four is a write.
const RATE: f64 = 200.0;
/// A slow body's last part comes in pieces, a second apart.
const TRICKLED_BYTES: usize = 64 << 10;
const PIECE_BYTES: usize = 16 << 10;
const SECOND: Duration = Duration::from_secs(1);

pub async fn slow_writes(bench: &Bench<'_>) -> Result<Sample> {
    beside(bench, 1500, &large_writes(bench), TRICKLED_BYTES).await
}

pub async fn whole_writes(bench: &Bench<'_>) -> Result<Sample> {
    beside(bench, 1000, &large_writes(bench), 0).await
}

pub async fn slow_uploads(bench: &Bench<'_>) -> Result<Sample> {
    beside(bench, 1000, &[bench.host.post(UPLOAD, &bench.large().auth, BLOB_TYPE, &random_blob())], TRICKLED_BYTES)
        .await
}

pub async fn exports(bench: &Bench<'_>) -> Result<Sample> {
    beside(bench, 100, &[bench.host.get(&format!("/xrpc/com.atproto.sync.getRepo?did={}", bench.large().did), "")], 0)
        .await
}

pub async fn large_reads(bench: &Bench<'_>) -> Result<Sample> {
    let [write, ..] = large_writes(bench);
    bench.host.fetch(&write).await?.success("putRecord")?;
    let query = format!("repo={}&collection=com.example.note", bench.large().did);
    let paths = [format!("getRecord?{query}&rkey=large"), format!("listRecords?{query}")];
    beside(bench, 1000, &paths.map(|path| bench.host.get(&format!("/xrpc/com.atproto.repo.{path}"), "")), 0).await
}

pub async fn downloads(bench: &Bench<'_>) -> Result<Sample> {
    beside(bench, 2500, &reads::downloads(bench, 512 * 1024).await?[..1], 0).await
}

/// Several versions of one record, as a write that changes nothing never reaches the disk.
fn large_writes(bench: &Bench) -> [Vec<u8>; 4] {
    let account = bench.large();
    ["w", "x", "y", "z"].map(|letter| {
        let record = json!({ "$type": "com.example.note", "text": letter.repeat(990_000) });
        let input = json!({ "repo": account.did, "collection": record["$type"], "rkey": "large", "record": record });
        bench.host.post("/xrpc/com.atproto.repo.putRecord", &account.auth, JSON, input.to_string().as_bytes())
    })
}

/// Measures reads and writes of the small accounts while `connections` repeat the `requests`, one each.
async fn beside(bench: &Bench<'_>, connections: usize, requests: &[Vec<u8>], trickled: usize) -> Result<Sample> {
    let posts = bench.posts(anyone);
    let build = |connection, out: &mut Vec<u8>| match fastrand::u8(..4) {
        0 => posts(connection, out),
        _ => ask_for_post(bench, GET_RECORD, "", out),
    };
    let load = Load::open(bench.host, 16, build).await?;
    let (host, requests) = (bench.host.clone(), requests.to_vec());
    let duration = bench.timing.warm_up + bench.timing.window;
    // On a thread of its own, so that its sending does not count as the ordinary client's waiting.
    let greedy = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let crowd = join_all(requests.iter().cycle().take(connections).map(|request| insist(&host, request, trickled)));
        runtime.block_on(async { drop(timeout(duration, crowd).await) });
        std::io::Result::Ok(())
    });
    let sample = bench.measure_in(Run::begin(bench.timing).at_rate(RATE), load).await;
    greedy.await??;
    sample
}

/// Repeats `request` for ever, and waits a second after a refusal.
async fn insist(host: &Host, request: &[u8], trickled: usize) {
    let (start, end) = request.split_at(request.len() - trickled);
    let until_refused = async || -> Result<()> {
        let mut connection = host.connect().await?;
        loop {
            connection.send(start, &[]).await?;
            for piece in end.chunks(PIECE_BYTES) {
                sleep(SECOND).await;
                connection.send(piece, &[]).await?;
            }
            exchange(&mut connection, &[], &[], None).await??;
        }
    };
    while until_refused().await.is_err() {
        sleep(SECOND).await;
    }
}
