//! Takes one server through the workloads: seed it, run each, clear up.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Result;
use crate::data::{self, Account};
use crate::disk::{copy, remove, settle, warm};
use crate::http::Host;
use crate::large_host::{self, Shape};
use crate::measure::Timing;
use crate::process::free_port;
use crate::report::Results;
use crate::servers::{Caddy, Program, Server};
use crate::stand_in::{Documents, StandIn};
use crate::tour;
use crate::usage::take_peak_memory;
use crate::workloads::{Bench, Workload, https};

/// The limit of one workload, beyond its warm-up and window.
const OVERRUN_MAX: Duration = Duration::from_secs(900);
const DOMAIN: &str = ".test";
const MANIFEST: &str = "seeded.json";

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub workloads: &'a [&'a Workload],
    pub tour: bool,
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
        let Self { stand_in, timing, .. } = *self;
        let bench =
            Bench { host, https: None, pid, domain, accounts: &accounts, stand_in, timing, instance: None, dir: None };
        for workload in
            self.workloads.iter().filter(|workload| workload.atoll.is_none() && !workload.https && !workload.edits_data)
        {
            self.run(workload, &bench, &mut results).await;
        }
        Ok(results)
    }

    pub async fn managed(&self, program: &Program) -> Result<Results> {
        let (dir, port) = (self.clear_folder(program)?, free_port()?);
        // Atoll seeds in seconds, and its schema may have changed since the last run.
        let kept = match program {
            Program::Atoll { .. } => None,
            Program::Reference(_) => Some(self.copy_of_seed(program, &dir).await?),
        };
        let server = program.start(&dir, port, self.stand_in, &[]).await?;
        let accounts = match kept {
            Some(mut accounts) => {
                for account in &mut accounts {
                    account.sign_in(&server.host).await?;
                }
                accounts
            }
            None => data::seed(&server.host, DOMAIN).await?,
        };
        self.run_all(program, (&dir, port), server, &accounts).await
    }

    /// Measures Atoll on the host that `seeder` makes.
    pub async fn large(&self, binary: &Path, seeder: &Path, shape: &Shape) -> Result<Results> {
        let program = &Program::atoll(binary);
        let dir = self.clear_folder(program)?;
        let (seed, port) = large_host::seeded(program, seeder, shape, self.cache, self.stand_in).await?;
        copy(&seed, &dir)?;
        warm(&dir)?;
        if shape.shared_buffers.is_some() {
            // This start leaves a record of the other parameters that this binary gives PostgreSQL.
            program.start(&dir, port, self.stand_in, large_host::SETTINGS).await?;
        }
        let program = &Program::Atoll { binary: binary.to_owned(), shared_buffers_mb: shape.shared_buffers };
        let server = program.start(&dir, port, self.stand_in, large_host::SETTINGS).await?;
        eprint!("{}", large_host::describe(&server).await?);
        let accounts = large_host::accounts(&server, seeder, self.stand_in).await?;
        self.run_all(program, (&dir, port), server, &accounts).await
    }

    fn clear_folder(&self, program: &Program) -> Result<PathBuf> {
        let dir = self.cache.join(program.name());
        remove(&dir)?;
        fs::write(dir.with_extension("log"), "")?;
        Ok(dir)
    }

    /// Restarts the server for each workload that needs other settings, and deletes its data in the end.
    async fn run_all(
        &self,
        program: &Program,
        (dir, port): (&Path, u16),
        mut server: Server,
        accounts: &[Account],
    ) -> Result<Results> {
        let (name, version, usual) = (program.name().to_owned(), program.version()?, server.settings);
        let mut results = Results { name, version, peak_memory_mb: take_peak_memory(server.pid), ..Results::default() };
        let (is_atoll, Self { stand_in, timing, .. }) = (server.instance.is_some(), *self);
        for workload in self.workloads.iter().filter(|workload| is_atoll || workload.atoll.is_none()) {
            let settings = workload.atoll.unwrap_or(if is_atoll && workload.https { https::DEPLOYED } else { usual });
            if server.settings != settings {
                drop(server);
                server = program.start(dir, port, stand_in, settings).await?;
            }
            if workload.quiet_disk {
                settle(dir)?;
                warm(dir)?;
            }
            let caddy = if workload.https && !is_atoll { Some(Caddy::start(dir, port).await?) } else { None };
            let https = server.https.or(caddy.as_ref().map(|caddy| caddy.port));
            let (host, pid, instance) = (&server.host, Some(server.pid), server.instance.as_ref());
            let bench =
                Bench { host, https, pid, domain: DOMAIN, accounts, stand_in, timing, instance, dir: Some(dir) };
            self.run(workload, &bench, &mut results).await;
        }
        drop(server);
        if self.tour {
            let server = program.start(dir, port, stand_in, tour::SETTINGS).await?;
            let (host, instance) = (&server.host, server.instance.as_ref());
            let bench = Bench {
                host,
                https: None,
                pid: None,
                domain: DOMAIN,
                accounts,
                stand_in,
                timing,
                instance,
                dir: Some(dir),
            };
            results.tour = Some(tour::run(&bench).await?);
        }
        remove(dir)?;
        Ok(results)
    }

    async fn run(&self, workload: &Workload, bench: &Bench<'_>, results: &mut Results) {
        let limit = OVERRUN_MAX + self.timing.warm_up + self.timing.window;
        let outcome = tokio::time::timeout(limit, (workload.run)(bench)).await.unwrap_or_else(|late| Err(late.into()));
        let peak = bench.pid.and_then(take_peak_memory);
        let is_judged = workload.target.is_some() || !workload.bounds.is_empty();
        if is_judged && !workload.fills_memory && peak > results.peak_memory_mb {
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
        copy(&seed, dir)?;
        let (accounts, documents): (_, Documents) = serde_json::from_slice(&fs::read(seed.join(MANIFEST))?)?;
        self.stand_in.documents().extend(documents);
        Ok(accounts)
    }
}
