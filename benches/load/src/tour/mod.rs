//! Times every call that a user or an operator can make, one at a time, and counts the rows that the calls read.

mod reads;
mod round;
mod script;
mod values;

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use self::reads::{Counts, Read};
use self::round::Round;
use self::script::{COMMANDS, CONSOLE, LARGE, METHODS, PAGES, WHOLE_HOST};
use crate::Result;
use crate::disk::remove;
use crate::instance::Instance;
use crate::large_host::ROOM;
use crate::measure::figure;
use crate::servers::ADMIN_PASSWORD;
use crate::servers::Settings;
use crate::workloads::Bench;

/// What the server, of either kind, must be started with.
pub const SETTINGS: Settings = &[
    ("ATOLL_ADMIN_PASSWORD", ADMIN_PASSWORD),
    ("PDS_ADMIN_PASSWORD", ADMIN_PASSWORD),
    ("ATOLL_METRICS_ENABLED", "true"),
    // Its samples would be counted as the calls' reads.
    ("ATOLL_METRICS_DATABASE_POLLING_ENABLED", "false"),
    ROOM,
];
const ROUNDS: usize = 5;
/// An idle backend reports its counts up to ten seconds late.
const IDLE_DELAY: Duration = Duration::from_secs(11);
/// A command's backends report theirs as they exit.
const EXIT_DELAY: Duration = Duration::from_millis(50);

#[derive(Default, Serialize)]
pub struct Tour {
    pub rows: Vec<Row>,
    pub reads: Vec<Read>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub name: String,
    pub median_ms: Option<f64>,
    pub slowest_ms: Option<f64>,
    /// The first, if any call failed. The times are those of the successes.
    pub failure: Option<String>,
    #[serde(skip)]
    times: Vec<f64>,
}

/// Tours a server that was started with `SETTINGS`: Atoll if there is an instance, and otherwise the reference.
pub async fn run(bench: &Bench<'_>) -> Result<Tour> {
    script::check_coverage()?;
    let mut tour = Tour::default();
    let Some(atoll) = bench.instance else {
        tour.requests(bench, METHODS).await?;
        tour.requests(bench, LARGE).await?;
        return Ok(tour);
    };
    let mut before = Counts::of(atoll, IDLE_DELAY).await?;
    for (during, script) in [("methods", METHODS), ("pages", PAGES), ("calls on the large repository", LARGE)] {
        tour.requests(bench, script).await?;
        let after = Counts::of(atoll, IDLE_DELAY).await?;
        tour.reads.extend(after.since(&before, during));
        before = after;
    }
    for round in 0..ROUNDS {
        tour.commands(bench, atoll, COMMANDS, round == 0).await?;
        tour.commands(bench, atoll, CONSOLE, false).await?;
    }
    tour.commands(bench, atoll, WHOLE_HOST, true).await?;
    remove(&scratch(atoll))?;
    Ok(tour)
}

/// The folder in which commands run.
fn scratch(atoll: &Instance) -> PathBuf {
    atoll.dir.with_extension("scratch")
}

impl Tour {
    async fn requests(&mut self, bench: &Bench<'_>, script: &'static str) -> Result<()> {
        let nonce = Cell::default();
        for _ in 0..ROUNDS {
            let mut round = Round::new(bench, &nonce)?;
            for step in script::steps(script).filter(|step| bench.instance.is_some() || !step.atoll_only) {
                self.note(&step, round.take(&step).await);
            }
        }
        Ok(())
    }

    /// With `count`, it notes what each command reads.
    async fn commands(&mut self, bench: &Bench<'_>, atoll: &Instance, script: &'static str, count: bool) -> Result<()> {
        let (nonce, folder) = (Cell::default(), scratch(atoll));
        remove(&folder)?;
        fs::create_dir(&folder)?;
        fs::copy(atoll.dir.join("secrets.env"), folder.join("secrets.env"))?;
        let mut round = Round::new(bench, &nonce)?;
        for step in script::steps(script) {
            let before = if count && step.timed { Some(Counts::of(atoll, EXIT_DELAY).await?) } else { None };
            self.note(&step, round.take(&step).await);
            if let Some(before) = before {
                self.reads.extend(Counts::of(atoll, EXIT_DELAY).await?.since(&before, &step.name()));
            }
        }
        Ok(())
    }

    fn note(&mut self, step: &script::Step, outcome: Result<Duration>) {
        if outcome.is_ok() && !step.timed {
            return;
        }
        let name = step.name();
        let index = self.rows.iter().position(|row| row.name == name).unwrap_or_else(|| {
            self.rows.push(Row { name, ..Row::default() });
            self.rows.len() - 1
        });
        let row = &mut self.rows[index];
        match outcome {
            Ok(time) => row.times.push(time.as_secs_f64() * 1e3),
            Err(error) => drop(row.failure.get_or_insert(error.to_string())),
        }
        row.times.sort_by(f64::total_cmp);
        (row.median_ms, row.slowest_ms) = (row.times.get(row.times.len() / 2).copied(), row.times.last().copied());
    }

    pub fn has_failures(&self) -> bool {
        self.rows.iter().any(|row| row.failure.is_some())
    }

    pub fn print(&self, reference: Option<&Self>) {
        println!("\n{:<62} median ms slowest ms reference ms   ratio", "call");
        for row in &self.rows {
            let other = reference.and_then(|tour| tour.rows.iter().find(|other| other.name == row.name));
            let theirs = other.and_then(|other| other.median_ms);
            let [median, slowest, theirs, ratio] =
                [row.median_ms, row.slowest_ms, theirs, theirs.zip(row.median_ms).map(|(theirs, ours)| theirs / ours)]
                    .map(|value| figure(value.unwrap_or_default()));
            println!("{:<62} {median:>9} {slowest:>10} {theirs:>12} {ratio:>7}", row.name);
        }
        if !self.reads.is_empty() {
            println!("\n{:<44} {:<48}  rows read     scans", "during", "table");
        }
        for Read { during, source, rows, scans } in &self.reads {
            println!("{during:<44} {source:<48} {rows:>10} {scans:>9}");
        }
        for (tour, place) in [(Some(self), ""), (reference, " on the reference")] {
            for Row { name, failure, .. } in tour.iter().flat_map(|tour| &tour.rows) {
                failure.iter().for_each(|failure| println!("FAILED{place}: {name}: {failure}"));
            }
        }
    }
}
