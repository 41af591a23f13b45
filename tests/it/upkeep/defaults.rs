use super::{delete_own, host, pass, verdict};
use crate::{blobs::publish, harness::*, oauth::stage::alice};

#[test]
fn a_deleted_accounts_files_go_after_the_week_that_its_page_names() {
    let mut pds = host().start();
    let ((alice, mut surfer), sql) = (alice(&pds), pds.sql());
    publish(&alice, "a", b"portrait");
    surfer.open("/account/data").sees("erased after 7 days");
    assert_eq!(verdict(&pds)["status"], "ok");
    delete_own(&pds, &alice);
    pass(&mut pds, 6);
    assert_eq!(sql.count("blob_chunks"), 1);
    pass(&mut pds, 1);
    assert_eq!(sql.count("blob_chunks"), 0);
}

#[test]
fn the_page_says_what_the_settings_do_with_files() {
    let mut pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    surfer.open("/account/data").sees("erased within a day");
    pds.set("ATOLL_BLOB_DELETE_DELAY_SECONDS", 30 * 86_400).restart();
    surfer.open("/account/data").sees("erased after 30 days");
    pds.set("ATOLL_BLOB_CLEANUP_ENABLED", false).restart();
    surfer.open("/account/data").sees("until the operator erases them").does_not_see("30 days");
    assert!(text(&verdict(&pds)["fix"]).contains("ATOLL_BLOB_CLEANUP_ENABLED"));
}

#[test]
fn retention_covers_a_longer_replay_window_unless_it_is_set() {
    let mut pds = host().env("ATOLL_FIREHOSE_REPLAY_SECONDS", 30 * 86_400).start();
    let alice = pds.sign_up("alice.test");
    pass(&mut pds, 29);
    assert_eq!(pds.cli(&["events", "prune"]).ok()["deleted"], 0);
    assert_eq!(pds.subscribe_from(0).next_commit().repo, alice.did);
    pass(&mut pds, 2);
    assert_eq!(pds.sql().count("events"), 0);

    pds.sign_up("bob.test");
    pass(pds.set("ATOLL_EVENT_RETENTION_SECONDS", 86_400), 2);
    assert_eq!(pds.sql().count("events"), 0);
    assert!(text(&verdict(&pds)["problem"]).contains("replay window"));
}

#[test]
fn workers_entries_expire_and_peoples_do_not() {
    let mut pds = host().start();
    let sql = pds.sql();
    pds.cli(&["events", "prune"]).ok();
    sql.execute(
        "INSERT INTO audit_log (actor, operation, did, details)
         SELECT 'worker', 'atoll.revisions.prune', 'did:web:a.test', '{}' FROM generate_series(1, 5001)",
    );
    pass(&mut pds, 6);
    assert_eq!(sql.count("audit_log"), 5002);
    pass(&mut pds, 2);
    assert_eq!(sql.value::<Vec<String>>("SELECT array_agg(actor) FROM audit_log", &[]), ["operator"]);
}

#[test]
fn old_letters_go_even_if_mail_was_turned_off() {
    let mut pds = host().production().start();
    let sql = pds.sql();
    sql.execute("INSERT INTO mail_outbox (letter, expires_at) VALUES ('', now()), ('', now() + interval '3 days')");
    pass(&mut pds, 1);
    assert_eq!(sql.count("mail_outbox"), 1);
}
