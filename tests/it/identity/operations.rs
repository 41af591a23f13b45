//! The PLC operations that users and operators ask for, and the keys that sign them.

use atoll::base::runtime::unix_seconds;
use data_encoding::BASE64;
use protocol::plc::Operation;

use super::{
    announcements,
    stage::{Fault, Plc, new_key, service_token, sign_up_with_key},
    update_handle,
};
use crate::harness::{Account, Mock, Pds, Reply, Request, Value, eventually_some, json, post, text};

fn credentials(account: &Account) -> Value {
    account.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok()
}

fn submit(account: &Account, operation: impl serde::Serialize) -> Request {
    account.procedure("com.atproto.identity.submitPlcOperation", json!({"operation": operation}))
}

fn activate(account: &Account) -> Request {
    account.procedure("com.atproto.server.activateAccount", Value::Null)
}

/// Brings a DID from elsewhere; the account is not active yet.
fn arrive(pds: &Pds, did: &str, key: &protocol::crypto::SigningKey, handle: &str) -> Account {
    let audience = pds.query("com.atproto.server.describeServer", &[]).ok()["did"].clone();
    let claims =
        json!({"iss": did, "aud": audience, "lxm": "com.atproto.server.createAccount", "exp": unix_seconds() + 600});
    Account::from_session(pds, &pds.sign_up_request(handle).with("did", did).bearer(&service_token(key, &claims)).ok())
}

#[test]
fn a_code_is_spent_only_by_a_signature() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    alice.procedure("com.atproto.identity.requestPlcOperationSignature", Value::Null).bytes();
    let is_code = |word: &&str| word.len() == 11 && word.as_bytes()[5] == b'-' && **word == word.to_uppercase();
    let code = eventually_some("the mailed code", || pds.log().split_whitespace().find(is_code).map(str::to_owned));
    let sign = |changes: Value| alice.procedure("com.atproto.identity.signPlcOperation", changes).with("token", &code);

    sign(json!({})).with("token", "AAAAA-AAAAA").fails(400, "InvalidToken");
    for changes in [
        json!({"rotationKeys": []}),
        json!({"rotationKeys": ["did:key:nonsense"]}),
        json!({"services": {"atproto_pds": "https://new.test"}}),
        json!({"alsoKnownAs": ["x".repeat(8000)]}),
    ] {
        sign(changes).fails(400, "InvalidRequest");
    }
    let service = |kind: usize, endpoint: usize| json!({"type": "t".repeat(kind), "endpoint": "e".repeat(endpoint)});
    let many = |count: usize, value: Value| Value::from_iter((0..count).map(|n| (n.to_string(), value.clone())));
    let key = json!(new_key().public());
    for (field, value, words) in [
        ("services", many(8, service(1, 500)), "4000 bytes"),
        ("services", many(11, service(1, 1)), "10 entries"),
        ("services", many(1, service(257, 1)), "256 characters"),
        ("services", many(1, service(1, 513)), "512 characters"),
        ("services", json!({"i".repeat(33): service(1, 1)}), "32 characters"),
        ("alsoKnownAs", (0..11).map(|n| format!("at://n{n}.test")).collect(), "10 entries"),
        ("alsoKnownAs", json!(["🌊".repeat(130)]), "258 characters"),
        ("alsoKnownAs", json!(["at://alice.test", "at://alice.test"]), "twice"),
        ("verificationMethods", many(11, key.clone()), "10 entries"),
        ("verificationMethods", json!({"i".repeat(33): key}), "32 characters"),
        ("verificationMethods", many(1, json!(format!("did:key:{}", "z".repeat(249)))), "256 characters"),
        ("verificationMethods", many(1, json!("did:key:z0")), "not a did:key"),
    ] {
        sign(json!({field: value})).fails(400, "InvalidRequest").mentions(words);
    }
    plc.fail(Fault::Down);
    sign(json!({})).fails(502, "UpstreamFailure");
    plc.fail(Fault::None);

    let operation = sign(json!({"alsoKnownAs": ["at://alice.test", "nul:\0"]})).ok()["operation"].clone();
    sign(json!({})).fails(400, "InvalidToken");
    assert_eq!(plc.submissions().len(), 1);
    // A tool that did not see the reply submits again.
    for _ in 0..2 {
        submit(&alice, &operation).bytes();
    }
    assert_eq!(plc.read(&alice.did, "/log/last"), operation);
}

