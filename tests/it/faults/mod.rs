//! The promises, under faults. `ATOLL_TEST_SEED` chooses the writes and faults, and `ATOLL_TEST_SECONDS` how long they
//! go on. `ATOLL_TEST_WRITE_RATE` adds that many writes a second.
//! Threads and timing are not seeded, so two runs of a seed are alike but not the same.

mod check;
mod disk;
mod frozen;
mod nodes;
mod overload;
mod postgres;
mod sabotage;
mod snapshot;
mod stage;
mod subscriber;
mod trial;
mod vitals;
mod writer;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use self::{stage::Stage, trial::Trial, writer::Outcome};
use crate::harness::{Sql, eventually};

/// A run of this length also checks that nothing keeps growing.
const SOAK: Duration = Duration::from_secs(300);

/// What is watched, and by how much it may grow besides a quarter.
const GAUGES: [(&str, u64); 3] = [("memory", 8 << 20), ("descriptors", 8), ("table bytes", 2 << 20)];

#[test]
fn no_fault_breaks_a_promise() {
    run(false);
}

#[test]
#[ignore = "needs Redis"]
fn no_fault_breaks_a_promise_with_redis() {
    run(true);
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Inflicts every fault in a random order, and again until the time is up.
fn run(with_redis: bool) {
    let (seed, duration) = (setting("ATOLL_TEST_SEED", 1), Duration::from_secs(setting("ATOLL_TEST_SECONDS", 15)));
    let mut stage = Stage::start(with_redis, duration >= SOAK);
    let trial = Trial::new(seed, stage.nodes.each_ref());
    let (mut random, mut inflicted, mut samples) = (StdRng::seed_from_u64(seed), BTreeMap::new(), Vec::new());
    // Each fault meets the full load, which has had about a second to come back.
    let (between_faults, mut rates) = (trial::write_rate().max(20), Vec::new());
    let findings = trial.run(|| {
        let (started, mut faults) = (Instant::now(), stage.faults());
        trial.wait_for_writes(between_faults);
        while inflicted.is_empty() || started.elapsed() < duration {
            faults.shuffle(&mut random);
            for &fault in &faults {
                if inflicted.len() == faults.len() && started.elapsed() >= duration {
                    break;
                }
                println!("seed {seed}, {:.1?}: {fault:?}", started.elapsed());
                stage.inflict(fault, &mut random);
                *inflicted.entry(fault).or_insert(0) += 1;
                trial.wait_for_writes(20);
                rates.push(trial.wait_for_writes(between_faults));
                let sql = stage.postgres.sql();
                trial.age(&sql);
                samples.push(sample(&stage, &sql));
            }
        }
        let has_pruned = |what| trial.pruned.lock().get(what).is_some_and(|&count| count > 0);
        let sql = stage.postgres.sql();
        eventually("pruning", || {
            trial.age(&sql);
            has_pruned("events") && has_pruned("revisions")
        });
        sql
    });

    let attempts = trial.attempts.lock();
    let [refused, unknown] = [Outcome::Refused, Outcome::Unknown]
        .map(|outcome| attempts.iter().filter(|attempt| attempt.outcome == outcome).count());
    let acknowledged = attempts.len() - refused - unknown;
    println!("seed {seed}: {acknowledged} acknowledged, {refused} refused, {unknown} unknown");
    rates.sort_by(f64::total_cmp);
    println!("{:.0} writes a second between faults, in the median", rates[rates.len() / 2]);
    println!("faults {inflicted:?}\npruned {:?}", trial.pruned.lock());
    assert!(findings.is_empty(), "seed {seed} broke {} promises:\n{:.20000}", findings.len(), findings.join("\n"));
    if duration >= SOAK {
        assert_level(&samples);
    }
}

/// The audit log is meant to grow, so it is left out.
fn sample(stage: &Stage, sql: &Sql) -> [u64; 3] {
    let tables = "SELECT sum(pg_total_relation_size(relid))::int8 FROM pg_stat_user_tables WHERE relname !~ 'audit'";
    let node = stage.nodes[0].process();
    [node.memory(), node.descriptors(), sql.value::<i64>(tables, &[]).cast_unsigned()]
}

/// Compares the medians of the run's second and last quarters. Steady growth would more than double them.
fn assert_level(samples: &[[u64; 3]]) {
    let quarters = GAUGES.iter().enumerate().map(|(gauge, &(name, slack))| {
        let median = |quarter: &[[u64; 3]]| {
            let mut values: Vec<_> = quarter.iter().map(|sample| sample[gauge]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        };
        let medians: Vec<_> = samples.chunks(samples.len().div_ceil(4)).map(median).collect();
        println!("{name} by quarter: {medians:?}");
        (medians[3] > medians[1] * 5 / 4 + slack).then_some(name)
    });
    let growing: Vec<_> = quarters.flatten().collect();
    assert!(growing.is_empty(), "{growing:?} did not level off");
}
