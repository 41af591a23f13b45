//! The one job mechanism: runs that never overlap, end at a deadline, and survive a failure or a panic.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures_util::future::LocalBoxFuture;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::Notify, time::error::Elapsed};

use crate::{
    app::App,
    base::{
        audit::{self, Actor},
        config::upkeep::Switch,
        db::upgrade,
        error::{Error, Result},
        metrics, runtime,
    },
    service::diagnosis::Diagnosis,
};

protocol::words! {
    /// The `result` label of a run.
    #[derive(Default)]
    pub enum Outcome {
        #[default]
        Ok = "ok",
        Complete = "complete",
        Completed = "completed",
        Published = "published",
        Unchanged = "unchanged",
        Skipped = "skipped",
        Failed = "failed",
        Timeout = "timeout",
        Other = "other",
    }
}

/// What one batch did.
#[derive(Default)]
pub struct Batch {
    pub outcome: Outcome,
    /// The batch reached its limit, so more may be waiting.
    pub full: bool,
    /// Counts by kind of item, for `atoll_worker_items_total`.
    pub items: Vec<(&'static str, u64)>,
    pub failed_items: u64,
    /// Replaces the worker's interval, this once.
    pub next_in: Option<Duration>,
}

/// Each worker of this node, and why its last run failed, if it did.
static TROUBLES: Mutex<BTreeMap<&str, Option<String>>> = Mutex::new(BTreeMap::new());

/// How the workers of this node are doing.
pub fn diagnosis() -> Diagnosis {
    let workers = TROUBLES.lock();
    let troubles = workers.iter().filter_map(|(name, trouble)| Some(format!("`{name}` {}.", trouble.as_ref()?)));
    let troubles: Vec<_> = troubles.collect();
    if troubles.is_empty() {
        return Diagnosis::ok(format!("All {} on this node are running.", workers.len()));
    }
    Diagnosis::warning(troubles.join(" "), "Run `atoll doctor`, and look for the worker's name in the log.")
}

/// The items of a run's batches, added up by kind.
type Totals = BTreeMap<&'static str, u64>;

type BatchFn = Box<dyn Fn() -> LocalBoxFuture<'static, Result<Batch>> + Send + Sync>;

pub struct Worker {
    name: &'static str,
    switch: Switch,
    /// The operation under which the audit log gets one entry for each run that did something.
    operation: Option<&'static str>,
    interval: Duration,
    deadline: Duration,
    /// Whether it serves people who are waiting, and so starts at once and repeats full batches until its deadline.
    eager: bool,
    wake: Option<&'static Notify>,
    step: BatchFn,
}

impl Worker {
    /// Runs `step` once a minute with a deadline of 15 seconds. It has a thread to itself, so it may block briefly.
    pub fn new<F>(name: &'static str, switch: impl Into<Switch>, step: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Batch>> + 'static,
    {
        Self {
            name,
            switch: switch.into(),
            operation: None,
            interval: Duration::from_secs(60),
            deadline: Duration::from_secs(15),
            eager: false,
            wake: None,
            step: Box::new(move || Box::pin(step())),
        }
    }

    pub fn audited_as(self, operation: &'static str) -> Self {
        Self { operation: Some(operation), ..self }
    }

    /// The pause from the end of one run to the start of the next.
    pub fn every(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub fn eager(self) -> Self {
        Self { eager: true, ..self }
    }

    /// Also runs as soon as `wake` is notified.
    pub fn woken_by(self, wake: &'static Notify) -> Self {
        Self { wake: Some(wake), ..self }
    }

    pub fn start(self, app: &'static App) {
        let counters = metrics::counters();
        let gauges = metrics::gauges();
        let name = [self.name];
        for result in Outcome::ALL.map(Outcome::as_str) {
            counters.worker_runs_total.with_label_values(&[self.name, result]);
        }
        counters.worker_items_failed_total.with_label_values(&name);
        gauges.worker_progress_deadline_seconds.with_label_values(&name);
        let expected = self.switch.is_on() && !app.config.operations.read_only;
        gauges.worker_expected.with_label_values(&name).set(expected.into());
        let present = gauges.worker_present.with_label_values(&name);
        if expected {
            present.set(1);
            TROUBLES.lock().insert(self.name, None);
            let schedule = tokio::spawn(Box::leak(Box::new(self)).schedule(app));
            tokio::spawn(async move {
                drop(schedule.await);
                present.set(0);
            });
        }
    }

    async fn schedule(&'static self, app: &'static App) {
        let settings = &app.config.operations;
        let (mut pause, batches) = if self.eager {
            (Duration::ZERO, u32::MAX)
        } else {
            (settings.worker_start_delay, settings.worker_max_batches.unwrap_or(u32::MAX))
        };
        let never = Notify::new();
        loop {
            let due = runtime::unix_seconds() as f64 + (pause + self.deadline).as_secs_f64().ceil();
            metrics::gauges().worker_progress_deadline_seconds.with_label_values(&[self.name]).set(due as i64);
            drop(tokio::time::timeout(pause, self.wake.unwrap_or(&never).notified()).await);
            if app.is_stopping() {
                return;
            }
            let run = move || tokio::runtime::Handle::current().block_on(self.run_and_record(app, batches));
            let (outcome, next_in, trouble) = match tokio::task::spawn_blocking(run).await.map_err(Error::internal) {
                Ok(Ok(Ok(last))) => (last.outcome, last.next_in, None),
                Ok(Err(_)) => {
                    tracing::warn!(worker = self.name, "a run passed its deadline");
                    (Outcome::Timeout, None, Some("passed its deadline".into()))
                }
                Ok(Ok(Err(error))) | Err(error) => {
                    tracing::warn!(worker = self.name, %error, "a run failed");
                    (Outcome::Failed, None, Some(format!("failed: {}", error.message().trim_end_matches('.'))))
                }
            };
            metrics::counters().worker_runs_total.with_label_values(&[self.name, outcome.as_str()]).inc();
            TROUBLES.lock().insert(self.name, trouble);
            pause = next_in.unwrap_or(self.interval);
        }
    }

    /// The batches before a failure or the deadline have committed, so they are recorded too.
    async fn run_and_record(&self, app: &App, batches: u32) -> Result<Result<Batch>, Elapsed> {
        let mut totals = Totals::new();
        let last = tokio::time::timeout(self.deadline, self.run(app, batches, &mut totals)).await;
        if let Some(operation) = self.operation
            && totals.values().any(|&count| count > 0)
            && let Err(error) = audit::record_alone(app.db, &Actor::Worker, operation, json!(totals)).await
        {
            return Ok(Err(error));
        }
        last
    }

    /// Returns the last batch.
    async fn run(&self, app: &App, mut batches: u32, totals: &mut Totals) -> Result<Batch> {
        if self.switch == Switch::Auto && upgrade::waits_until(&app.db.conn().await?, self.switch).await?.is_some() {
            return Ok(Batch { outcome: Outcome::Skipped, ..Batch::default() });
        }
        let started = Instant::now();
        let counters = metrics::counters();
        loop {
            let began = Instant::now();
            let batch = (self.step)().await?;
            metrics::gauges().worker_batch_seconds.with_label_values(&[self.name]).set(began.elapsed().as_secs_f64());
            for (item, count) in &batch.items {
                counters.worker_items_total.with_label_values(&[self.name, item]).inc_by(*count);
                *totals.entry(item).or_default() += count;
            }
            counters.worker_items_failed_total.with_label_values(&[self.name]).inc_by(batch.failed_items);
            batches -= 1;
            // The last third of the time is left for the batch under way.
            let out_of_time = started.elapsed() > self.deadline * 2 / 3;
            if !batch.full || batches == 0 {
                return Ok(batch);
            } else if out_of_time {
                // It was allowed more batches than fitted, so it goes on after a breath.
                return Ok(Batch {
                    next_in: batch.next_in.or(Some(self.interval.min(Duration::from_secs(1)))),
                    ..batch
                });
            }
        }
    }
}
