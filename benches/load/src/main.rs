//! A load generator for any PDS, and the comparison behind `make bench`.

mod browser;
mod data;
mod disk;
mod firehose;
mod http;
mod http2;
mod instance;
mod large_host;
mod mailbox;
mod measure;
mod oauth;
mod process;
mod records;
mod report;
mod servers;
mod session;
mod stand_in;
mod stores;
mod tour;
mod usage;
mod workloads;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgGroup, Parser};

use crate::http::Host;
use crate::measure::Timing;
use crate::report::Report;
use crate::servers::Program;
use crate::session::Session;
use crate::stand_in::StandIn;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Seeds Personal Data Servers, measures them one after the other, and compares them.
#[derive(Parser)]
#[command(group(ArgGroup::new("servers").required(true).multiple(true)))]
struct Options {
    /// The workloads to run. By default, all. `targets` runs those that have one, and `tour` times every other call, one at a time.
    workloads: Vec<String>,
    /// Start this binary as `atoll dev`.
    #[arg(long, value_name = "BINARY", group = "servers")]
    atoll: Option<PathBuf>,
    /// Measure that binary on the large host, which this seeder makes once.
    #[arg(long, value_name = "SEEDER", requires = "atoll", conflicts_with = "reference")]
    large: Option<PathBuf>,
    #[command(flatten)]
    shape: large_host::Shape,
    /// Start the reference PDS that is installed in this folder.
    #[arg(long, value_name = "DIR", group = "servers")]
    reference: Option<PathBuf>,
    /// Measure your own running server, such as http://localhost:3000. It needs open sign-up and no rate limits, and
    /// keeps the accounts and records that the run makes.
    #[arg(long, group = "servers", conflicts_with = "atoll", value_parser = host)]
    url: Option<Host>,
    /// That server's process, for its CPU time and memory.
    #[arg(long, requires = "url")]
    pid: Option<u32>,
    /// The loopback port of the PLC directory and AppView, for a server at --url to be pointed at.
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    stand_in_port: u16,
    /// How many times everything is measured. Each figure is the median.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The length of each measurement.
    #[arg(long, default_value = "3", value_parser = seconds)]
    seconds: Duration,
    /// The length of the warm-up before it.
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    warm_up: Duration,
    /// The folder for seeded data, the servers' files and logs, and `results.json`. It should be on a real disk.
    #[arg(long, value_name = "DIR")]
    cache: PathBuf,
}

fn host(url: &str) -> Result<Host, &'static str> {
    let authority =
        url.strip_prefix("http://").map(|rest| rest.trim_end_matches('/')).filter(|rest| rest.contains(':'));
    Ok(Host(authority.ok_or("expected http://HOST:PORT")?.to_owned()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number from 0.1 to 600")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Options::parse()).await.map_or_else(
        |error| {
            eprintln!("atoll-load: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(mut options: Options) -> Result<()> {
    let cache = &std::path::absolute(&options.cache)?;
    fs::create_dir_all(cache)?;
    usage::allow_many_sockets();
    let lock = File::open(cache)?;
    lock.try_lock().map_err(|_| format!("another run is using {}", cache.display()))?;

    let all = if options.large.is_some() { workloads::large::ALL } else { workloads::ALL };
    let tour = options.workloads.extract_if(.., |name| name == "tour").count() > 0;
    if tour && options.url.is_some() {
        return Err("the tour starts its own servers, so it does not go with --url".into());
    }
    let all = if tour && options.workloads.is_empty() { &[] } else { all };
    let workloads = &workloads::choose(all, &options.workloads)?;
    let timing = Timing { warm_up: options.warm_up, window: options.seconds };
    let mut session = Session { workloads, tour, timing, cache, stand_in: StandIn::start(options.stand_in_port)? };
    let (atoll, reference) = (options.atoll.as_deref(), options.reference.map(Program::Reference));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..if workloads.is_empty() { 1 } else { options.runs } {
        eprintln!("{}", report::HEADING);
        if let Some(host) = &options.url {
            ours.push(session.external(host, options.pid).await?);
        }
        if let Some(atoll) = atoll {
            ours.push(match &options.large {
                Some(seeder) => session.large(atoll, seeder, &options.shape).await?,
                None => session.managed(&Program::atoll(atoll)).await?,
            });
        }
        if let Some(reference) = &reference {
            theirs.push(session.managed(reference).await?);
        }
        // The tour repeats each call itself.
        session.tour = false;
    }

    let report = Report::of(workloads, timing, ours, theirs);
    report.print();
    let file = cache.join(if options.large.is_some() { "results-large.json" } else { "results.json" });
    fs::write(&file, format!("{:#}\n", report.json()))?;
    println!("The figures are in {}.", file.display());
    if report.servers().any(report::Results::has_errors) {
        return Err(format!("there were errors; the servers' logs are in {}", cache.display()).into());
    }
    match report.shortfalls() {
        0 => Ok(()),
        count => Err(format!("{count} targets or bounds were not met").into()),
    }
}
