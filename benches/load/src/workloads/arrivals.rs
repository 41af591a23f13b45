//! How writes fare below capacity, and what bounds capacity on a larger machine.

use std::time::Duration;

use super::Bench;
use super::writes::{anyone, write_many};
use crate::Result;
use crate::measure::{Load, Run, Sample, Tally};

/// Enough that a request seldom waits for one.
pub const CONNECTIONS: usize = 256;

/// Writes that arrive at random, at a part of the rate that `write_many` has just reached.
pub async fn writes<const PERCENT: u8>(bench: &Bench<'_>) -> Result<Sample> {
    let capacity = write_many(bench).await?.rate;
    let load = Load::open(bench.host, CONNECTIONS, bench.posts(anyone)).await?;
    let run = Run::begin(bench.timing).at_rate(capacity * f64::from(PERCENT) / 100.0);
    Ok(bench.measure_in(run, load).await?.with("capacity, a second", capacity))
}

/// The time from taking the sequence lock until the commit has freed it, for batches of copies of a real event.
pub async fn sequence_lock(bench: &Bench<'_>) -> Result<Sample> {
    write_many(bench).await?;
    let held = async |events: u32| -> Result<Sample> {
        let script = include_str!("sequence_lock.sql").replace(":events", &events.to_string());
        bench.atoll()?.sql(&script).await?;
        let times = bench.atoll()?.sql("TABLE lock_times").await?;
        let times = times.lines().map(|seconds| seconds.parse().map(Duration::from_secs_f64));
        Ok(Tally::of(times.collect::<Result<_, _>>()?))
    };
    let mut sample = held(1).await?;
    for (name, events) in [("mean ms with 1 event", 1), ("mean ms with 16", 16), ("mean ms with 256", 256)] {
        sample = sample.with(name, 1e3 / held(events).await?.rate);
    }
    Ok(sample)
}
