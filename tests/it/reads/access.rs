//! Who may read what.

use super::*;
use crate::harness::{PASSWORD, Pds, text};

fn sync_reads(client: &Client, did: &str, cid: &str) -> Vec<Request> {
    let plain = ["getRepo", "getCheckout", "getLatestCommit", "getHead"].map(|method| sync(client, method, did));
    plain.into_iter().chain([proof(client, did, "key"), get_blocks(client, did, [cid])]).collect()
}

fn set_takedown(pds: &Pds, subject: &Value, applied: bool) {
    let input = json!({ "subject": subject, "takedown": { "applied": applied } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", input).ok();
}

#[test]
fn an_inactive_repository_is_only_for_its_owner_and_the_operator() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let (did, cid) = (&alice.did, text(&alice.put("key", note("private")).ok()["cid"]));
    let hidden = |status: &str, error: &str| {
        for stranger in [&*pds, &*bob] {
            sync_reads(stranger, did, &cid).iter().for_each(|request| drop(request.fails(400, error)));
        }
        sync_reads(&pds.admin(), did, &cid).iter().for_each(|request| drop(request.bytes()));
        pds.query("com.atproto.repo.describeRepo", &[("repo", did)]).fails(400, error);
        get_record(&pds, did, "key").fails(400, "InvalidRequest");
        list_records(&pds, "alice.test").fails(400, "InvalidRequest");
        assert_eq!(sync(&pds, "getRepoStatus", did).ok(), json!({ "did": did, "active": false, "status": status }));
        let listed = &pds.query("com.atproto.sync.listRepos", &[]).ok()["repos"][0];
        assert_eq!((&listed["active"], &listed["status"]), (&json!(false), &json!(status)));
    };
    sync_reads(&pds, NOBODY, &cid).iter().for_each(|request| drop(request.fails(400, "RepoNotFound")));

    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    hidden("deactivated", "RepoDeactivated");
    sync_reads(&alice, did, &cid).iter().for_each(|request| drop(request.bytes()));

    set_takedown(&pds, &json!({ "$type": "com.atproto.admin.defs#repoRef", "did": did }), true);
    hidden("takendown", "RepoTakendown");
    let session = pds.sign_in_request(did, PASSWORD).with("allowTakendown", true).ok();
    let leaving = Account::from_session(&pds, &session);
    assert_eq!(car(sync(&leaving, "getRepo", did)).order.len(), 3);
}

#[test]
fn a_taken_down_record_is_hidden_but_stays_in_the_signed_data() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    alice.put("kept", note("kept")).ok();
    let written = alice.put("key", note("hidden")).ok();
    let subject = json!({ "$type": "com.atproto.repo.strongRef", "uri": written["uri"], "cid": written["cid"] });

    set_takedown(&pds, &subject, true);
    get_record(&pds, &alice.did, "key").fails(400, "RecordNotFound");
    assert_eq!(list_records(&pds, &alice.did).param("limit", 1).ok()["records"][0]["value"], note("kept"));
    assert_eq!(alice.export().texts(), ["kept", "hidden"]);
    assert!(car(proof(&pds, &alice.did, "key")).prove(&alice.key(), &format!("{NOTE}/key")).is_some());

    set_takedown(&pds, &subject, false);
    assert_eq!(get_record(&pds, &alice.did, "key").ok()["value"], note("hidden"));
}

#[test]
fn old_versions_are_only_for_the_owner_and_the_operator() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let versions = ["replaced", "deleted"].map(|words| (words, text(&alice.put("key", note(words)).ok()["cid"])));
    alice.delete(NOTE, "key").ok();

    for (words, cid) in &versions {
        for insider in [&*alice, &pds.admin()] {
            assert_eq!(get_record(insider, &alice.did, "key").param("cid", cid).ok()["value"], note(words));
            assert_eq!(car(get_blocks(insider, &alice.did, [cid])).order[0].to_string(), *cid);
            get_record(insider, &alice.did, "other").param("cid", cid).fails(400, "RecordNotFound");
        }
        for stranger in [&*pds, &*bob] {
            get_record(stranger, &alice.did, "key").param("cid", cid).fails(400, "RecordNotFound");
            get_blocks(stranger, &alice.did, [cid]).fails(400, "InvalidRequest");
        }
    }
}
