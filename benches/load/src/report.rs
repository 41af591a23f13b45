//! The results as a table and as JSON.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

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

    /// Each workload's run of median speed, with the errors of all.
    fn median_of(runs: &mut [Self], workloads: &[&Workload]) -> Option<Self> {
        let first = runs.first_mut()?;
        let (name, version, tour) = (first.name.clone(), first.version.clone(), first.tour.take());
        let peak_memory_mb = Spread::of(runs.iter().filter_map(|run| run.peak_memory_mb)).map(|peak| peak.median);
        let failures = runs.iter().flat_map(|run| run.failures.clone()).collect();
        let samples = workloads.iter().filter_map(|workload| {
            let mut samples: Vec<_> = runs.iter().filter_map(|run| run.samples.get(workload.name)).collect();
            samples.sort_by(|a, b| speed(workload, a).total_cmp(&speed(workload, b)));
            let errors = samples.iter().map(|sample| sample.errors).sum();
            let first_error = samples.iter().find_map(|sample| sample.first_error.clone());
            let middle = *samples.get(samples.len().checked_sub(1)? / 2)?;
            Some((workload.name, Sample { errors, first_error, ..middle.clone() }))
        });
        Some(Self { name, version, peak_memory_mb, samples: samples.collect(), failures, tour })
    }

    /// What a workload adds to its baseline.
    fn against_baseline(&self, workload: &Workload) -> Option<String> {
        let name = workload.baseline?;
        let (own, base) = (self.samples.get(workload.name)?, self.samples.get(name)?);
        let (share, extra) = (100.0 * own.rate / base.rate, own.cpu_micros.server - base.cpu_micros.server);
        Some(format!("{share:.1}% of the rate of {name}, {extra:+.1} µs of server CPU"))
    }
}

fn speed(workload: &Workload, sample: &Sample) -> f64 {
    if workload.timed { sample.p50_ms.recip() } else { sample.rate }
}

/// One figure over several runs.
#[derive(Clone, Copy, Serialize)]
struct Spread {
    median: f64,
    least: f64,
    most: f64,
}

impl Spread {
    fn of(figures: impl Iterator<Item = f64>) -> Option<Self> {
        let mut figures: Vec<_> = figures.filter(|figure| figure.is_finite()).collect();
        figures.sort_by(f64::total_cmp);
        Some(Self { least: *figures.first()?, most: *figures.last()?, median: figures[(figures.len() - 1) / 2] })
    }
}

/// A target or a bound, judged by the median.
#[derive(Serialize)]
struct Verdict {
    name: &'static str,
    what: &'static str,
    #[serde(flatten)]
    spread: Spread,
    allowed: RangeInclusive<f64>,
}

impl Verdict {
    fn is_met(&self) -> bool {
        self.allowed.contains(&self.spread.median)
    }
}

const RATIO: &str = "times the reference";
const MEMORY_MAX_MB: f64 = 250.0;
const P99_OVER_P50_MAX: f64 = 5.0;

pub struct Report<'a> {
    workloads: &'a [&'a Workload],
    timing: Timing,
    runs: usize,
    subject: Option<Results>,
    reference: Option<Results>,
    verdicts: Vec<Verdict>,
}

impl<'a> Report<'a> {
    /// The two lists have a run each of the same rounds, or one is empty.
    pub fn of(workloads: &'a [&'a Workload], timing: Timing, mut ours: Vec<Results>, mut theirs: Vec<Results>) -> Self {
        let mut verdicts = Vec::new();
        let mut judge = |name, what, allowed, figures: &mut dyn Iterator<Item = f64>| {
            verdicts.extend(Spread::of(figures).map(|spread| Verdict { name, what, spread, allowed }));
        };
        for workload in workloads {
            let name = workload.name;
            let mut ratios = ours.iter().zip(&theirs).filter_map(|(ours, theirs)| {
                Some(speed(workload, ours.samples.get(name)?) / speed(workload, theirs.samples.get(name)?))
            });
            judge(name, RATIO, workload.target.unwrap_or(0.0)..=f64::MAX, &mut ratios);
            if workload.target.is_some() && !workload.mixed {
                let mut tails = ours.iter().filter_map(|run| run.samples.get(name)).map(|it| it.p99_ms / it.p50_ms);
                judge(name, "p99 over p50", 0.0..=P99_OVER_P50_MAX, &mut tails);
            }
            for Bound { what, figure, allowed } in workload.bounds {
                let baseline = |run: &'_ Results| workload.baseline.and_then(|name| run.samples.get(name)).cloned();
                let mut figures = ours.iter().filter_map(|run| figure(run.samples.get(name)?, baseline(run).as_ref()));
                judge(name, what, allowed.clone(), &mut figures);
            }
        }
        judge("all", "MB of memory", 0.0..=MEMORY_MAX_MB, &mut ours.iter().filter_map(|run| run.peak_memory_mb));
        let runs = ours.len().max(theirs.len());
        let [subject, reference] = [&mut ours, &mut theirs].map(|runs| Results::median_of(runs, workloads));
        Self { workloads, timing, runs, subject, reference, verdicts }
    }

    pub fn shortfalls(&self) -> usize {
        self.verdicts.iter().filter(|verdict| !verdict.is_met()).count()
    }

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
        println!("\nThe median of {} runs, and their range:", self.runs);
        for verdict @ Verdict { name, what, spread, allowed } in &self.verdicts {
            let [median, least, most] = [spread.median, spread.least, spread.most].map(figure);
            let wanted = match (*allowed.start(), *allowed.end()) {
                (0.0, f64::MAX) => String::new(),
                (start, f64::MAX | f64::INFINITY) => format!("; at least {start}"),
                (_, end) => format!("; at most {end}"),
            };
            let word = if verdict.is_met() { "" } else { "  SHORT" };
            println!("{name:<22} {median:>7} {what} ({least} to {most}{wanted}){word}");
        }
        println!();
        for workload in self.workloads {
            let note = self.subject.as_ref().and_then(|subject| subject.against_baseline(workload));
            note.into_iter().for_each(|note| println!("{:<22} {note}", workload.name));
        }
        for server in self.servers() {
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
            "runs": self.runs,
            "verdicts": self.verdicts,
            "workloads": self.workloads.iter().map(comparison).collect::<Value>(),
            "servers": self.servers().collect::<Vec<_>>(),
        })
    }

    fn ratio(&self, workload: &Workload) -> Option<f64> {
        let verdict = self.verdicts.iter().find(|verdict| (verdict.name, verdict.what) == (workload.name, RATIO));
        verdict.map(|verdict| verdict.spread.median)
    }
}
