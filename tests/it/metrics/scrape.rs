use std::{
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    time::Duration,
};

use atoll::{
    base::error::Error,
    serve::jobs::{Batch, Worker},
};

use super::{monitored, series, wait_for};
use crate::harness::*;

const SCRAPER: &str = "a-password-that-can-only-scrape-0123";

#[test]
fn metrics_are_off_by_default_and_then_need_a_password() {
    let mut pds = Pds::builder().production().start();
    pds.admin().get("/metrics").send().expect(404);
    pds.set("ATOLL_METRICS_ENABLED", true).set("ATOLL_METRICS_PASSWORD", SCRAPER).restart();
    for client in [pds.clone(), pds.with_basic("admin", "wrong"), pds.with_basic("root", ADMIN_PASSWORD)] {
        let refusal = client.get("/metrics").send().expect(401);
        assert!(refusal.header("www-authenticate").unwrap().starts_with("Basic"));
    }
    let scraper = pds.with_basic("admin", SCRAPER);
    for client in [&pds.admin(), &scraper] {
        let reply = client.get("/metrics").send().expect(200);
        assert_eq!(reply.header("cache-control"), Some("no-store"));
        assert!(reply.header("content-type").unwrap().starts_with("text/plain; version=0.0.4"));
    }
    scraper.procedure("com.atproto.server.createInviteCode", json!({ "useCount": 1 })).send().expect(401);
    pds.unset("ATOLL_METRICS_PASSWORD").unset("ATOLL_ADMIN_PASSWORD").restart();
    scraper.get("/metrics").send().expect(503);
}

