//! Two nodes on one database, behind a balancer without affinity.

use std::fs;

use futures_util::future::try_join_all;

use super::writes::anyone;
use super::{Bench, Bound};
use crate::Result;
use crate::http::Host;
use crate::instance::database_url;
use crate::measure::{Run, Sample, exchange};
use crate::process::{Process, free_port};

pub const KEEP_UP: &[Bound] = &[
    Bound { what: "of one node's rate", figure: |own, base| Some(own.rate / base?.rate), allowed: 0.7..=f64::INFINITY },
    Bound { what: "ms at p99", figure: |own, _| Some(own.p99_ms), allowed: 0.0..=100.0 },
];

/// Each account has one client, so its writes move between the nodes but never meet.
pub async fn in_turn(bench: &Bench<'_>) -> Result<Sample> {
    write(bench, |client| client).await
}

/// Any client writes as any account, so both nodes often write one repository at once.
pub async fn racing(bench: &Bench<'_>) -> Result<Sample> {
    write(bench, anyone).await
}

async fn write(bench: &Bench<'_>, author: fn(usize) -> usize) -> Result<Sample> {
    let (second, _process) = second_node(bench).await?;
    let (run, build) = (Run::begin(bench.timing), bench.posts(author));
    let clients = (0..64).map(async |client| {
        let (mut connections, mut request) = ([bench.host.connect().await?, second.connect().await?], Vec::new());
        let step = async || {
            request.clear();
            build(client, &mut request);
            exchange(&mut connections[fastrand::usize(..2)], &request, &[], None).await
        };
        run.repeat(step).await
    });
    tokio::try_join!(try_join_all(clients), run.watch_cpu(bench.pid))?;
    Ok(run.finish())
}

async fn second_node(bench: &Bench<'_>) -> Result<(Host, Process)> {
    let (first, port) = (bench.atoll()?, free_port()?);
    let dir = first.dir.join("second-node");
    fs::create_dir_all(&dir)?;
    fs::copy(first.dir.join("secrets.env"), dir.join("secrets.env"))?;
    let mut command = first.beside(&first.binary);
    command.arg("dev").arg("--data-dir").arg(&dir).env("PORT", port.to_string());
    command.env("DATABASE_URL", database_url(&first.dir));
    command.env("ATOLL_PUBLIC_URL", format!("http://{}", bench.host.0)).env("ATOLL_DATA_DIRECTORY", &first.dir);
    let (host, mut process) = (Host(format!("localhost:{port}")), Process::spawn(command, &dir.with_extension("log"))?);
    process.wait_for(async || host.query("_health").await.is_ok()).await?;
    Ok((host, process))
}
