//! Quotas, and pruning revisions and blocks.

use super::{
    Follower, NOTE, assert_consistent, delete, fill,
    import::{archive, blocks, import, notes},
    note, write,
};
use crate::harness::{Account, Pds, Value, eventually, json, text};

/// Makes all history so far eight days old.
const AGE: &str = "
    UPDATE commits SET created_at = created_at - interval '8 days';
    UPDATE events SET created_at = created_at - interval '8 days'";

fn prune(pds: &Pds, account: &Account, options: &[&str]) -> Value {
    pds.cli(&[&["revisions", "prune", &account.did], options].concat()).ok()["pruned"].clone()
}

fn last_audit(pds: &Pds, operation: &str) -> Value {
    pds.sql().value("SELECT details FROM audit_log WHERE operation = $1 ORDER BY id DESC LIMIT 1", &[&operation])
}

#[test]
fn a_full_repository_refuses_new_records_but_never_a_delete() {
    let mut pds = Pds::builder().env("ATOLL_REPO_MAX_ACCOUNT_BYTES", 20_000).start();
    let (alice, bob, sql) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), pds.sql());
    let file = archive(&blocks(&notes(5)));
    import(&bob, file.clone()).ok();
    let blob = alice.upload("text/plain", "cited").ok()["blob"].clone();
    let large = |letter: &str| json!({ "$type": NOTE, "text": letter.repeat(12_000), "file": blob });
    alice.put("large", large("a")).ok();
    let state = || {
        (
            alice.head(),
            bob.head(),
            ["events", "blob_refs", "blob_cleanup", "record_versions"].map(|table| sql.count(table)),
        )
    };
    let before = state();

    // The version that it replaces would still count.
    alice.put("large", large("b")).fails(400, "RepoQuotaExceeded").mentions("prune old revisions");
    alice
        .apply_writes([delete("large"), write("create", "other", note("b".repeat(12_000)))])
        .fails(400, "RepoQuotaExceeded");
    import(&alice, archive(&blocks(&notes(200)))).fails(400, "RepoQuotaExceeded");
    assert_eq!(state(), before);
    alice.delete(NOTE, "large").ok();
    alice.create(note("c".repeat(12_000))).fails(400, "RepoQuotaExceeded");
    sql.execute(AGE);
    pds.cli(&["events", "prune"]).ok();
    assert_eq!(prune(&pds, &alice, &[]), 2);
    alice.create(note("c".repeat(12_000))).ok();

    pds.set("ATOLL_METRICS_ENABLED", true).set("ATOLL_METRICS_DATABASE_POLLING_ENABLED", true);
    pds.set("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", 1).restart();
    let scrape = pds.admin().get("/metrics");
    eventually("the gauge", || scrape.send().text().contains("atoll_accounts_near_quota{quota=\"repo\"} 2"));
    bob.create(note(0)).fails(400, "RepoQuotaExceeded");
    pds.sign_up_request("carol.test").fails(400, "RepoQuotaExceeded");
    import(&bob, file).ok();
    bob.apply_writes([(); 0]).ok();
    assert_eq!(bob.head(), before.1);
    bob.delete(NOTE, "k0000004").ok();
    import(&bob, archive(&blocks(&notes(2)))).ok();
    assert_eq!(bob.export().texts(), ["0", "1"]);
    assert_consistent(&pds);
}

#[test]
fn pruning_keeps_the_head_young_revisions_and_those_that_events_name() {
    let pds = Pds::start();
    let (alice, bob, sql) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), pds.sql());
    let mut revs = vec![json!(alice.export().commit.rev)];
    let mut put = |n: usize| {
        let written = alice.put("key", note(n)).ok();
        revs.push(written["commit"]["rev"].clone());
        text(&written["cid"])
    };
    let cids = [0, 1, 2, 3].map(&mut put);
    bob.put("twin", note(0)).ok();
    sql.execute("UPDATE events SET created_at = created_at - interval '8 days'");
    put(4);
    put(5);
    let old_version = |n: usize| alice.get_record(NOTE, "key").param("cid", &cids[n]).send().status;

    assert_eq!(
        pds.cli(&["revisions", "prune", &alice.did]).ok(),
        json!({ "pruned": 0, "indexed": 0, "incomplete": false })
    );
    assert_eq!(last_audit(&pds, "atoll.revisions.prune")["revisions"], json!([]));
    pds.cli(&["events", "prune"]).ok();
    assert_eq!(prune(&pds, &alice, &[]), 0);
    sql.execute("UPDATE commits SET created_at = created_at - interval '2 hours'");
    assert_eq!(prune(&pds, &alice, &["--retention-seconds", "3600", "--limit", "3"]), 3);
    let audit = last_audit(&pds, "atoll.revisions.prune");
    assert_eq!(
        (&audit["revisions"], &audit["head"], &audit["rev"]),
        (&json!(revs[..3]), &json!(alice.head()), &revs[6])
    );
    assert_eq!([0, 1, 2, 3].map(old_version), [400, 400, 200, 200]);
    assert_consistent(&pds);

    // The oldest retained event follows the fifth revision.
    assert_eq!(prune(&pds, &alice, &["--retention-seconds", "3600"]), 1);
    sql.execute(AGE);
    pds.cli(&["events", "prune"]).ok();
    assert_eq!([(); 2].map(|()| prune(&pds, &alice, &[])), [2, 0]);

    assert_eq!(pds.cli(&["blocks", "prune"]).ok(), json!({ "deleted": 0 }));
    assert_eq!(last_audit(&pds, "atoll.blocks.prune")["graceSeconds"], 86_400);
    alice.put("key", note(6)).ok();
    sql.execute("UPDATE record_versions SET rev = rev - (7200000000 << 10) WHERE released");
    assert_eq!(pds.cli(&["blocks", "prune", "--grace-seconds", "3600", "--limit", "1"]).ok()["deleted"], 1);
    assert_eq!(last_audit(&pds, "atoll.blocks.prune")["cids"], json!([cids[0]]));
    assert_eq!(pds.cli(&["blocks", "prune", "--grace-seconds", "3600"]).ok()["deleted"], 4);
    assert_eq!((sql.count("record_versions"), bob.export().texts(), alice.export().texts()), (1, vec!["0"], vec!["6"]));
    assert_consistent(&pds);
}

