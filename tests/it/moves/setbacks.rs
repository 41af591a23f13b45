//! Moves that are held up, stopped or left to expire. The old host is another Atoll.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;
use crate::{
    identity::stage::{Fault, new_key},
    takeover::reference::{attach, get_blob},
};

fn finish<'a>(surfer: &'a mut Surfer, old: &Pds, account: &Account, more: &[(&str, &str)]) -> &'a mut Surfer {
    let code = old.mailed_code(&account.email, account.post("/xrpc/com.atproto.identity.requestPlcOperationSignature"));
    surfer.open(&format!("{PROGRESS}?open=code")).submit("/account/move/finish", &[&[("code", &*code)], more].concat())
}

#[test]
fn a_move_outlasts_limits_expired_tokens_and_outages_and_loses_no_file_unasked() {
    let stage = Stage::start(&[]);
    let (old, sql) = (stage.plc.pds().start(), stage.pds.sql());
    let front = Front::of(&old);
    let alice = stage.resident(&old, &front, "alice");
    let [kept, lost] = [b"kept", b"lost"].map(|bytes| attach(&alice, bytes));

    front.meddle("getBlob", |_| Some(Reply::status(429).header("retry-after", 900)));
    let mut surfer = stage.begin(&alice, "");
    wait_for(&mut surfer, "too many requests").sees("goes on by itself").sees("0 of 2 copied");
    assert_eq!(sql.count("moves WHERE due_at > now() + interval '10 minutes'"), 1);

    // Meanwhile the token has expired. One file is at another service, and the other comes with the wrong bytes.
    let elsewhere = Mock::start(|_| Reply::bytes(200, "application/x-test", "kept"));
    let (location, wanted, has_expired) = (elsewhere.url.clone(), kept.clone(), AtomicBool::new(true));
    front.meddle("", move |request| match request.param("cid") {
        Some(cid) if cid == wanted => Some(Reply::status(302).header("location", &location)),
        Some(_) => Some(Reply::bytes(200, "application/x-test", "other bytes")),
        None => has_expired.swap(false, SeqCst).then(|| Reply::json(400, json!({ "error": "ExpiredToken" }))),
    });
    sql.execute("UPDATE moves SET due_at = now()");
    wait_for(&mut surfer, "Ready to move").sees("1 of your files could not be copied");
    assert_eq!(front.calls("refreshSession").len(), 1);
    assert_eq!(elsewhere.next_request().header("authorization"), None);
    assert_eq!(sql.count("blobs"), 1);

    finish(&mut surfer, &old, &alice, &[("leave-behind", "")]);
    wait_for(&mut surfer, "Some files have not arrived");
    assert_eq!(stage.host_of(&alice), front.mock.url);
    front.behave();
    surfer.submit("/account/move/retry", &[]);
    wait_for(&mut surfer, "Ready to move").sees("2 of 2 copied");

    // The old host slips in a key of its own.
    let behind = Client::new(&old.url);
    front.meddle("signPlcOperation", move |request| {
        let mut input = request.json();
        input["rotationKeys"].as_array_mut().unwrap().insert(0, json!(new_key().public()));
        Some(forward(&behind, &Received { body: input.to_string().into(), ..request.clone() }))
    });
    finish(&mut surfer, &old, &alice, &[]).sees("signed something else");

    front.meddle("deactivateAccount", |_| Some(Reply::status(403)));
    stage.plc.fail(Fault::BeforeAccepting);
    finish(&mut surfer, &old, &alice, &[("keep-keys", "")]);
    wait_for(&mut surfer, "goes on by itself").sees("Finishing your move").does_not_see("Stop the move");
    stage.plc.fail(Fault::None);
    wait_for(&mut surfer, "You have moved").sees("could not be deactivated");
    let moved = stage.pds.sign_in(&alice.did, NEW_PASSWORD);
    assert_eq!((moved.export().records.len(), get_blob(&moved, &lost).bytes()), (2, b"lost".to_vec()));
    assert_eq!(stage.plc.read(&alice.did, "/data")["rotationKeys"].as_array().unwrap().len(), 1);
    assert_session_ended(&front, &old, 1);

    // The end of the week takes the row, and not the account.
    sql.execute("UPDATE moves SET expires_at = now()");
    eventually("the row to go", || sql.count("moves") == 0);
    moved.create(post("from the new host")).ok();
}

#[test]
fn a_move_that_is_stopped_expires_or_does_not_fit_leaves_nothing_behind() {
    let limits = [("ATOLL_BLOB_MAX_ACCOUNT_COUNT", "2"), ("ATOLL_BLOB_MAX_BYTES", "2000")];
    let stage = Stage::start(&[&limits[..], &[("ATOLL_INVITE_CODE_REQUIRED", "true")]].concat());
    let (old, sql) = (stage.plc.pds().start(), stage.pds.sql());
    let front = Front::of(&old);
    let alice = stage.resident(&old, &front, "alice");
    attach(&alice, b"small");
    // It has one use, which each move must give back.
    let invite = &stage.invite();
    let mut sessions = 0;
    let mut assert_undone = || {
        sessions += 1;
        assert_session_ended(&front, &old, sessions);
        assert_eq!([sql.count("accounts"), sql.count("records"), sql.count("blobs"), sql.count("events")], [0; 4]);
        assert_eq!(stage.host_of(&alice), front.mock.url);
        alice.create(post("still at home")).ok();
    };

    front.meddle("getBlob", |_| Some(Reply::never()));
    let mut surfer = stage.begin(&alice, invite);
    wait_for(&mut surfer, "0 of 1 copied").submit("/account/move/stop", &[]).confirm().sees("The move is stopped");
    assert_undone();

    front.behave();
    wait_for(&mut stage.begin(&alice, invite), "Ready to move");
    sql.execute("UPDATE moves SET expires_at = now()");
    assert_undone();

    stage.name_account(&alice, invite).submit("/account/move/sign-in", &[("password", PASSWORD)]);
    sql.execute("UPDATE moves SET expires_at = now()");
    assert_undone();

    attach(&alice, &[7; 3000]);
    let fetched = front.calls("getBlob").len();
    wait_for(&mut stage.begin(&alice, invite), "The copy has stopped").sees("takes none over 2000");
    assert_eq!((sql.count("records"), front.calls("getBlob").len()), (0, fetched));
    sql.execute("UPDATE moves SET expires_at = now()");
    assert_undone();

    attach(&alice, b"one too many");
    stage.name_account(&alice, invite).submit("/account/move/sign-in", &[("password", PASSWORD)]).sees("has 3 files");
    assert_undone();
    eventually("the rows to go", || sql.count("moves") == 0);
}
