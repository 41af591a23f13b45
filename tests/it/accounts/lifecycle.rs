use super::{WRONG_CODE, ask, call, refresh};
use crate::harness::{PASSWORD, Pds, Value, json, post, text};

#[test]
fn a_deactivated_account_comes_back_intact_and_says_so() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("kept")).ok();
    let mut firehose = pds.subscribe();

    call(&alice, "deactivateAccount", json!({ "deleteAfter": "soon" })).fails(400, "InvalidRequest");
    call(&alice, "deactivateAccount", json!({ "deleteAfter": "-009000-01-01T00:00:00Z" })).ok();
    assert_eq!(firehose.next_of("#account").body["status"], "deactivated");
    alice.create(post("refused")).fails(401, "AccountDeactivated");
    let session = pds.sign_in_request("alice.test", PASSWORD).ok();
    assert_eq!((&session["active"], &session["status"]), (&json!(false), &json!("deactivated")));

    call(&alice, "activateAccount", Value::Null).ok();
    assert_eq!(firehose.kinds(3), ["#account", "#identity", "#sync"]);
    assert_eq!(alice.export().texts(), ["kept"]);
    alice.create(post("back")).ok();
    firehose.next_commit().verify(&alice.key());

    let mut status = ask(&alice, "checkAccountStatus").ok();
    assert_eq!(status["repoCommit"].take(), alice.head());
    assert!(status["repoRev"].take().is_string() && status["repoBlocks"].take().as_i64() >= Some(4));
    let expected = json!({
        "activated": true, "validDid": true, "indexedRecords": 2, "privateStateValues": 0,
        "expectedBlobs": 0, "importedBlobs": 0, "repoCommit": null, "repoRev": null, "repoBlocks": null,
    });
    assert_eq!(status, expected);
}

#[test]
fn deletion_takes_the_main_password_and_a_code_and_leaves_only_its_announcement() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let blob = alice.upload("text/plain", "a blob").ok()["blob"].take();
    alice.put("first", json!({ "$type": "com.example.note", "blob": blob })).ok();
    alice.put("first", json!({ "$type": "com.example.note", "blob": blob, "edited": true })).ok();
    alice.procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();
    let app_password = text(&call(&alice, "createAppPassword", json!({ "name": "app" })).ok()["password"]);

    let code = pds.mailed_code(&alice.email, call(&alice, "requestAccountDelete", Value::Null));
    let delete = call(&pds, "deleteAccount", json!({ "did": alice.did, "password": PASSWORD, "token": code }));
    delete.clone().with("password", "wrong").fails(401, "AuthenticationRequired");
    delete.clone().with("password", app_password).fails(401, "AuthenticationRequired");
    delete.clone().with("token", WRONG_CODE).fails(400, "InvalidToken");
    delete.ok();

    let sql = pds.sql();
    for table in
        ["accounts", "sessions", "app_passwords", "preferences", "repos", "records", "nodes", "commits", "blobs"]
    {
        assert_eq!(sql.count(table), 0, "{table}");
    }
    assert_eq!(sql.count("events"), 1);
    assert_eq!(pds.subscribe_from(0).next_of("#account").body["status"], "deleted");
    ask(&alice, "getSession").fails(400, "ExpiredToken");
    refresh(&pds, &alice).fails(400, "ExpiredToken");
    assert_ne!(pds.sign_up("alice.test").did, alice.did);
}