#[test]
fn a_prune_that_cannot_lock_or_audit_changes_nothing() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    (0..3).for_each(|n| drop(alice.put("key", note(n)).ok()));
    sql.execute(AGE);
    pds.cli(&["events", "prune"]).ok();
    prune(&pds, &alice, &["--limit", "2"]);
    sql.execute("UPDATE record_versions SET rev = 0 WHERE released");

    for (arguments, why) in [
        (&["revisions", "prune", &alice.did, "--limit", "101"][..], "--limit"),
        (&["revisions", "prune", &alice.did, "--retention-seconds", "3599"], "--retention-seconds"),
        (&["revisions", "prune", "alice"], "not found"),
        (&["revisions", "prune", "did:web:nobody.example.com"], "not found"),
        (&["blocks", "prune", "--limit", "1001"], "--limit"),
        (&["blocks", "prune", "--grace-seconds", "31536001"], "--grace-seconds"),
    ] {
        pds.cli(arguments).fails(why);
    }
    sql.execute("BEGIN; SELECT FROM repos FOR NO KEY UPDATE; SELECT FROM record_versions FOR UPDATE");
    pds.cli(&["revisions", "prune", &alice.did]).fails("lock timeout");
    assert_eq!(pds.cli(&["blocks", "prune"]).ok()["deleted"], 0);
    sql.execute("COMMIT; ALTER TABLE audit_log ADD CONSTRAINT closed CHECK (false) NOT VALID");
    pds.cli(&["revisions", "prune", &alice.did]).fails("closed");
    pds.cli(&["blocks", "prune"]).fails("closed");
    assert_eq!(["commits", "record_versions", "record_versions WHERE released"].map(|rows| sql.count(rows)), [2, 2, 1]);
    assert_consistent(&pds);
}

#[test]
fn the_compaction_worker_prunes_every_repository_under_one_entry_that_names_none() {
    let mut pds = Pds::start();
    let (accounts, sql) = (["alice.test", "bob.test"].map(|handle| pds.sign_up(handle)), pds.sql());
    fill(&accounts[0], 10);
    (0..110).for_each(|n| drop(accounts[1].put("key", note(n)).ok()));
    sql.execute(AGE);
    pds.cli(&["events", "prune"]).ok();
    assert_eq!(sql.count("commits"), 113);

    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    eventually("history to be pruned", || sql.count("commits") == 2 && sql.count("record_versions") == 0);
    eventually("the run's entry", || sql.count("audit_log WHERE actor = 'worker' AND did IS NULL") == 1);
    assert_eq!(last_audit(&pds, "atoll.revisions.prune"), json!({ "revisions": 111, "blocks": 109 }));
    assert_eq!(sql.count("audit_log WHERE did IS NOT NULL"), 0);
    accounts[1].put("key", note("on")).ok();
    let mut follower = Follower::new(&pds, &accounts[1]);
    accounts[1].delete(NOTE, "key").ok();
    follower.next();
    assert_consistent(&pds);
}

#[test]
fn compaction_does_not_lock_a_repository_whose_history_is_pinned() {
    let mut pds = Pds::builder().env("ATOLL_METRICS_ENABLED", true).start();
    let ([alice, bob], sql) = (["alice.test", "bob.test"].map(|handle| pds.sign_up(handle)), pds.sql());
    bob.put("key", note(0)).ok();
    sql.execute(AGE);
    pds.cli(&["events", "prune"]).ok();
    for account in [&alice, &bob] {
        (1..3).for_each(|n| drop(account.put("key", note(n)).ok()));
    }
    let writer = pds.sql();
    writer.execute("BEGIN; SELECT FROM repos ORDER BY id LIMIT 1 FOR NO KEY UPDATE");

    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    let scrape = || pds.admin().get("/metrics").send().text();
    eventually("a run", || scrape().contains(r#"runs_total{result="completed",worker="history_compaction"} 1"#));
    assert!(scrape().contains(r#"items_failed_total{worker="history_compaction"} 0"#));
    assert_eq!(sql.count("commits"), 6, "only Bob's first revision is neither young nor pinned");
}
