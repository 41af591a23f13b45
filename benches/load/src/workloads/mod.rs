//! The workloads and their targets. They run in this order, so that reads see the data as it was seeded.

mod arrivals;
mod crawl;
mod greedy;
pub mod https;
mod mix;
mod nodes;
mod reads;
mod replay;
mod sessions;
mod workers;
mod writes;

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Instant;

use futures_util::future::LocalBoxFuture;

use crate::Result;
use crate::data::{Account, SMALL_ACCOUNTS};
use crate::http::Host;
use crate::instance::Instance;
use crate::measure::{Load, Run, Sample, Tally, Timing};
use crate::oauth::Grant;
use crate::servers::{BLOBS_IN_S3, Settings};
use crate::stand_in::StandIn;
use crate::usage::Cpu;

pub struct Workload {
    pub name: &'static str,
    pub run: for<'a> fn(&'a Bench<'a>) -> LocalBoxFuture<'a, Result<Sample>>,
    /// The least multiple of the reference's speed that is good enough.
    pub target: Option<f64>,
    /// Whether speed is the median time rather than the rate.
    pub timed: bool,
    /// Another workload on the same server, to show what this one adds to it.
    pub baseline: Option<&'static str>,
    /// Set for a workload that only Atoll runs: the settings that it needs.
    pub atoll: Option<Settings>,
    pub bounds: &'static [Bound],
    /// Whether it first waits for the disk to recover from the workloads before it, and fills the page cache.
    pub quiet_disk: bool,
    /// Whether its clients speak HTTP/2 over TLS. Its set-up is still done over plain HTTP.
    pub https: bool,
    /// Whether it is there to fill memory, and so does not count towards the server's peak.
    pub fills_memory: bool,
    /// Whether its requests are of different sizes, so that its p99 says nothing of its p50.
    pub mixed: bool,
    /// Whether it changes the server's database directly, and so needs a server that was started here.
    pub edits_data: bool,
}

/// A figure of a workload, and what is good enough.
pub struct Bound {
    pub what: &'static str,
    /// From its sample, and that of its baseline if that was run.
    pub figure: fn(&Sample, Option<&Sample>) -> Option<f64>,
    pub allowed: RangeInclusive<f64>,
}

