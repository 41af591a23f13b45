//! The table of metric families. A field's name, after `atoll_`, is the family's, and its comment is the help text.
//!
//! Label values are fixed words: never an account, an address, a path or anything else that a user chooses.

use prometheus::{
    Counter, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry,
    core::{Collector, MetricVec, MetricVecBuilder},
};

const SECONDS: &[f64] = &[0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const SIZES: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0];

pub(super) const STATUS_CLASSES: &[&str] = &["1xx", "2xx", "3xx", "4xx", "5xx", "unknown"];
const BLOB_BACKENDS: &[&str] = &["postgres", "s3", "disk"];
const RELAY_OUTCOMES: &[&str] = &["accepted", "host_banned", "unavailable", "rejected"];
/// Values that only the label's user knows; it creates the series at start-up or on first use.
const LATER: &[&str] = &[];

macro_rules! families {
    (pub struct $set:ident {$(
        #[doc = $help:literal] $name:ident: $type:ty $([$($label:ident = $values:expr),+])?;
    )+}) => {
        pub struct $set {
            pub(super) registry: Registry,
            $(#[doc = $help] pub $name: $type,)+
        }

        impl $set {
            /// Each family's name, labels and help text.
            pub const TABLE: &[(&str, &[&str], &str)] =
                &[$((concat!("atoll_", stringify!($name)), &[$($(stringify!($label)),+)?], $help)),+];

            pub(super) fn new() -> Self {
                let registry = Registry::new();
                $(
                    let opts = Opts::new(concat!("atoll_", stringify!($name)), $help.trim());
                    let $name = register(&registry, opts, &[$($((stringify!($label), $values)),+)?]);
                )+
                Self { registry, $($name),+ }
            }
        }
    };
}

families! {
    pub struct Counters {
        /// Requests answered, by class of status.
        http_requests_total: IntCounterVec [status_class = STATUS_CLASSES];
        /// Time spent until responses began.
        http_duration_seconds_total: Counter;
        /// Time until a response began.
        http_latency_seconds: Histogram;
        /// Time until a response began, by local endpoint.
        http_method_latency_seconds: HistogramVec [method = LATER];
        /// Work refused for want of memory, spool, connections or slots, by kind of work.
        overload_refusals_total: IntCounterVec [work = LATER];
        /// Statements sent to PostgreSQL.
        database_queries_total: IntCounter;
        /// Time spent waiting for statements.
        database_duration_seconds_total: Counter;
        /// Time spent waiting for a pooled connection.
        database_queue_seconds_total: Counter;
        /// Time that a statement took.
        database_latency_seconds: Histogram;
        /// Time until a pooled connection was free.
        database_pool_wait_seconds: Histogram;
        /// Readiness probes.
        readiness_checks_total: IntCounterVec [outcome = &["ready", "unavailable", "other"]];
        /// Runs of background workers.
        worker_runs_total: IntCounterVec [worker = LATER, result = LATER];
        /// Items that a worker's run could not finish.
        worker_items_failed_total: IntCounterVec [worker = LATER];
        /// What workers' successful runs did, by kind of item.
        worker_items_total: IntCounterVec [worker = LATER, item = LATER];
        /// Attempts to reserve a firehose connection.
        firehose_admissions_total: IntCounterVec [outcome = &["accepted", "full", "unavailable"]];
        /// Requests refused by a rate limit, by budget.
        rate_limit_refusals_total: IntCounterVec [bucket = LATER];
        /// Accounts made, those that move in included.
        sign_ups_total: IntCounter;
        /// Requests refused by an account's quota.
        quota_refusals_total: IntCounterVec [quota = &["repo", "blob"]];
        /// Budget checks that failed closed because their backend did.
        rate_limit_unavailable_total: IntCounter;
        /// Commits flushed together.
        commit_batch_size: Histogram;
        /// Looks into in-memory caches.
        cache_lookups_total: IntCounterVec [cache = LATER, result = LATER];
        /// Proxied requests.
        proxy_requests_total: IntCounterVec [outcome = &["ok", "upstream_error", "failed", "refused"]];
        /// Crawl requests sent to relays.
        relay_crawls_total: IntCounterVec [outcome = RELAY_OUTCOMES];
        /// Spans of traces that were sent, dropped from a full queue, or not taken by the collector.
        trace_spans_total: IntCounterVec [outcome = &["sent", "dropped", "failed"]];
    }
}

families! {
    pub struct Gauges {
        /// When counting began, in Unix time.
        collector_start_time_seconds: IntGauge;
        /// Resident memory of the process.
        process_memory_bytes: IntGauge;
        /// 1 while a full disk or the backend of the rate limits keeps the node from being ready.
        dependency_failing: IntGaugeVec [dependency = LATER];
        /// Share of the last second that each serving thread spent on a processor.
        core_load_ratio: GaugeVec [core = LATER];
        /// Unix time by which a worker should have made progress; 0 until it is first scheduled.
        worker_progress_deadline_seconds: IntGaugeVec [worker = LATER];
        /// How long a worker's last successful batch took.
        worker_batch_seconds: GaugeVec [worker = LATER];
        /// Whether the settings call for a worker.
        worker_expected: IntGaugeVec [worker = LATER];
        /// Whether a worker is running.
        worker_present: IntGaugeVec [worker = LATER];
        /// Whether the last sample of firehose connections succeeded.
        firehose_inventory_available: IntGauge;
        /// Unix time of the last successful sample of firehose connections.
        firehose_inventory_success_time_seconds: IntGauge;
        /// Connected subscribers.
        firehose_active: IntGauge;
        /// Subscribers whose handshake is under way.
        firehose_pending: IntGauge;
        /// The limit on subscribers of this node.
        firehose_max_connections: IntGauge;
        /// The limit on subscribers from one address.
        firehose_max_connections_per_ip: IntGauge;
        /// Sequence numbers by which the slowest subscriber trails.
        firehose_subscriber_lag_events: IntGauge;
        /// The newest sequence number.
        firehose_sequence: IntGauge;
        /// The highest sequence number that retention has deleted.
        firehose_cursor_floor: IntGauge;
        /// Whether queues in the database are sampled.
        database_inventory_enabled: IntGauge;
        /// Whether the last sample of the database succeeded.
        database_inventory_available: IntGauge;
        /// Unix time of the last successful sample of the database.
        database_inventory_success_time_seconds: IntGauge;
        /// Blobs queued for deletion.
        blob_cleanup_pending: IntGaugeVec [backend = BLOB_BACKENDS];
        /// Unix time of the oldest queued deletion; 0 if there is none.
        blob_cleanup_oldest_time_seconds: IntGaugeVec [backend = BLOB_BACKENDS];
        /// Unix time of the moment that the newest backup holds; 0 if there is none.
        backup_success_time_seconds: IntGauge;
        /// The time between scheduled backups; 0 if there are none.
        backup_interval_seconds: IntGauge;
        /// Messages waiting in the outbox.
        mail_backlog: IntGauge;
        /// Accounts on the host, counted once a minute.
        accounts: IntGauge;
        /// What all accounts store, as their quotas count it.
        stored_bytes: IntGauge;
        /// Accounts that have used nine tenths of a quota.
        accounts_near_quota: IntGaugeVec [quota = &["repo", "blob"]];
        /// Memory held by requests and replies in transit.
        memory_budget_used_bytes: IntGauge;
        /// The limit on that memory.
        memory_budget_bytes: IntGauge;
        /// Disk space held by bodies in transit.
        spool_used_bytes: IntGauge;
        /// The limit on that space.
        spool_max_bytes: IntGauge;
        /// Sequence numbers by which a relay trails this host, by its place in ATOLL_RELAY_URLS.
        relay_lag_events: IntGaugeVec [relay = LATER];
        /// 1 for the state in which a relay last reported this host, by its place in ATOLL_RELAY_URLS.
        relay_host_status: IntGaugeVec [relay = LATER, status = LATER];
        /// 0 if `atoll relays status` would name a problem with a relay, by its place in ATOLL_RELAY_URLS.
        relay_healthy: IntGaugeVec [relay = LATER];
        /// Unix time at which the first certificate of a kind expires; 0 if there is none.
        certificate_expiry_time_seconds: IntGaugeVec [kind = &["host", "wildcard", "handle", "file"]];
        /// Names that are waiting for their first certificate.
        certificates_missing: IntGauge;
    }
}

type Labels<'a> = &'a [(&'a str, &'a [&'a str])];

trait Family: Collector + Clone + 'static {
    fn build(opts: Opts, labels: Labels) -> prometheus::Result<Self>;
}

fn register<F: Family>(registry: &Registry, opts: Opts, labels: Labels) -> F {
    let family = F::build(opts, labels).expect("the table is well formed");
    registry.register(Box::new(family.clone())).expect("names are unique");
    family
}

fn with_buckets(opts: Opts) -> HistogramOpts {
    let buckets = if opts.name.ends_with("_seconds") { SECONDS } else { SIZES };
    HistogramOpts::from(opts).buckets(buckets.to_vec())
}

/// Creates the series of a family with one label, so that they read 0 before their first event.
fn seed<B: MetricVecBuilder>(family: MetricVec<B>, labels: Labels) -> MetricVec<B> {
    if let [(_, values)] = labels {
        values.iter().for_each(|value| drop(family.with_label_values(&[value])));
    }
    family
}

macro_rules! build {
    (plain: $($plain:ty = $plain_opts:path),+; labelled: $($labelled:ty = $labelled_opts:path),+;) => {
        $(impl Family for $plain {
            fn build(opts: Opts, _: Labels) -> prometheus::Result<Self> {
                Self::with_opts($plain_opts(opts))
            }
        })+
        $(impl Family for $labelled {
            fn build(opts: Opts, labels: Labels) -> prometheus::Result<Self> {
                let names: Vec<_> = labels.iter().map(|(name, _)| *name).collect();
                Self::new($labelled_opts(opts), &names).map(|family| seed(family, labels))
            }
        })+
    };
}

build! {
    plain: Counter = Opts::from, IntCounter = Opts::from, IntGauge = Opts::from, Histogram = with_buckets;
    labelled: IntCounterVec = Opts::from, IntGaugeVec = Opts::from, GaugeVec = Opts::from, HistogramVec = with_buckets;
}
