//! Takes one server through the workloads: seed it, run each, clear up.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::Result;
use crate::data::{self, Account};
use crate::http::Host;
use crate::measure::Timing;
use crate::report::Results;
use crate::servers::{Program, free_port};
use crate::stand_in::{Documents, StandIn};
use crate::usage::take_peak_memory;
use crate::workloads::{Bench, Workload};

/// The limit of one workload, beyond its warm-up and window.
const PATIENCE: Duration = Duration::from_secs(300);
const DOMAIN: &str = ".test";
const MANIFEST: &str = "seeded.json";

pub struct Session<'a> {
    pub workloads: &'a [&'a Workload],
    pub stand_in: &'a StandIn,
    pub timing: Timing,
    pub cache: &'a Path,
}

impl Session<'_> {
    /// Measures a server that somebody else started.
    pub async fn external(&self, host: &Host, pid: Option<u32>) -> Result<Results> {
        let description = host.query("com.atproto.server.describeServer").await?;
        let domain = description["availableUserDomains"][0].as_str().ok_or("the server offers no handles")?;
        let version = host.query("_health").await?["version"].as_str().unwrap_or_default().to_owned();
        let mut results = Results { name: "server".to_owned(), version, ..Results::default() };
        let accounts = data::seed(host, domain).await?;
        let bench = Bench { host, pid, domain, accounts: &accounts, stand_in: self.stand_in, timing: self.timing };
        for workload in self.workloads.iter().filter(|workload| workload.atoll.is_none()) {
            self.run(workload, &bench, &mut results).await;
        }
        Ok(results)
    }

    pub async fn managed(&self, program: &Program) -> Result<Results> {
        let mut results =
            Results { name: program.name().to_owned(), version: program.version()?, ..Results::default() };
        let (dir, port) = (self.cache.join(program.name()), free_port()?);
        remove(&dir)?;
        fs::write(dir.with_extension("log"), "")?;
        let is_atoll = matches!(program, Program::Atoll(_));
        // Atoll seeds in seconds, and its schema may have changed since the last run.
        let kept = if is_atoll { None } else { Some(self.copy_of_seed(program, &dir).await?) };
        let mut server = program.start(&dir, port, self.stand_in, &[]).await?;
        let accounts = match kept {
            Some(mut accounts) => {
                for account in &mut accounts {
                    account.sign_in(&server.host).await?;
                }
                accounts
            }
            None => data::seed(&server.host, DOMAIN).await?,
        };
        results.peak_memory_mb = take_peak_memory(server.pid);
        for workload in self.workloads.iter().filter(|workload| is_atoll || workload.atoll.is_none()) {
            let settings = workload.atoll.unwrap_or_default();
            if server.settings != settings {
                drop(server);
                server = program.start(&dir, port, self.stand_in, settings).await?;
            }
            let (host, pid, timing) = (&server.host, Some(server.pid), self.timing);
            let bench = Bench { host, pid, domain: DOMAIN, accounts: &accounts, stand_in: self.stand_in, timing };
            self.run(workload, &bench, &mut results).await;
        }
        drop(server);
        remove(&dir)?;
        Ok(results)
    }

    async fn run(&self, workload: &Workload, bench: &Bench<'_>, results: &mut Results) {
        let limit = PATIENCE + self.timing.warm_up + self.timing.window;
        let outcome = tokio::time::timeout(limit, (workload.run)(bench)).await.unwrap_or_else(|late| Err(late.into()));
        let peak = bench.pid.and_then(take_peak_memory);
        if workload.target.is_some() && peak > results.peak_memory_mb {
            results.peak_memory_mb = peak;
        }
        match outcome {
            Ok(mut sample) => {
                sample.peak_memory_mb = peak;
                results.samples.insert(workload.name, sample);
            }
            Err(error) => drop(results.failures.insert(workload.name, error.to_string())),
        }
        eprintln!("{}", results.row(workload).unwrap_or_default());
    }

    /// Copies the seeded data of this version to `dir`, so that every run starts from the same state.
    async fn copy_of_seed(&self, program: &Program, dir: &Path) -> Result<Vec<Account>> {
        let seed: PathBuf = self.cache.join(format!("seed-{}", program.version()?.replace([' ', '.'], "-")));
        if !seed.join(MANIFEST).exists() {
            eprintln!("seeding {} once, in {}", program.name(), seed.display());
            remove(&seed)?;
            let server = program.start(&seed, free_port()?, self.stand_in, &[]).await?;
            let accounts = data::seed(&server.host, DOMAIN).await?;
            drop(server);
            fs::write(seed.join(MANIFEST), serde_json::to_vec(&(accounts, &*self.stand_in.documents()))?)?;
        }
        // Flushed, or the first workloads would pay for writing it out.
        let copy =
            Command::new("sh").args(["-c", r#"cp -a "$0" "$1" && sync -f "$1""#]).arg(&seed).arg(dir).status()?;
        if !copy.success() {
            return Err(format!("cannot copy {}", seed.display()).into());
        }
        let (accounts, documents): (_, Documents) = serde_json::from_slice(&fs::read(seed.join(MANIFEST))?)?;
        self.stand_in.documents().extend(documents);
        Ok(accounts)
    }
}

fn remove(dir: &Path) -> std::io::Result<()> {
    if dir.exists() { fs::remove_dir_all(dir) } else { Ok(()) }
}