#[test]
fn counters_add_up_across_cores_and_labels_hold_nothing_of_users() {
    let pds = monitored().unset("ATOLL_WORKER_START_DELAY_SECONDS").start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("counted")).ok();
    let before = series(&pds);
    (0..20).for_each(|n| drop(pds.get(&format!("/private-{n}")).fails(404, "NotFound")));
    alice.query("com.example.privateMethod", &[]).send();
    pds.get("/health/ready").ok();
    let after = series(&pds);
    let rise = |name: &str| after[name] - before.get(name).unwrap_or(&0.0);
    assert_eq!(rise(r#"http_requests_total{status_class="4xx"}"#), 20.0);
    assert_eq!(rise(r#"http_requests_total{status_class="2xx"}"#), 2.0, "the probe and the first scrape");
    assert_eq!(rise(r#"http_method_latency_seconds_count{method="other"}"#), 20.0);
    assert_eq!(rise(r#"readiness_checks_total{outcome="ready"}"#), 1.0);
    assert_eq!(after["commit_batch_size_sum"], 1.0);
    assert!(after["process_memory_bytes"] > 1e6 && after.contains_key(r#"core_load_ratio{core="1"}"#));
    assert!(after.keys().all(|name| !name.contains("private") && !name.contains("alice") && !name.contains("did:")));

    for family in ["http_latency_seconds", "database_latency_seconds", "database_pool_wait_seconds"] {
        let bounds = ["0.001", "0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "+Inf"];
        let counts = bounds.map(|bound| after[&format!(r#"{family}_bucket{{le="{bound}"}}"#)]);
        assert!(counts.is_sorted() && counts[12] > 0.0 && counts[12] == after[&format!("{family}_count")]);
    }
    let workers = "identity_refresh blob_cleanup account_cleanup signup_cleanup signup_retry oauth_key_checks event_retention relay_announcement";
    for worker in workers.split(' ') {
        let gauge = |name: &str| after[&format!(r#"worker_{name}{{worker="{worker}"}}"#)];
        assert_eq!(gauge("expected"), gauge("present"));
        assert_eq!(gauge("expected") == 1.0, gauge("progress_deadline_seconds") > 0.0);
        assert_eq!(after[&format!(r#"worker_runs_total{{result="timeout",worker="{worker}"}}"#)], 0.0);
    }
    let first_deadline =
        after[r#"worker_progress_deadline_seconds{worker="account_cleanup"}"#] - after["collector_start_time_seconds"];
    assert!((70.0..=80.0).contains(&first_deadline), "a minute's delay and 15 seconds to run, not {first_deadline}");
}

#[test]
fn a_failed_sample_keeps_the_last_one_and_scrapes_need_no_database() {
    let mut pds = monitored().linked().start();
    pds.sign_up("alice.test");
    pds.restart();
    let _firehose = pds.subscribe();
    let good = wait_for(&pds, "database_inventory_available", 1.0);
    assert_eq!((good["firehose_sequence"], good["firehose_max_connections"], good["mail_backlog"]), (4.0, 1024.0, 0.0));
    assert_eq!(good[r#"firehose_admissions_total{outcome="accepted"}"#], 1.0);
    pds.link().cut();
    let stale = wait_for(&pds, "database_inventory_available", 0.0);
    assert_eq!((stale["firehose_sequence"], stale["firehose_active"], stale["firehose_pending"]), (4.0, 1.0, 0.0));
    assert!(stale["database_inventory_success_time_seconds"] >= good["database_inventory_success_time_seconds"]);

    pds.link().restore();
    pds.set("ATOLL_METRICS_DATABASE_POLLING_ENABLED", false).restart();
    let unsampled = wait_for(&pds, "firehose_inventory_available", 1.0);
    assert_eq!((unsampled["database_inventory_enabled"], unsampled["firehose_sequence"]), (0.0, 0.0));
}

#[test]
fn a_worker_goes_on_after_a_failure_a_panic_and_a_timeout() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let step = || async {
        match RUNS.fetch_add(1, SeqCst) {
            0 => Err(Error::internal("a failure")),
            1 => panic!("a fault"),
            2 => std::future::pending().await,
            _ => Ok(Batch { next_in: Some(TIMEOUT * 100), ..Batch::default() }),
        }
    };
    let pds = Pds::builder().env("ATOLL_WORKER_START_DELAY_SECONDS", 0).stopped();
    let (app, _tokio) = (pds.app(), RUNTIME.enter());
    Worker::new("faulty", true, step).every(Duration::from_millis(1)).deadline(Duration::from_millis(200)).start(app);
    let runs = |result| atoll::base::metrics::counters().worker_runs_total.with_label_values(&["faulty", result]).get();
    eventually("a good run", || runs("ok") == 1);
    assert_eq!((runs("failed"), runs("timeout"), RUNS.load(SeqCst)), (2, 1, 4));
    assert!(atoll::base::metrics::gauges().worker_batch_seconds.with_label_values(&["faulty"]).get() > 0.0);
}

#[test]
fn refusals_backend_outages_caches_and_the_spool_are_counted() {
    let limits = [
        ("ATOLL_RATE_LIMIT_BYPASS_CIDRS", ""),
        ("ATOLL_RATE_LIMIT_BACKEND", "postgres"),
        ("ATOLL_RECORD_WRITE_RATE_LIMIT", "2"),
        ("ATOLL_FIREHOSE_MAX_CONNECTIONS", "1"),
    ];
    let pds = limits.iter().fold(monitored().linked(), |builder, (name, value)| builder.env(name, value)).start();
    let alice = pds.sign_up("alice.test");
    assert_eq!([(); 3].map(|()| alice.create(post("counted")).send().status), [200, 200, 429]);
    let _firehose = pds.subscribe();
    assert_eq!(pds.try_subscribe("").unwrap_err(), 429);
    pds.link().cut();
    alice.create(post("unchecked")).fails(429, "RateLimitExceeded");

    let all = wait_for(&pds, "spool_max_bytes", 17_179_869_184.0);
    for (name, value) in [
        (r#"rate_limit_refusals_total{bucket="record_write"}"#, 1.0),
        (r#"rate_limit_refusals_total{bucket="xrpc"}"#, 0.0),
        ("rate_limit_unavailable_total", 1.0),
        (r#"firehose_admissions_total{outcome="full"}"#, 1.0),
        (r#"cache_lookups_total{cache="trees",result="miss"}"#, 1.0),
        (r#"cache_lookups_total{cache="trees",result="hit"}"#, 1.0),
        ("spool_used_bytes", 0.0),
    ] {
        assert_eq!(all.get(name), Some(&value), "{name}");
    }
}
