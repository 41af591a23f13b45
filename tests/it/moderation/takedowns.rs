use super::{get, history, post, repo_ref, status, take_down};
use crate::{
    blobs::{NOTE, assert_hidden, cid, fetch, note, publish},
    harness::{OTHER_CID, PASSWORD, Pds, Value, json},
};

#[test]
fn an_account_takedown_holds_at_once_on_another_node_and_is_announced() {
    let pds = Pds::start();
    let (node, alice) = (pds.node().start(), pds.sign_up("alice.test"));
    let (blob, mut firehose) = (publish(&alice, "a", b"picture"), pds.subscribe());
    fetch(&node, &alice, &blob).bytes();
    take_down(&pds.admin(), &repo_ref(&alice), true).ok();

    fetch(&node, &alice, &blob).fails(400, "RepoTakendown");
    assert_eq!(fetch(&node.admin(), &alice, &blob).bytes(), b"picture");
    assert_eq!(alice.at(&node).upload("text/plain", "more").send().status, 401);
    assert_eq!(firehose.next_of("#account").body["status"], "takendown");
    let standing = get(&pds.admin(), "getSubjectStatus", &[("did", &alice.did)]).ok();
    let takedown = json!({ "applied": true, "ref": "case-1" });
    assert_eq!(
        standing,
        json!({ "subject": repo_ref(&alice), "takedown": takedown, "deactivated": { "applied": false } })
    );

    let change = |takedown: Value, deactivated: Value| {
        let input = json!({ "subject": repo_ref(&alice), "takedown": takedown, "deactivated": deactivated });
        post(&pds.admin(), "updateSubjectStatus", input)
    };
    let [on, off] = [true, false].map(|applied| move || json!({ "applied": applied }));
    change(on(), off()).fails(400, "InvalidRequest");
    change(off(), on()).ok();
    change(Value::Null, Value::Null).ok();
    let announced = [(); 3].map(|()| firehose.next_of("#account").body["status"].take());
    assert_eq!(announced, ["takendown", "deactivated", "deactivated"], "never active in between");
    change(Value::Null, off()).ok();
    assert_eq!(status(&node, &alice), Value::Null);
    node.sign_in("alice.test", PASSWORD).put("b", note(&[&blob])).ok();
}

#[test]
fn a_taken_down_record_is_hidden_but_stays_in_the_signed_export() {
    let pds = Pds::start();
    let (alice, admin) = (pds.sign_up("alice.test"), pds.admin());
    let written = alice.put("a", note(&[])).ok();
    let subject = json!({ "$type": "com.atproto.repo.strongRef", "uri": written["uri"], "cid": written["cid"] });
    let export = || pds.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes();
    let before = export();
    assert_eq!(take_down(&admin, &subject, true).ok()["subject"], subject);
    alice.get_record(NOTE, "a").fails(400, "RecordNotFound");
    assert_eq!(export(), before);

    let edited = alice.put("a", json!({ "$type": NOTE, "edited": true })).ok();
    alice.get_record(NOTE, "a").fails(400, "RecordNotFound");
    let standing = get(&admin, "getSubjectStatus", &[("uri", written["uri"].as_str().unwrap())]).ok();
    assert_eq!((&standing["subject"]["cid"], &standing["takedown"]["ref"]), (&edited["cid"], &json!("case-1")));
    take_down(&admin, &subject, false).ok();
    alice.get_record(NOTE, "a").ok();
    assert_eq!(history(&pds, &alice, "operation"), ["atoll.records.takedown", "atoll.records.restore"]);
    let restored = json!({ "path": format!("{NOTE}/a"), "cid": edited["cid"], "before": "case-1", "after": null });
    assert_eq!(history(&pds, &alice, "details")[1], restored);
}

#[test]
fn a_blob_takedown_outlives_the_record_and_spares_other_accounts() {
    let pds = Pds::start();
    let (alice, bob, admin) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"), pds.admin());
    let (blob, _) = (publish(&alice, "a", b"picture"), publish(&bob, "a", b"picture"));
    let subject = json!({ "$type": "com.atproto.admin.defs#repoBlobRef", "did": alice.did, "cid": cid(&blob) });
    post(&admin, "updateSubjectStatus", json!({ "subject": subject, "takedown": { "applied": true } })).ok();
    assert_hidden(&pds, &alice, &blob);
    assert_eq!(fetch(&pds, &bob, &blob).bytes(), b"picture");

    [&alice, &bob].into_iter().for_each(|account| drop(account.delete(NOTE, "a").ok()));
    pds.sql().execute("UPDATE blobs SET staged_at = staged_at - interval '2 days'");
    assert_eq!(pds.cli(&["blobs", "expire"]).ok()["expired"], 0);
    assert_eq!(pds.cli(&["blobs", "collect"]).ok()["deleted"], 0);
    alice.upload("text/plain", "picture").fails(400, "InvalidRequest").mentions("taken down");
    alice.put("a", note(&[&blob])).fails(400, "BlobNotFound");
    assert_eq!(
        get(&admin, "getSubjectStatus", &[("did", &alice.did), ("blob", &cid(&blob))]).ok()["takedown"]["applied"],
        true
    );

    take_down(&admin, &subject, false).ok();
    assert_hidden(&pds, &alice, &blob);
    alice.put("a", note(&[&blob])).ok();
    assert_eq!(fetch(&pds, &alice, &blob).bytes(), b"picture");
}

#[test]
fn a_takedown_that_is_malformed_or_cannot_be_audited_changes_nothing() {
    let pds = Pds::start();
    let (alice, admin) = (pds.sign_up("alice.test"), pds.admin());
    let blob = publish(&alice, "a", b"picture");
    let record = |path: &str| json!({ "$type": "com.atproto.repo.strongRef", "uri": format!("at://{}{path}", alice.did), "cid": OTHER_CID });
    let blob_ref = |cid: &str| json!({ "$type": "com.atproto.admin.defs#repoBlobRef", "did": alice.did, "cid": cid });
    let stranger = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": "did:web:nobody.example.com" });
    for absent in [stranger, record("/com.example.note/b"), blob_ref(OTHER_CID)] {
        take_down(&admin, &absent, true).fails(400, "NotFound");
    }
    for malformed in
        [record(""), blob_ref("picture"), json!({ "$type": "com.example.thing" }), json!({ "did": alice.did })]
    {
        take_down(&admin, &malformed, true).fails(400, "InvalidRequest");
    }
    get(&admin, "getSubjectStatus", &[]).fails(400, "InvalidRequest");
    get(&admin, "getSubjectStatus", &[("blob", &cid(&blob))]).fails(400, "InvalidRequest");

    pds.sql().execute("ALTER TABLE audit_log ADD CHECK (false) NOT VALID");
    for subject in [repo_ref(&alice), record("/com.example.note/a"), blob_ref(&cid(&blob))] {
        take_down(&admin, &subject, true)
            .with("takedown", json!({ "applied": true, "ref": "\0" }))
            .fails(400, "InvalidRequest");
        take_down(&admin, &subject, true).fails(500, "InternalServerError");
    }
    alice.get_record(NOTE, "a").ok();
    assert_eq!(fetch(&pds, &alice, &blob).bytes(), b"picture");
}