#[test]
fn an_operation_at_the_limits_is_taken_and_a_tombstone_deactivates_the_did() {
    let plc = Plc::start();
    let pds = plc.pds().env("ATOLL_DID_CACHE_TTL_SECONDS", 0).start();
    let (alice, recovery) = sign_up_with_key(&pds, "alice.test");
    plc.update(&alice.did, &recovery, |data| {
        data.also_known_as.extend(["at://alicia.test".to_owned(), "é".repeat(258)]);
        let service = protocol::document::Service { kind: "t".repeat(256), endpoint: "e".repeat(512) };
        data.services.insert("i".repeat(32), service);
        data.verification_methods.extend((1..10).map(|n| (n.to_string(), format!("did:key:z6Mk{n}"))));
    });
    update_handle(&alice, "alicia.test").bytes();
    let last = plc.read(&alice.did, "/log/last");
    assert_eq!(last["alsoKnownAs"], json!(["at://alicia.test", "é".repeat(258)]));

    let mut tombstone = json!({"type": "plc_tombstone", "prev": Operation::try_from(last).unwrap().cid});
    let signature = recovery.sign(&serde_ipld_dagcbor::to_vec(&tombstone).unwrap());
    tombstone["sig"] = json!(data_encoding::BASE64URL_NOPAD.encode(&signature));
    plc.submit(&alice.did, &tombstone);
    let resolve = || pds.query("com.atproto.identity.resolveDid", &[("did", &alice.did)]);
    resolve().fails(400, "DidDeactivated");
    update_handle(&alice, "alice.test").fails(400, "DidDeactivated");
    for (status, message, error) in [
        (404, "DID not available", "DidDeactivated"),
        (410, "DID not available", "DidDeactivated"),
        (404, "DID not registered", "DidNotFound"),
    ] {
        let body = json!({"message": format!("{message}: {}", alice.did)});
        plc.mock.answer(move |_| Reply::json(status, body.clone()));
        resolve().fails(400, error);
    }
}

#[test]
fn a_submitted_operation_must_be_well_formed_and_well_signed() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (alice, recovery) = sign_up_with_key(&pds, "alice.test");
    let mut firehose = pds.subscribe();
    let valid = json!(plc.sign(&alice.did, &recovery, |_| {}));
    let tombstone = json!({"type": "plc_tombstone", "prev": valid["prev"], "sig": valid["sig"]});
    for malformed in [Value::Null, json!([]), json!("text"), json!({"type": "plc_operation", "sig": 1}), tombstone] {
        submit(&alice, malformed).fails(400, "InvalidRequest");
    }
    submit(&alice, plc.sign(&alice.did, &new_key(), |_| {})).fails(400, "InvalidRequest").mentions("signature");
    assert!(announcements(&mut firehose, &alice).is_empty());

    submit(&alice, valid).bytes();
    let events = announcements(&mut firehose, &alice);
    assert!(events.len() == 1 && events[0].get("handle").is_none(), "{events:?}");
}

#[test]
fn activation_needs_our_endpoint_signing_key_and_rotation_key() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (did, key) = plc.stranger("alice.test");
    let alice = arrive(&pds, &did, &key, "alice.test");
    let wanted: protocol::plc::operation::Data = serde_json::from_value(credentials(&alice)).unwrap();
    activate(&alice).fails(400, "InvalidRequest").mentions("rotation key");
    plc.update(&did, &key, |data| data.rotation_keys.extend(wanted.rotation_keys));
    activate(&alice).fails(400, "InvalidRequest").mentions("atproto_pds");
    plc.update(&did, &key, |data| data.services = wanted.services);
    activate(&alice).fails(400, "InvalidRequest").mentions("signing key");
    plc.update(&did, &key, |data| data.verification_methods = wanted.verification_methods);
    activate(&alice).bytes();
}

