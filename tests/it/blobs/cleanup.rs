use std::thread;

use atoll::base::db::AdvisoryLock;

use super::{BINARY, Host, NOTE, content, fetch, note, publish, s3::S3, upload};
use crate::harness::{Pds, eventually, json, pluck};

#[test]
fn a_queued_delete_never_takes_a_blob_uploaded_anew() {
    let host = Host::on("s3");
    let alice = host.pds.sign_up("alice.test");
    let blob = publish(&alice, "a", b"again");
    alice.delete(NOTE, "a").ok();
    publish(&alice, "a", b"again");
    assert_eq!(host.collect()["retained"], 1);

    // The collector comes while the upload is at the store.
    alice.delete(NOTE, "a").ok();
    host.s3.delay(Some("PutObject"));
    thread::scope(|scope| {
        scope.spawn(|| publish(&alice, "a", b"again"));
        host.s3.wait_for("PutObject", 3);
        assert_eq!(host.collect()["deleted"], 0);
        host.s3.delay(None);
    });

    // The upload comes while the delete is at the store.
    alice.delete(NOTE, "a").ok();
    host.s3.delay(Some("DeleteObject"));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(host.collect()["deleted"], 1));
        host.s3.wait_for("DeleteObject", 1);
        alice.upload(BINARY, "again").fails(503, "ServiceUnavailable").mentions("being deleted");
        scope.spawn(|| eventually("the tombstone to go", || alice.upload(BINARY, "again").send().status == 200));
        assert_eq!(host.s3.seen("PutObject"), 3);
        host.s3.delay(None);
    });
    alice.put("a", note(&[&blob])).ok();
    assert_eq!(fetch(&host.pds, &alice, &blob).bytes(), b"again");
}

#[test]
fn failed_deletes_and_crashed_uploads_stay_queued_until_they_are_done() {
    let mut host = Host::on("s3");
    let (alice, sql) = (host.pds.sign_up("alice.test"), host.pds.sql());
    let blob = publish(&alice, "a", b"stubborn");
    alice.delete(NOTE, "a").ok();
    host.s3.fail(Some("DeleteObject"));
    assert_eq!(host.pds.cli(&["blobs", "collect"]).fails("S3 answered 500").json()["failed"], 1);
    host.s3.fail(None);
    assert_eq!(host.collect()["deleted"], 0, "the tombstone still stands");
    sql.execute("UPDATE blob_cleanup SET deleting_until = now()");
    assert_eq!(host.collect()["deleted"], 1);
    assert!(host.copies(&blob).is_empty());

    // The bytes are stored, and the server dies before they have an owner.
    let lock = host.pds.sql();
    lock.execute("BEGIN; SELECT FROM repos FOR UPDATE");
    thread::scope(|scope| {
        scope.spawn(|| alice.upload(BINARY, "stubborn").try_send());
        lock.wait_until_blocking();
        host.pds.kill();
    });
    sql.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                 WHERE datname = current_database() AND application_name = 'atoll'",
    );
    drop(lock);
    assert_eq!((host.collect()["deleted"].as_u64(), host.copies(&blob)), (Some(0), vec!["s3"]));
    sql.execute("UPDATE blob_leases SET expires_at = now()");
    assert_eq!((host.collect()["deleted"].as_u64(), host.copies(&blob)), (Some(1), vec![]));
}

#[test]
fn bytes_are_held_back_for_the_delete_delay_and_during_a_backup() {
    let host = Host::with(S3::start(), Pds::builder().env("ATOLL_BLOB_DELETE_DELAY_SECONDS", 7200));
    let (alice, sql) = (host.pds.sign_up("alice.test"), host.pds.sql());
    let pass_the_delay = || sql.execute("UPDATE blob_cleanup SET queued_at = queued_at - interval '2 hours'");
    let blob = publish(&alice, "a", b"kept");
    alice.delete(NOTE, "a").ok();
    pass_the_delay();
    publish(&alice, "a", b"kept");
    alice.delete(NOTE, "a").ok();
    host.collect();
    assert_eq!(host.copies(&blob), ["postgres"], "the delay runs from the last release");

    pass_the_delay();
    sql.execute(&format!("SELECT pg_advisory_lock({})", AdvisoryLock::BlobStores as i64));
    assert_eq!(host.collect(), json!({ "deleted": 0, "retained": 0, "failed": 0, "held": true }));
    host.pds.cli(&["blobs", "move", "--to", "s3"]).fails("backup");
    sql.execute("SELECT pg_advisory_unlock_all()");
    assert_eq!(host.collect()["deleted"], 1);
    assert!(host.copies(&blob).is_empty());
}

#[test]
fn uploads_without_a_record_expire_in_audited_batches() {
    let mut host = Host::on("disk");
    let (alice, sql) = (host.pds.sign_up("alice.test"), host.pds.sql());
    let cited = publish(&alice, "a", b"cited");
    upload(&alice, b"cited");
    let stale: Vec<_> = (0..4).map(|seed| upload(&alice, &content(seed, 20))).collect();
    sql.execute("UPDATE blobs SET staged_at = staged_at - interval '25 hours'");
    upload(&alice, &content(3, 20));
    let expire = |args: &[&str]| host.pds.cli(&[&["blobs", "expire"], args].concat());

    expire(&["--grace-seconds", "3599"]).fails("3600");
    expire(&["--limit", "1001"]).fails("1000");
    assert_eq!(expire(&["--grace-seconds", "100000"]).ok()["expired"], 0);
    sql.execute("ALTER TABLE audit_log ADD CONSTRAINT broken CHECK (false) NOT VALID");
    expire(&[]).fails("broken");
    sql.execute("ALTER TABLE audit_log DROP CONSTRAINT broken");
    assert_eq!(expire(&["--limit", "2"]).ok()["expired"], 2);
    alice.put("b", note(&[&stale[0]])).fails(400, "BlobNotFound");

    host.pds.set("ATOLL_METRICS_ENABLED", true).restart();
    let scrape = |pds: &Pds| pds.admin().get("/metrics").send().text();
    eventually("the queue to be sampled", || {
        scrape(&host.pds).contains("atoll_blob_cleanup_pending{backend=\"disk\"} 2")
    });
    host.pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    eventually("the worker to finish", || sql.count("audit_log WHERE actor = 'worker'") > 0);
    assert!(stale[..3].iter().all(|blob| !host.file(blob).exists()));
    alice.put("b", note(&[&stale[3]])).ok();
    assert_eq!(fetch(&host.pds, &alice, &cited).bytes(), b"cited");
    assert_eq!(sql.value::<i64>("SELECT bytes FROM blob_usage", &[]), 25);

    let history = host.pds.cli(&["moderation", "history"]).ok();
    let entries = Vec::from_iter(history["entries"].as_array().unwrap().iter().filter(|entry| entry["did"].is_null()));
    assert_eq!(pluck(&json!(entries), "actor"), ["operator", "operator", "worker"]);
    assert_eq!(entries[1]["details"], json!({ "limit": 2, "graceSeconds": 86400, "expired": 2 }));
}
