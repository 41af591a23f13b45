//! From the real reference PDS, in a real browser. The steps are in `tests/node/move.mjs`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::{
    oauth::chromium::journey_with,
    takeover::reference::{Reference, attach, get_blob},
};

fn content(number: usize) -> Vec<u8> {
    format!("file {number} ").repeat(if number == 0 { 200_000 } else { 100 }).into()
}

#[test]
#[ignore = "needs Node, Chromium and the reference PDS"]
fn a_large_account_moves_in_through_a_crash_and_keeps_its_domain_and_its_recovery_key() {
    let (mut stage, old) = (Stage::start(&[]), Pds::private().stopped());
    let reference = Reference::start(&old, &stage.pds, &[]);
    let front = Front::of(&old);
    let (alice, key) = sign_up_with_key(&old, "alice.test");
    stage.place(&alice, &key, &front.mock.url);
    let upload = |number| alice.upload("application/x-test", content(number)).ok()["blob"].clone();
    let blobs: Vec<_> = (0..300).map(upload).collect();
    let create = |number: usize| {
        let value = json!({ "$type": "com.example.note", "number": number, "file": blobs.get(number) });
        json!({ "$type": "com.atproto.repo.applyWrites#create", "collection": "com.example.note", "value": value })
    };
    for first in (0..5000).step_by(200) {
        alice.apply_writes(Vec::from_iter((first..first + 200).map(create))).ok();
    }
    let preferences = json!({ "preferences": [{ "$type": "app.bsky.actor.defs#adultContentPref", "enabled": true }] });
    alice.procedure("app.bsky.actor.putPreferences", preferences.clone()).bytes();

    // The old host falls silent halfway, so that the crash comes in the middle of a turn.
    let served = AtomicUsize::new(0);
    front.meddle("getBlob", move |_| (served.fetch_add(1, SeqCst) >= 150).then(Reply::never));
    let (client, mut late) = (Client::new(&stage.pds.url), String::new());
    let backstage = |wish: &str| {
        match wish {
            "host" => return front.name(),
            "restart" => {
                stage.pds.kill();
                front.behave();
                stage.pds.sql().execute("UPDATE moves SET due_at = due_at - interval '20 seconds'");
                stage.pds.restart();
            }
            "post" => late = attach(&alice, b"after the copy"),
            "code" => {
                let sql = "SELECT token FROM email_token WHERE purpose = 'plc_operation'";
                return reference.sqlite("account.sqlite").query_row(sql, [], |row| row.get(0)).unwrap();
            }
            _ => panic!("nothing here does {wish:?}"),
        }
        String::new()
    };
    journey_with("move", &client, "/", backstage);

    let moved = stage.pds.sign_in("alice.own-domain.net", NEW_PASSWORD);
    let theirs = Car::parse(&alice.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes());
    let ours = moved.export();
    assert_eq!(ours.records.len(), 5001);
    let old_key = Key::parse(&text(&stage.plc.read(&alice.did, "/log")[0]["verificationMethods"]["atproto"]));
    assert_eq!(ours.commit.data, theirs.commit(&old_key).data);
    for (number, blob) in blobs.iter().enumerate() {
        assert_eq!(get_blob(&moved, &text(&blob["ref"]["$link"])).bytes(), content(number));
    }
    assert_eq!(get_blob(&moved, &late).bytes(), b"after the copy");
    assert!(front.calls("getBlob").len() <= 305, "blobs that had arrived were fetched again");
    assert_eq!(moved.query("app.bsky.actor.getPreferences", &[]).ok(), preferences);
    stage.pds.cli(&["repos", "verify", &alice.did]).succeeds();

    assert_eq!(stage.host_of(&alice), stage.pds.url);
    let ours = moved.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok();
    assert_eq!(stage.plc.read(&alice.did, "/data")["rotationKeys"], json!([key.public(), ours["rotationKeys"][0]]));
    let described = stage.pds.query("com.atproto.repo.describeRepo", &[("repo", &alice.did)]).ok();
    assert_eq!((&described["handle"], &described["handleIsCorrect"]), (&json!("alice.own-domain.net"), &json!(true)));
    assert_eq!(old.query("com.atproto.sync.getRepoStatus", &[("did", &alice.did)]).ok()["status"], "deactivated");
    assert_session_ended(&front, &old, 1);
    assert_eq!(front.calls("createSession").len(), 2, "a form that was sent twice signed in twice");
}
