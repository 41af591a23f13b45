//! Watches what can fail most requests while PostgreSQL still answers a ping. Readiness and an alert report it.
//!
//! A shared service is probed only after it has failed a request, and then until it works. So a healthy one gets no
//! extra load, and a node that the balancer has dropped finds its way back without traffic.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use crate::{
    app::App,
    base::{db, error::Result, log, metrics},
    store::space,
};

const EVERY: Duration = Duration::from_secs(1);
/// One failed probe may be a mere hiccup.
const FAILURES_MAX: usize = 2;

static FAILING: AtomicUsize = AtomicUsize::new(0);

pub fn are_good() -> bool {
    FAILING.load(Relaxed) == 0
}

/// Runs for ever.
pub async fn watch(app: &'static App) {
    tokio::join!(
        watch_one("data_disk", || true, || space::probe(app.config)),
        watch_one("database_disk", db::space::take_suspicion, || db::space::probe(app.db)),
        watch_one("rate_limits", || app.limiter.take_suspicion(), || app.limiter.probe()),
    );
}

async fn watch_one<F: Future<Output = Result<()>>>(
    name: &'static str,
    is_suspect: impl Fn() -> bool,
    probe: impl Fn() -> F,
) {
    let gauge = metrics::gauges().dependency_failing.with_label_values(&[name]);
    loop {
        tokio::time::sleep(EVERY).await;
        if !is_suspect() {
            continue;
        }
        let mut failures = 0;
        while let Err(error) = probe().await {
            failures += 1;
            if failures == FAILURES_MAX {
                log::sparingly(name, &error);
                FAILING.fetch_add(1, Relaxed);
                gauge.set(1);
            }
            tokio::time::sleep(EVERY).await;
        }
        if failures >= FAILURES_MAX {
            FAILING.fetch_sub(1, Relaxed);
            gauge.set(0);
        }
    }
}
