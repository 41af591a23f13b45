use super::{host, pass, tables_with, verdict};
use crate::{
    blobs::{NOTE, publish},
    harness::*,
};

const GONE: &str = "did:web:gone.test";

/// A host as release 0.1.0 leaves one, with something for each worker to delete.
fn upgraded() -> Pds {
    let mut pds = host().start();
    let alice = pds.sign_up("alice.test");
    publish(&alice, "a", b"deleted");
    alice.delete(NOTE, "a").ok();
    pds.stop();
    pds.sql().execute(&format!(
        "UPDATE schema_migrations SET applied_at = applied_at - interval '1 year' WHERE version <= 11;
         UPDATE events SET created_at = created_at - interval '1 year';
         UPDATE commits SET created_at = created_at - interval '1 year';
         UPDATE blob_cleanup SET queued_at = queued_at - interval '1 year';
         UPDATE sessions SET expires_at = now();
         INSERT INTO audit_log (created_at, actor, operation, did, details) VALUES
             (now() - interval '1 year', 'worker', 'atoll.revisions.prune', '{GONE}', '{{}}'),
             (now(), 'operator', 'atoll.revisions.prune', '{GONE}', '{{}}'),
             (now(), 'admin', 'atoll.accounts.delete', '{GONE}', '{{}}');
         INSERT INTO invite_codes (code, available, used, disabled, for_account, created_by) VALUES
             ('came-with', 1, 1, false, 'admin', 'admin'), ('earned', 1, 0, true, '{GONE}', '{GONE}'),
             ('awaited', 1, 0, false, 'did:web:coming.test', 'admin');
         INSERT INTO invite_uses (code, used_by) VALUES ('came-with', '{GONE}');
         INSERT INTO withheld_accounts VALUES (1000)"
    ));
    pds.restart();
    pds.wait_for_log("This database is from Atoll 0.1.0");
    pds
}

fn counts(pds: &Pds) -> [i64; 7] {
    let sql = pds.sql();
    let audited = "audit_log WHERE did IS NOT NULL";
    ["events", "record_versions", "blob_chunks", "sessions", audited, "invite_codes", "withheld_accounts"]
        .map(|rows| sql.count(rows))
}

#[test]
fn after_an_upgrade_the_new_defaults_give_a_weeks_notice() {
    let mut pds = upgraded();
    pass(&mut pds, 6);
    assert_eq!(counts(&pds), [6, 1, 1, 1, 3, 3, 1]);
    let said = verdict(&pds);
    assert_eq!(said["status"], "warning");
    for notice in [said.to_string(), pds.wait_for_log("workers will delete")] {
        assert!(notice.contains("firehose events older than 7 days (ATOLL_EVENT_RETENTION_ENABLED)"), "{notice}");
        assert!(notice.contains("ATOLL_BLOB_CLEANUP_ENABLED") && notice.contains("to false"), "{notice}");
    }

    (0..2).for_each(|_| pass(&mut pds, 1));
    assert_eq!(counts(&pds), [0, 0, 0, 0, 1, 1, 0]);
    assert_eq!(tables_with(&pds.sql(), GONE), ["audit_log"]);
    assert_eq!(verdict(&pds)["status"], "ok");
}

#[test]
fn a_switch_that_is_set_needs_no_notice() {
    let mut pds = upgraded();
    pds.set("ATOLL_EVENT_RETENTION_ENABLED", true).set("ATOLL_BLOB_CLEANUP_ENABLED", false);
    pass(&mut pds, 0);
    assert_eq!(counts(&pds), [0, 1, 1, 1, 3, 3, 1]);
    assert!(!verdict(&pds).to_string().contains("ATOLL_EVENT_RETENTION_ENABLED"));
    pass(&mut pds, 8);
    assert_eq!(counts(&pds), [0, 0, 1, 0, 1, 1, 0]);
}
