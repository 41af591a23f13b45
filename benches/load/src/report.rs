//! The results as a table and as JSON.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::measure::figure;
use crate::measure::{Sample, Timing};
use crate::tour::Tour;
use crate::usage::{field, megabytes};
use crate::workloads::{Bound, Workload};

pub const HEADING: &str =
    "workload          server         rate/s    p50 ms    p99 ms errors  CPU µs: server database generator peak MB";

/// One server's results.
#[derive(Default, Serialize)]
pub struct Results {
    pub name: String,
    pub version: String,
    /// From its start, over the workloads that have a target or a bound.
    pub peak_memory_mb: Option<f64>,
    pub samples: BTreeMap<&'static str, Sample>,
    /// Workloads that could not be completed, and why.
    pub failures: BTreeMap<&'static str, String>,
    pub tour: Option<Tour>,
}

impl Results {
    pub fn has_errors(&self) -> bool {
        !self.failures.is_empty()
            || self.tour.as_ref().is_some_and(Tour::has_failures)
            || self.samples.values().any(|sample| sample.errors > 0)
    }

    pub fn row(&self, workload: &Workload) -> Option<String> {
        let label = format!("{:<17} {:<10}", workload.name, self.name);
        let Some(sample) = self.samples.get(workload.name) else {
            return self.failures.get(workload.name).map(|failure| format!("{label} FAILED: {failure}"));
        };
        let cpu = sample.cpu_micros;
        let [rate, p50, p99, server, database, generator, memory] = [
            sample.rate,
            sample.p50_ms,
            sample.p99_ms,
            cpu.server,
            cpu.database,
            cpu.generator,
            sample.peak_memory_mb.unwrap_or(0.0),
        ]
        .map(figure);
        let error = sample.first_error.as_ref().map(|error| format!("\n  first error: {error}")).unwrap_or_default();
        let figures = sample.figures.iter().map(|(name, &value)| format!("\n  {name}: {}", figure(value)));
        let (errors, error) = (sample.errors, figures.collect::<String>() + &error);
        Some(format!(
            "{label} {rate:>10} {p50:>9} {p99:>9} {errors:>6} {server:>15} {database:>8} {generator:>9} {memory:>7}{error}"
        ))
    }

    fn verdicts(&self, workload: &Workload) -> impl Iterator<Item = String> {
        workload.bounds.iter().filter_map(|Bound { what, figure: of, allowed }| {
            let value =
                of(self.samples.get(workload.name)?, workload.baseline.and_then(|name| self.samples.get(name)))?;
            let verdict = if allowed.contains(&value) { "met" } else { "SHORT" };
            Some(format!("{:<17} {:>7} {what} ({allowed:?})  {verdict}", workload.name, figure(value)))
        })
    }

    /// What a workload adds to its baseline.
    fn against_baseline(&self, workload: &Workload) -> Option<String> {
        let name = workload.baseline?;
        let (own, base) = (self.samples.get(workload.name)?, self.samples.get(name)?);
        let (share, extra) = (100.0 * own.rate / base.rate, own.cpu_micros.server - base.cpu_micros.server);
        Some(format!("{share:.1}% of the rate of {name}, {extra:+.1} µs of server CPU"))
    }
}

pub struct Report<'a> {
    pub workloads: &'a [&'a Workload],
    pub timing: Timing,
    pub subject: Option<Results>,
    pub reference: Option<Results>,
}

impl Report<'_> {
    pub fn servers(&self) -> impl Iterator<Item = &Results> {
        self.subject.iter().chain(&self.reference)
    }

    pub fn print(&self) {
        let mut tours = self.servers().filter_map(|server| server.tour.as_ref());
        if let Some(first) = tours.next() {
            first.print(tours.next());
        }
        if self.workloads.is_empty() {
            return;
        }
        println!("\n{HEADING}");
        for workload in self.workloads {
            self.servers().filter_map(|server| server.row(workload)).for_each(|row| println!("{row}"));
        }
        println!("\nworkload            ratio  target");
        for workload in self.workloads {
            let ratio = self.ratio(workload);
            let verdict =
                ratio.zip(workload.target).map(|(ratio, target)| if ratio >= target { "met" } else { "SHORT" });
            let note = self.subject.as_ref().and_then(|subject| subject.against_baseline(workload));
            if ratio.is_none() && note.is_none() {
                continue;
            }
            let [ratio, target] = [ratio.map(|x| format!("{x:.1}×")), workload.target.map(|x| format!("{x}×"))]
                .map(|multiple| multiple.unwrap_or_else(|| "-".to_owned()));
            println!(
                "{:<17} {ratio:>7} {target:>7}  {}",
                workload.name,
                verdict.or(note.as_deref()).unwrap_or_default()
            );
        }
        println!();
        for server in self.servers() {
            self.workloads.iter().flat_map(|workload| server.verdicts(workload)).for_each(|line| println!("{line}"));
            let peak = figure(server.peak_memory_mb.unwrap_or(0.0));
            println!("{} ({}): peak memory {peak} MB", server.name, server.version);
        }
    }

    pub fn json(&self) -> Value {
        let comparison = |workload: &&Workload| json!({ "name": workload.name, "timed": workload.timed, "ratio": self.ratio(workload), "target": workload.target });
        json!({
            "machine": {
                "cpu": field("/proc/cpuinfo", "model name"),
                "cores": std::thread::available_parallelism().map_or(1, usize::from),
                "memory_mb": megabytes("/proc/meminfo", "MemTotal:"),
                "kernel": field("/proc/sys/kernel/osrelease", ""),
            },
            "warm_up_seconds": self.timing.warm_up.as_secs_f64(),
            "seconds": self.timing.window.as_secs_f64(),
            "workloads": self.workloads.iter().map(comparison).collect::<Value>(),
            "servers": self.servers().collect::<Vec<_>>(),
        })
    }

    fn ratio(&self, workload: &Workload) -> Option<f64> {
        let speed = |results: &Option<Results>| {
            let sample = results.as_ref()?.samples.get(workload.name)?;
            Some(if workload.timed { sample.p50_ms.recip() } else { sample.rate })
        };
        Some(speed(&self.subject)? / speed(&self.reference)?).filter(|ratio| ratio.is_finite())
    }
}
