//! What fails most requests while PostgreSQL still answers shows in readiness, a metric and `doctor`.

use super::disk::Disk;
use crate::harness::{Builder, Pds, eventually, post, text};

fn monitored() -> Builder {
    Pds::builder().env("ATOLL_METRICS_ENABLED", true)
}

/// Sends the `request` until the node reports `dependency` as `failing`, or as working.
fn shows(pds: &Pds, dependency: &str, failing: bool, request: impl Fn()) {
    eventually("readiness to change", || {
        request();
        pds.get("/health/ready").send().status == if failing { 503 } else { 200 }
    });
    let series = format!("atoll_dependency_failing{{dependency=\"{dependency}\"}} {}", u8::from(failing));
    eventually(&series, || pds.admin().get("/metrics").send().text().contains(&series));
    let report = pds.cli(&["doctor"]).json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["check"] == dependency).unwrap();
    assert_eq!(text(&check["status"]), if failing { "failed" } else { "ok" }, "{check}");
}

#[test]
#[ignore = "needs to mount a file system"]
fn a_full_data_disk() {
    let disk = Disk::mount();
    let pds = monitored().env("ATOLL_BLOB_STORAGE", "disk").env("ATOLL_BLOB_DIRECTORY", disk.path.display()).start();
    if disk.can_fill() {
        disk.while_full(|| shows(&pds, "data_disk", true, || ()));
        shows(&pds, "data_disk", false, || ());
    }
}

/// The cluster is shared, so its disk cannot fill. A trigger raises the error of one, and a limit fails the probe.
#[test]
fn a_database_that_cannot_grow() {
    let mut pds = monitored().start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let name = pds.database().name.clone();
    sql.execute(&format!(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER no_room BEFORE INSERT ON records EXECUTE FUNCTION no_room();
        ALTER DATABASE {name} SET temp_file_limit = 0"
    ));
    pds.restart();
    shows(&pds, "database_disk", true, || drop(alice.create(post("")).fails(503, "ServiceUnavailable")));
    sql.execute(&format!("DROP TRIGGER no_room ON records; ALTER DATABASE {name} RESET temp_file_limit"));
    sql.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'atoll'");
    shows(&pds, "database_disk", false, || ());
}

#[test]
fn a_limiter_backend_that_refuses_writes() {
    let pds = monitored()
        .env("ATOLL_RATE_LIMIT_BACKEND", "postgres")
        .env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "127.0.0.0/8,::1/128");
    let pds = pds.env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.0/8,::1/128").start();
    let request = pds.with_header("x-forwarded-for", "192.0.2.1").query("com.atproto.server.describeServer", &[]);
    pds.sql().execute("ALTER TABLE rate_buckets ADD CONSTRAINT broken CHECK (false) NOT VALID");
    shows(&pds, "rate_limits", true, || drop(request.fails(429, "RateLimitExceeded")));
    pds.sql().execute("ALTER TABLE rate_buckets DROP CONSTRAINT broken");
    shows(&pds, "rate_limits", false, || ());
}
