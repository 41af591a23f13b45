//! What heavy work does to everybody else. Each sample is of the others' requests, for as long as that work takes.

use std::time::{Duration, Instant};

use super::sizes::{self, LARGEST};
use crate::Result;
use crate::disk::remove;
use crate::measure::{Load, Run, Sample, Timing};
use crate::workloads::Bench;
use crate::workloads::arrivals::CONNECTIONS;
use crate::workloads::reads::{GET_RECORD, ask_for_post};

pub const TAKEDOWN_SECONDS: &str = "seconds for 10,000 takedowns";
pub const DELETED: &str = "deleted a second";
/// Requests a second from the crowd. A fifth of them write.
const EVERYDAY_RATE: f64 = 1000.0;
/// Too few rows to say how fast a worker is.
const BACKLOG_MIN: f64 = 10_000.0;

pub async fn nothing(bench: &Bench<'_>) -> Result<Sample> {
    let wait = async {
        tokio::time::sleep(bench.timing.window).await;
        Ok(())
    };
    Ok(everyday(bench, wait).await?.0)
}

pub async fn export(bench: &Bench<'_>) -> Result<Sample> {
    disturbed(bench, bench.any_of(1, &[sizes::export_request(bench, LARGEST)])).await
}

pub async fn import(bench: &Bench<'_>) -> Result<Sample> {
    disturbed(bench, sizes::import_archive(bench, &sizes::archive(bench, LARGEST).await?)).await
}

pub async fn sign_ins(bench: &Bench<'_>) -> Result<Sample> {
    let build = |_, out: &mut Vec<u8>| *out = bench.stranger().sign_in_request(bench.host);
    disturbed(bench, bench.closed_loop(64, build)).await
}

async fn disturbed(bench: &Bench<'_>, work: impl Future<Output = Result<Sample>>) -> Result<Sample> {
    let (others, work) = everyday(bench, work).await?;
    match work.first_error {
        Some(error) => Err(error.into()),
        None => Ok(others.with("the work's own rate", work.rate).with("the work's own p50 ms", work.p50_ms)),
    }
}

async fn everyday<T>(bench: &Bench<'_>, work: impl Future<Output = Result<T>>) -> Result<(Sample, T)> {
    let build = |_, out: &mut Vec<u8>| match fastrand::u8(..5) {
        0 => bench.create_any(bench.stranger(), out),
        1 => out.extend(bench.host.get("/xrpc/com.atproto.server.getSession", &bench.stranger().auth)),
        _ => ask_for_post(bench, GET_RECORD, "", out),
    };
    let load = Load::open(bench.host, CONNECTIONS, build).await?;
    during(bench, Run::begin(bench.timing).at_rate(EVERYDAY_RATE), load, work).await
}

async fn write_many<T>(
    bench: &Bench<'_>,
    timing: Timing,
    work: impl Future<Output = Result<T>>,
) -> Result<(Sample, T)> {
    let load = Load::open(bench.host, 64, bench.posts(|connection| connection)).await?;
    during(bench, Run::begin(timing), load, work).await
}

async fn during<T>(
    bench: &Bench<'_>,
    run: Run,
    load: Load<'_, impl Fn(usize, &mut Vec<u8>)>,
    work: impl Future<Output = Result<T>>,
) -> Result<(Sample, T)> {
    let (outcome, ()) = tokio::try_join!(run.span(bench.pid, work), load.drive(&run))?;
    Ok((run.finish(), outcome))
}

pub async fn backup(bench: &Bench<'_>) -> Result<Sample> {
    let folder = bench.atoll()?.dir.with_extension("backup");
    remove(&folder)?;
    let backup = async {
        let began = Instant::now();
        bench.atoll()?.run(&["backup", "create", &folder.to_string_lossy()]).await.map(|_| began.elapsed())
    };
    let (sample, took) = write_many(bench, bench.timing, backup).await?;
    remove(&folder)?;
    Ok(sample.with("seconds for the backup", took.as_secs_f64()))
}

/// The accounts stay taken down, so this comes after the workloads that use the crowd.
pub async fn takedowns(bench: &Bench<'_>) -> Result<Sample> {
    let file = bench.atoll()?.dir.join("takedowns.txt");
    std::fs::write(&file, String::from_iter(bench.crowd()[..10_000].iter().flat_map(|it| [&it.did, "\n"])))?;
    let work = async {
        let began = Instant::now();
        bench.atoll()?.run(&["accounts", "takedown", "--yes", "--file", &file.to_string_lossy()]).await?;
        Ok(began.elapsed())
    };
    let (sample, took) = write_many(bench, bench.timing, work).await?;
    Ok(sample.with(TAKEDOWN_SECONDS, took.as_secs_f64()))
}

pub async fn retention(bench: &Bench<'_>) -> Result<Sample> {
    worker(bench, "events", "SELECT count(*) FROM events").await
}

/// Events pin revisions, so this finds its backlog only after `retention`.
pub async fn compaction(bench: &Bench<'_>) -> Result<Sample> {
    worker(
        bench,
        "commits",
        "SELECT count(*) - (SELECT count(*) FROM repos) - (SELECT count(*) FROM events) FROM commits",
    )
    .await
}

/// `write_many`, from when a worker starts to delete from `table` until four fifths of its backlog are gone.
async fn worker(bench: &Bench<'_>, table: &str, backlog: &str) -> Result<Sample> {
    let atoll = bench.atoll()?;
    let count = format!("SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = '{table}'");
    let deleted_past = async |least: f64| loop {
        match atoll.number(&count).await? {
            deleted if deleted > least => return Result::<_>::Ok((Instant::now(), deleted)),
            _ => tokio::time::sleep(Duration::from_millis(250)).await,
        }
    };
    let (before, backlog) = (atoll.number(&count).await?, atoll.number(backlog).await?);
    if backlog < BACKLOG_MIN {
        return Err(format!("there are too few {table} to delete: run write_many and beside_retention first").into());
    }
    let work = async {
        let (began, first) = deleted_past(before).await?;
        let (ended, last) = deleted_past(before + backlog * 0.8).await?;
        Ok((last - first) / (ended - began).as_secs_f64())
    };
    // The warm-up is the workers' start delay.
    let timing = Timing { warm_up: Duration::from_secs(5), ..bench.timing };
    let (sample, rate) = write_many(bench, timing, work).await?;
    Ok(sample.with(DELETED, rate).with("backlog", backlog))
}
