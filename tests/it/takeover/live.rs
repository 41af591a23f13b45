//! Copies of a reference PDS that is running, and all that can happen to it between two of them.

use std::{thread::sleep, time::Duration};

use super::{
    apply,
    reference::{Reference, attach, blob_subject, get_blob, grant, take_down},
};
use crate::{
    blobs::NOTE,
    harness::*,
    oauth::stage::{GENERIC, GET_SESSION, OauthApp},
};

fn rename(account: &Account, handle: &str) {
    account.procedure("com.atproto.identity.updateHandle", json!({ "handle": handle })).ok();
}

#[test]
#[ignore = "needs Node and the reference PDS"]
fn the_last_run_notices_everything_that_happened_since_a_live_one() {
    let (directory, mut pds) = (Pds::start(), Pds::builder().stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    let names = ["writer", "ann", "bea", "gone", "banned", "pardoned", "careful", "rewound", "quiet", "tidy"];
    let [writer, ann, bea, gone, banned, pardoned, careful, rewound, quiet, tidy] = names.map(|name| {
        let account = pds.sign_up(&format!("{name}.test"));
        account.put("first", json!({ "$type": NOTE, "text": name })).ok();
        account
    });
    let account = |of: &Account| json!({ "$type": "com.atproto.admin.defs#repoRef", "did": of.did });
    let upload = writer.upload("application/x-test", "deleted").ok()["blob"].clone();
    writer.put("file", json!({ "$type": NOTE, "file": upload })).ok();
    let waiting = writer.upload("application/x-test", "cited later").ok()["blob"].clone();
    let (hidden, shown) = (attach(&tidy, b"hidden later"), attach(&tidy, b"shown later"));
    let records = ["a", "b"].map(|rkey| tidy.put(rkey, json!({ "$type": NOTE })).ok());
    let records =
        records.map(|it| json!({ "$type": "com.atproto.repo.strongRef", "uri": it["uri"], "cid": it["cid"] }));
    for subject in [account(&pardoned), blob_subject(&tidy, &shown), records[0].clone()] {
        take_down(&pds, subject, true);
    }
    let app = OauthApp::loopback(&pds, GENERIC);
    let (revoked, signed_out) = (grant(&app, &careful), pds.sign_in(&ann.did, PASSWORD));
    let picture = attach(&rewound, b"in both versions");
    let earlier = rewound.query("com.atproto.sync.getRepo", &[("did", &rewound.did)]).bytes();
    rewound.create(post("undone by an import")).ok();
    let invite =
        pds.admin().procedure("com.atproto.server.createInviteCode", json!({ "useCount": 2 })).ok()["code"].clone();

    // An account counts as unchanged once its files have rested.
    sleep(Duration::from_millis(2100));
    let live = |reference: &Reference, pds: &Pds| {
        let output = run(reference.import(pds, &["--live"]), "");
        assert_eq!(output.succeeds(), "");
        output.stderr
    };
    assert!(live(&reference, &pds).contains("10 of 10 accounts, 5 blobs"));
    assert!(live(&reference, &pds).contains("0 blobs and 0 events; 10 accounts had not changed"));
    let elsewhere = pds.node().stopped();
    elsewhere.refuses_to_start("a takeover has not finished");

    for n in 0..30 {
        writer.create(post(&n.to_string())).ok();
    }
    writer.put("first", json!({ "$type": NOTE, "file": waiting })).ok();
    writer.delete(NOTE, "file").ok();
    for (account, handle) in [(&ann, "spare.test"), (&bea, "ann.test"), (&ann, "bea.test")] {
        rename(account, handle);
    }
    pds.post("/xrpc/com.atproto.server.deleteSession").bearer(&signed_out.refresh).ok();
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": gone.did })).ok();
    let heir = pds.sign_up("gone.test");
    for (subject, applied) in [
        (account(&banned), true),
        (account(&pardoned), false),
        (blob_subject(&tidy, &hidden), true),
        (blob_subject(&tidy, &shown), false),
        (records[0].clone(), false),
        (records[1].clone(), true),
    ] {
        take_down(&pds, subject, applied);
    }
    let preferences = json!({ "preferences": [{ "$type": "app.bsky.actor.defs#adultContentPref", "enabled": true }] });
    bea.procedure("app.bsky.actor.putPreferences", preferences.clone()).ok();
    app.post("/oauth/revoke", json!({ "token": revoked.access })).expect(200);
    let change = json!({ "did": careful.did, "password": "another password" });
    pds.admin().procedure("com.atproto.admin.updateAccountPassword", change).ok();
    pds.admin().procedure("com.atproto.admin.disableInviteCodes", json!({ "codes": [invite] })).ok();
    crate::repos::import::import(&rewound, earlier).bytes();
    let everyone = [&writer, &ann, &bea, &pardoned, &careful, &rewound, &quiet, &tidy, &heir];
    let heads = everyone.map(Account::head);

    // The operator finishes, goes back to the reference before Atoll has started, and finishes again.
    reference.stop();
    run(reference.import(&pds, &[]), "").succeeds();
    reference.resume();
    assert_eq!(everyone.map(Account::head), heads);
    let last = heir.create(post("the last word")).ok();
    quiet.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    live(&reference, &pds);
    reference.stop();
    let done = run(reference.import(&pds, &[]), "");
    apply(&mut pds, done.succeeds());
    pds.restart();

    assert_eq!(pds.cli(&["repos", "verify"]).ok()["verified"], 10);
    for (account, head) in everyone.iter().zip(heads).take(6) {
        assert_eq!(pds.query("com.atproto.sync.getLatestCommit", &[("did", &account.did)]).ok()["cid"], head);
    }
    assert_eq!((writer.export().records.len(), rewound.export().records.len()), (31, 2));
    assert_eq!(get_blob(&rewound, &picture).bytes(), b"in both versions");
    assert_eq!(get_blob(&writer, &text(&waiting["ref"]["$link"])).bytes(), b"cited later");
    assert_eq!(get_blob(&tidy, &shown).bytes(), b"shown later");
    for (owner, cid) in [(&writer, text(&upload["ref"]["$link"])), (&tidy, hidden)] {
        assert_eq!(get_blob(owner, &cid).send().status, 400);
    }
    assert_eq!(["a", "b"].map(|rkey| tidy.get_record(NOTE, rkey).send().status), [200, 400]);
    for (account, handle) in [(&ann, "bea.test"), (&bea, "ann.test"), (&heir, "gone.test")] {
        let session = account.query(GET_SESSION, &[]).ok();
        assert_eq!([&session["handle"], &session["email"]], [handle, &account.email]);
    }
    assert_eq!(bea.query("app.bsky.actor.getPreferences", &[]).ok(), preferences);
    pds.post("/xrpc/com.atproto.server.refreshSession").bearer(&signed_out.refresh).fails(400, "ExpiredToken");
    app.has_lost(&revoked);
    pds.sign_in_request(&careful.did, PASSWORD).fails(401, "AuthenticationRequired");
    pds.sign_in(&careful.did, "another password");
    let status = |of: &Account| pds.query("com.atproto.sync.getRepoStatus", &[("did", &of.did)]);
    assert_eq!([&status(&banned).ok()["status"], &status(&quiet).ok()["status"]], ["takendown", "deactivated"]);
    status(&gone).fails(400, "RepoNotFound");
    assert_eq!(pds.sql().count("invite_codes WHERE disabled"), 1);

    let (mut relay, mut commits) = (pds.subscribe_from(0), Vec::new());
    while commits.last().is_none_or(|commit: &Value| commit["rev"] != last["commit"]["rev"]) {
        commits.push(relay.next_of("#commit").body);
    }
    let count = |of: &Account| commits.iter().filter(|commit| commit["repo"] == of.did).count();
    assert_eq!([&writer, &pardoned, &banned, &gone].map(count), [35, 2, 0, 0]);
}

#[test]
#[ignore = "needs Node and the reference PDS"]
fn a_new_signing_key_is_noticed() {
    let (directory, mut pds) = (Pds::start(), Pds::builder().stopped());
    let mut reference = Reference::start(&pds, &directory, &[]);
    let alice = pds.sign_up("alice.test");
    alice.create(post("signed with the old key")).ok();
    sleep(Duration::from_millis(2100));
    run(reference.import(&pds, &["--live"]), "").succeeds();
    reference.stop();
    let store = reference.store(&alice.did);
    let key = protocol::crypto::SigningKey::from_secret(protocol::crypto::Curve::K256, &[7; 32]).unwrap();
    let root: String = store.query_row("SELECT cid FROM repo_root", [], |row| row.get(0)).unwrap();
    let block: Vec<u8> =
        store.query_row("SELECT content FROM repo_block WHERE cid = ?", [root], |row| row.get(0)).unwrap();
    let tree = mst::Tree::stored(protocol::commit::Commit::parse(&block).unwrap().root, 0);
    let signed = super::large::sign(&store, &alice.did, &tree, &key);
    std::fs::write(std::path::Path::new(store.path().unwrap()).with_file_name("key"), [7; 32]).unwrap();
    drop(store);

    let done = run(reference.import(&pds, &[]), "");
    apply(&mut pds, done.succeeds());
    pds.restart();
    assert_eq!(alice.head(), signed.to_string());
    alice.create(post("signed with the new key")).ok();
    let credentials = alice.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok();
    assert_eq!(credentials["verificationMethods"]["atproto"], key.public().to_string());
}