/// Those of `all` that are named, or all of them if none is. `targets` names those that have one.
pub fn choose(all: &'static [Workload], names: &[String]) -> Result<Vec<&'static Workload>> {
    let known: Vec<_> = all.iter().map(|workload| workload.name).collect();
    if let Some(unknown) = names.iter().find(|name| *name != "targets" && !known.contains(&name.as_str())) {
        return Err(format!("{unknown} is not a workload; there are {}", known.join(", ")).into());
    }
    let is_named =
        |workload: &Workload, name: &String| name == workload.name || (name == "targets" && workload.target.is_some());
    Ok(all.iter().filter(|workload| names.is_empty() || names.iter().any(|name| is_named(workload, name))).collect())
}

macro_rules! workloads {
    ($($name:ident: $run:path $(, $field:ident = $value:expr)*;)+) => {
        pub const ALL: &[Workload] = &[$({
            let workload = Workload {
                name: stringify!($name),
                run: |bench| Box::pin($run(bench)),
                target: None,
                timed: false,
                baseline: None,
                atoll: None,
                bounds: &[],
                quiet_disk: false,
                https: false,
                fills_memory: false,
                mixed: false,
                edits_data: false,
            };
            $(let workload = Workload { $field: $value, ..workload };)*
            workload
        }),+];
    };
}

pub mod large;

const FORWARDED: (&str, &str) = ("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1/32");
const BLOBS_IN_POSTGRES: (&str, &str) = ("ATOLL_BLOB_STORAGE", "postgres");

macro_rules! limits {
    ($backend:literal) => {
        Some(&[FORWARDED, ("ATOLL_METRICS_ENABLED", "true"), ("ATOLL_RATE_LIMIT_BACKEND", $backend)])
    };
}

workloads! {
    https_get_record: reads::get_record, https = true, target = Some(60.0);
    https_proxy: reads::proxy, https = true, target = Some(21.0);
    https_blob_get: reads::blob_get, https = true, target = Some(4.5);
    https_handshakes: https::handshakes, https = true, target = Some(2.0);
    https_idle: https::idle, https = true, atoll = Some(https::PATIENT), bounds = https::SMALL, fills_memory = true;
    limits_off: reads::forwarded, atoll = Some(&[FORWARDED, ("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "0.0.0.0/0")]);
    limits_memory: reads::forwarded, atoll = limits!("memory"), baseline = Some("limits_off");
    limits_postgres: reads::forwarded, atoll = limits!("postgres"), baseline = Some("limits_off");
    limits_redis: reads::forwarded, atoll = limits!("redis"), baseline = Some("limits_off");
    get_record: reads::get_record, target = Some(90.0);
    list_records: reads::list_records, target = Some(60.0);
    proof: reads::proof, target = Some(80.0);
    get_session: reads::get_session, target = Some(45.0);
    proxy: reads::proxy, target = Some(35.0);
    proxy_tls: reads::proxy_tls, baseline = Some("proxy");
    proxy_oauth: reads::proxy_oauth, atoll = Some(&[]), baseline = Some("proxy");
    proxy_own_writes: reads::proxy_own_writes, baseline = Some("proxy");
    export: reads::export, target = Some(26.0), timed = true;
    crawl: crawl::crawl;
    blob_get: reads::blob_get, target = Some(15.0);
    write_serial: writes::write_serial, target = Some(15.0);
    write_to_frame: writes::write_to_frame, target = Some(10.0), timed = true;
    write_many: writes::write_many, target = Some(80.0);
    write_many_oauth: writes::write_many_oauth, atoll = Some(&[]), baseline = Some("write_many");
    write_two_nodes: nodes::in_turn, atoll = Some(&[]), baseline = Some("write_many"), bounds = nodes::KEEP_UP;
    write_two_nodes_racing: nodes::racing, atoll = Some(&[]), baseline = Some("write_many"), bounds = nodes::KEEP_UP;
    write_big: writes::write_big, target = Some(65.0);
    fan_out: writes::fan_out, target = Some(35.0);
    apply_200: writes::apply_200, target = Some(85.0);
    import: writes::import, target = Some(25.0), timed = true;
    blob_put: writes::blob_put, target = Some(8.0);
    https_write: writes::write_big, https = true, target = Some(33.0), quiet_disk = true;
    real_mix: mix::real_mix, https = true, target = Some(20.0), mixed = true;
    write_at_25: arrivals::writes::<25>, atoll = Some(&[]), quiet_disk = true;
    write_at_50: arrivals::writes::<50>, atoll = Some(&[]), quiet_disk = true;
    write_at_80: arrivals::writes::<80>, atoll = Some(&[]), quiet_disk = true;
    beside_slow_proxy: reads::beside_slow_proxy, atoll = Some(&[("ATOLL_PROXY_MAX_IN_FLIGHT", "10000")]), baseline = Some("get_record");
    beside_slow_writes: greedy::slow_writes, atoll = Some(&[]), bounds = greedy::UNHARMED, fills_memory = true;
    beside_whole_writes: greedy::whole_writes, atoll = Some(&[]), bounds = greedy::UNHARMED, fills_memory = true;
    beside_slow_uploads: greedy::slow_uploads, atoll = Some(&[]), bounds = greedy::UNHARMED, fills_memory = true;
    beside_large_reads: greedy::large_reads, atoll = Some(&[]), bounds = greedy::UNHARMED, fills_memory = true;
    beside_exports: greedy::exports, atoll = Some(&[]), bounds = greedy::UNHARMED, fills_memory = true;
    beside_downloads: greedy::downloads, atoll = Some(&[BLOBS_IN_POSTGRES]), bounds = greedy::UNHARMED, fills_memory = true;
    workers: workers::batches, atoll = Some(workers::SETTINGS);
    sequence_lock: arrivals::sequence_lock, timed = true, atoll = Some(&[]), quiet_disk = true;
    sign_up: sessions::sign_up;
    sign_in: sessions::sign_in;
    refresh: sessions::refresh;
    oauth_token: sessions::oauth_token;
    replay: replay::from_start::<20_000>, edits_data = true;
    blob_get_postgres: reads::blob_get, atoll = Some(&[BLOBS_IN_POSTGRES]), baseline = Some("blob_get");
    blob_put_postgres: writes::blob_put, atoll = Some(&[BLOBS_IN_POSTGRES]), baseline = Some("blob_put"), quiet_disk = true;
    blob_get_s3: reads::blob_get, atoll = Some(&[BLOBS_IN_S3]), baseline = Some("blob_get");
    blob_put_s3: writes::blob_put, atoll = Some(&[BLOBS_IN_S3]), baseline = Some("blob_put"), quiet_disk = true;
    replay_million: replay::from_start::<1_000_000>, atoll = Some(&[]), baseline = Some("replay"), edits_data = true;
}

/// A seeded server.
pub struct Bench<'a> {
    pub host: &'a Host,
    /// The port that closed loops go to, if they speak HTTPS.
    pub https: Option<u16>,
    pub pid: Option<u32>,
    pub domain: &'a str,
    pub accounts: &'a [Account],
    pub stand_in: &'a StandIn,
    pub timing: Timing,
    /// For an Atoll that was started here.
    pub instance: Option<&'a Instance>,
    /// The data of a server that was started here.
    pub dir: Option<&'a Path>,
}

impl Bench<'_> {
    fn atoll(&self) -> Result<&Instance> {
        Ok(self.instance.ok_or("this workload needs --atoll")?)
    }

    fn small(&self) -> &[Account] {
        &self.accounts[..SMALL_ACCOUNTS]
    }

    pub fn large(&self) -> &Account {
        &self.accounts[SMALL_ACCOUNTS]
    }

    async fn measure(&self, load: Load<'_, impl Fn(usize, &mut Vec<u8>)>) -> Result<Sample> {
        self.measure_in(Run::begin(self.timing), load).await
    }

    async fn measure_in(&self, run: Run, load: Load<'_, impl Fn(usize, &mut Vec<u8>)>) -> Result<Sample> {
        tokio::try_join!(load.drive(&run), run.watch_cpu(self.pid))?;
        Ok(run.finish())
    }

    async fn closed_loop(&self, connections: usize, build: impl Fn(usize, &mut Vec<u8>)) -> Result<Sample> {
        if self.https.is_some() {
            return https::closed_loop(self, connections, build).await;
        }
        self.measure(Load::open(self.host, connections, build).await?).await
    }

    /// Sends any of `requests`, at random.
    async fn any_of(&self, connections: usize, requests: &[Vec<u8>]) -> Result<Sample> {
        self.closed_loop(connections, |_, out| out.extend(&requests[fastrand::usize(..requests.len())])).await
    }

    /// Repeats a long piece of work, which says how much it did, until the window has passed. Only the warm-up cuts a
    /// pass short, and the latencies are those of whole passes.
    async fn passes(&self, mut pass: impl AsyncFnMut() -> Result<usize>) -> Result<Sample> {
        let warm_up = Instant::now() + self.timing.warm_up;
        while let Ok(outcome) = tokio::time::timeout_at(warm_up.into(), pass()).await {
            outcome?;
        }
        let (mut tally, before, began) = (Tally::default(), Cpu::now(self.pid), Instant::now());
        while began.elapsed() < self.timing.window {
            let start = Instant::now();
            tally.done += pass().await? as f64;
            tally.latencies.push(start.elapsed());
        }
        let elapsed = began.elapsed();
        tally.cpu.add(before, Cpu::now(self.pid));
        Ok(tally.over(elapsed))
    }

    /// An OAuth grant for each small account.
    async fn grants<'a>(&'a self, nonce: &'a Cell<String>) -> Result<Vec<Grant<'a>>> {
        let mut grants = Vec::new();
        for account in self.small() {
            grants.push(Grant::obtain(self.host, account, nonce).await?);
        }
        Ok(grants)
    }

    /// A connection for each small account, whose requests `build` makes with the account's OAuth grant.
    async fn under_oauth(&self, build: impl Fn(&Account, &Grant, &mut Vec<u8>)) -> Result<Sample> {
        let nonce = Cell::default();
        let grants = self.grants(&nonce).await?;
        let load = Load::open(self.host, grants.len(), |n, out| build(&self.accounts[n], &grants[n], out)).await?;
        self.measure(load.with_nonce(&nonce)).await
    }
}

fn random_blob() -> Vec<u8> {
    let mut blob = vec![0; 512 * 1024];
    fastrand::fill(&mut blob);
    // So that no server takes it for a kind of media.
    blob[..8].copy_from_slice(b"a blob: ");
    blob
}
