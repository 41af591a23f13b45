//! Prometheus metrics. Each core counts into a set of its own, and a scrape adds the sets up.

mod families;
mod scrape;

use std::{cell::Cell, sync::LazyLock, time::Duration};

pub use families::{Counters, Gauges};
use http::StatusCode;
use parking_lot::Mutex;
pub use scrape::render;

static GAUGES: LazyLock<Gauges> = LazyLock::new(Gauges::new);
/// For threads that are not cores.
static SHARED: LazyLock<Counters> = LazyLock::new(Counters::new);
static OF_CORES: Mutex<Vec<&'static Counters>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Cell<Option<&'static Counters>> = const { Cell::new(None) };
}

/// Gives the calling thread counters of its own.
pub fn claim_counters() {
    let counters = Box::leak(Box::new(Counters::new()));
    OF_CORES.lock().push(counters);
    OWN.set(Some(counters));
}

pub fn counters() -> &'static Counters {
    OWN.get().unwrap_or_else(|| &SHARED)
}

/// One figure, added up over the counters of all threads.
pub fn total(read: impl Fn(&Counters) -> u64) -> u64 {
    OF_CORES.lock().iter().copied().chain([&*SHARED]).map(read).sum()
}

pub fn gauges() -> &'static Gauges {
    &GAUGES
}

pub fn request(endpoint: &'static str, status: StatusCode, took: Duration) {
    let counters = counters();
    let seconds = took.as_secs_f64();
    let class = families::STATUS_CLASSES[usize::from(status.as_u16() / 100).min(6) - 1];
    counters.http_requests_total.with_label_values(&[class]).inc();
    counters.http_duration_seconds_total.inc_by(seconds);
    counters.http_latency_seconds.observe(seconds);
    counters.http_method_latency_seconds.with_label_values(&[endpoint]).observe(seconds);
}

pub fn query(took: Duration) {
    let counters = counters();
    let seconds = took.as_secs_f64();
    counters.database_queries_total.inc();
    counters.database_duration_seconds_total.inc_by(seconds);
    counters.database_latency_seconds.observe(seconds);
}

pub fn pool_wait(took: Duration) {
    counters().database_queue_seconds_total.inc_by(took.as_secs_f64());
    counters().database_pool_wait_seconds.observe(took.as_secs_f64());
}

/// One look into the named cache.
pub fn cache(name: &'static str, hit: bool) {
    counters().cache_lookups_total.with_label_values(&[name, if hit { "hit" } else { "miss" }]).inc();
}