#[test]
fn a_did_web_account_edits_its_own_document() {
    let pds = Pds::start();
    let (site, key) = (Mock::start(|_| Reply::status(404)), new_key());
    let did = format!("did:web:localhost%3A{}", site.port);
    let publish = |data: &protocol::plc::operation::Data| {
        let document = data.to_document(&did.parse().unwrap());
        site.answer(move |_| Reply::json(200, document.clone()));
    };
    publish(&super::stage::data(&key, "alice.test"));
    let alice = arrive(&pds, &did, &key, "alice.test");
    activate(&alice).fails(400, "InvalidRequest");
    let mut data = serde_json::from_value(credentials(&alice)).unwrap();
    publish(&data);
    activate(&alice).bytes();

    update_handle(&alice, "alicia.test").fails(400, "InvalidRequest").mentions("DID document");
    data.set_handle("alicia.test");
    publish(&data);
    update_handle(&alice, "alicia.test").bytes();
    assert_eq!(super::handle_of(&alice), "alicia.test");
    submit(&alice, Operation::sign(&data, None, &key).unwrap()).fails(400, "InvalidRequest").mentions("did:plc");
}

#[test]
fn the_operators_keys_take_over_without_stranding_older_dids() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    let generated = credentials(&alice)["rotationKeys"].clone();
    assert_eq!(plc.read(&alice.did, "/data")["rotationKeys"], generated);

    let (rotation, recovery) = (new_key(), new_key().public());
    pds.set("ATOLL_PLC_RECOVERY_KEY", "did:key:wrong").stop();
    pds.refuses_to_start("ATOLL_PLC_RECOVERY_KEY");
    pds.set("ATOLL_PLC_ROTATION_KEY", BASE64.encode(&*rotation.secret()))
        .set("ATOLL_PLC_RECOVERY_KEY", recovery)
        .restart();
    let (bob, own) = sign_up_with_key(&pds, "bob.test");
    assert_eq!(plc.read(&bob.did, "/data")["rotationKeys"], json!([own.public(), recovery, rotation.public()]));
    assert_eq!(credentials(&alice)["rotationKeys"], json!([recovery, rotation.public()]));
    update_handle(&alice, "alicia.test").bytes();
    update_handle(&bob, "robert.test").bytes();
}

#[test]
fn an_operator_switches_an_account_to_a_reserved_signing_key() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("before")).ok();
    let reserved = text(&pds.procedure("com.atproto.server.reserveSigningKey", json!({})).ok()["signingKey"]);
    let mut firehose = pds.subscribe();
    let input = json!({"did": alice.did, "signingKey": reserved});
    pds.admin().procedure("com.atproto.admin.updateAccountSigningKey", input).bytes();

    assert_eq!(pds.plc().get(&format!("/{}/data", alice.did)).ok()["verificationMethods"]["atproto"], reserved);
    assert_eq!(firehose.next_frame().kind, "#identity");
    firehose.next_of("#sync").blocks().commit(&alice.key());
    alice.create(post("after")).ok();
    firehose.next_commit().verify(&alice.key());
    assert_eq!(pds.sql().count("audit_log WHERE operation = 'atoll.accounts.signing_key'"), 1);
}

#[test]
fn an_active_account_is_not_given_a_key_that_the_server_cannot_sign_with() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    let published = || plc.read(&alice.did, "/data")["verificationMethods"]["atproto"].take();
    let update = |key: &Value| {
        pds.admin().procedure("com.atproto.admin.updateAccountSigningKey", json!({"did": alice.did, "signingKey": key}))
    };
    let (own, foreign) = (published(), json!(new_key().public()));
    update(&foreign).fails(400, "InvalidRequest").mentions("reserveSigningKey");

    // A refused operation takes its reserved key with it.
    let reserved = pds.procedure("com.atproto.server.reserveSigningKey", json!({})).ok()["signingKey"].take();
    plc.fail(Fault::Refusing);
    update(&reserved).fails(400, "InvalidRequest").mentions("PLC directory");
    plc.fail(Fault::None);
    update(&reserved).fails(400, "InvalidRequest").mentions("reserveSigningKey");
    update(&own).bytes();
    assert_eq!(published(), own);

    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    update(&foreign).bytes();
    assert_eq!(published(), foreign);
}
