use super::{Follower, NOTE, assert_consistent, delete, fill, note, write};
use crate::{
    blobs::{assert_hidden, cid, content, fetch, publish, upload},
    harness::{Pds, json, pluck, text},
};

#[test]
fn a_rewind_brings_the_records_back_in_ordinary_commits_and_can_be_undone() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, 150);
    let good = alice.export();
    alice.apply_writes(Vec::from_iter((0..120).map(|n| delete(format!("k{n}"))))).ok();
    alice.apply_writes([write("update", "k130", note("defaced")), write("create", "spam", note("spam"))]).ok();
    // What is as it was needs no operation.
    alice.put("k0", note(0)).ok();
    let (bad, mut follower) = (alice.export(), Follower::new(&pds, &alice));

    let first = pds.cli(&["repos", "history", &alice.did, "--limit", "2"]).ok();
    assert_eq!(first["revisions"][0]["cid"], alice.head());
    assert_eq!(first["revisions"][1]["written"], json!([format!("{NOTE}/k130"), format!("{NOTE}/spam")]));
    let rest = pds.cli(&["repos", "history", &alice.did, "--cursor", &text(&first["cursor"])]).ok();
    assert_eq!(pluck(&rest["revisions"], "replaced"), [120, 0, 0]);
    assert_eq!(rest["revisions"][1]["rev"], good.commit.rev);
    assert!(rest.get("cursor").is_none());

    let rewind = |rev: &str, flags: &[&str]| pds.cli(&[&["repos", "rewind", &alice.did, "--rev", rev], flags].concat());
    rewind("2222222222222", &[]).fails("not a retained revision");
    assert_eq!(rewind(&good.commit.rev, &["--dry-run"]).ok()["created"], 119);
    assert_eq!(alice.export().commit, bad.commit);

    let done = rewind(&good.commit.rev, &[]).ok();
    assert_eq!(["created", "updated", "deleted", "commits"].map(|count| done[count].clone()), [119, 1, 1, 2]);
    assert_eq!(done["commit"]["cid"], alice.head());
    assert_eq!(follower.through(&alice.head()).len(), 2);
    assert_eq!(alice.export().commit.data, good.commit.data);
    assert_eq!(rewind(&good.commit.rev, &[]).ok()["commits"], 0);
    assert_eq!(pds.sql().count("audit_log WHERE operation = 'atoll.repos.rewind' AND did IS NOT NULL"), 4);

    // The server's cached head is stale by now.
    alice.put("later", note("later")).ok();
    rewind(&bad.commit.rev, &[]).ok();
    assert_eq!(alice.export().records, bad.records);
    assert_consistent(&pds);

    let head = alice.head();
    pds.sql().execute("DELETE FROM record_versions WHERE path LIKE '%/k5'");
    rewind(&good.commit.rev, &[]).fails("cannot be rebuilt");
    assert_eq!(alice.head(), head);
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    rewind(&bad.commit.rev, &[]).fails("eactivated");
}

#[test]
fn a_rewind_undoes_no_takedown() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let written = ["deleted", "updated"].map(|rkey| alice.put(rkey, note(rkey)).ok());
    alice.put("harmless", note("harmless")).ok();
    let before = alice.export().commit.rev;
    for record in &written {
        let subject = json!({ "$type": "com.atproto.repo.strongRef", "uri": record["uri"], "cid": record["cid"] });
        let input = json!({ "subject": subject, "takedown": { "applied": true } });
        pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok();
    }
    alice.apply_writes([delete("deleted"), delete("harmless"), write("update", "updated", note("anew"))]).ok();

    pds.cli(&["repos", "rewind", &alice.did, "--rev", &before]).ok();
    let listed = alice.query("com.atproto.repo.listRecords", &[("repo", &alice.did), ("collection", NOTE)]).ok();
    assert_eq!(pluck(&listed["records"], "value"), [note("harmless")]);
}

#[test]
fn a_rewind_reclaims_the_blobs_that_are_still_stored_and_names_those_that_are_gone() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (gone, waiting) = (publish(&alice, "gone", &content(1, 500)), publish(&alice, "waiting", &content(2, 600_000)));
    let good = alice.export().commit;
    alice.delete(NOTE, "gone").ok();
    assert_eq!(pds.cli(&["blobs", "collect"]).ok()["deleted"], 1);
    alice.delete(NOTE, "waiting").ok();
    assert_hidden(&pds, &alice, &waiting);

    let done = pds.cli(&["repos", "rewind", &alice.did, "--rev", &good.rev]).ok();
    assert_eq!(done["missingBlobs"], json!([cid(&gone)]));
    assert_eq!(alice.export().commit.data, good.data);
    pds.cli(&["blobs", "collect"]).ok();
    assert_eq!(fetch(&pds, &alice, &waiting).bytes(), content(2, 600_000));
    assert_eq!(pds.cli(&["repos", "verify"]).ok()["missingBlobs"], 1);

    upload(&alice, &content(1, 500));
    assert_eq!(fetch(&pds, &alice, &gone).bytes(), content(1, 500));
}
