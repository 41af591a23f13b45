//! Odd requests that real clients send, answered as the reference PDS answers them.

use atoll::base::runtime::unix_seconds;
use codec::{Cid, json::to_cbor};

use crate::{
    harness::*,
    identity::{
        journal::wait_until_settled,
        stage::{Fault, Plc, service_token},
    },
    repos::import::{archive, blocks, import},
};

const NOTE: &str = "com.example.note";

fn send(client: &Client, nsid: &str, body: impl Into<Vec<u8>>) -> Request {
    client.post(&format!("/xrpc/{nsid}")).body("application/json", body)
}

#[test]
fn every_json_body_is_read_as_javascript_reads_it() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let put = |record: &[u8]| {
        let start = format!(r#"{{"repo":"{}","collection":"{NOTE}","rkey":"key","record":"#, alice.did);
        send(&alice, "com.atproto.repo.putRecord", [start.as_bytes(), record, b"}"].concat()).ok()["cid"].take()
    };
    let plain = put(json!({ "text": "Harvest fair \u{fffd}...", "n": 1000 }).to_string().as_bytes());
    for record in [
        &br#"{"text":"Harvest fair \ud83c...","n":1e3}"#[..],
        br#"{"text":1.5,"n":1000.0,"text":"Harvest fair \udf0a..."}"#,
        b"{\"text\":\"Harvest fair \xf0\x9f...\",\"n\":1000}",
        br#"null,"rkey":"key","record":{"text":"Harvest fair \ud83c...","n":1000}"#,
    ] {
        assert_eq!(put(record), plain);
    }

    let sign_in = format!("\u{feff}{{\"identifier\":7,\"identifier\":\"alice.test\",\"password\":\"{PASSWORD}\"}}");
    assert_eq!(send(&pds, "com.atproto.server.createSession", sign_in).ok()["did"], alice.did);
    let named = send(&alice, "com.atproto.server.createAppPassword", r#"{"name":"phone \ud83d"}"#).ok();
    assert_eq!(named["name"], "phone \u{fffd}");
    send(&pds.admin(), "com.atproto.server.createInviteCode", r#"{"useCount":2.0}"#).ok();
    let preferences = r#"{"preferences":[{"$type":"x","$type":"app.bsky.actor.defs#a","word":"\ud83d"}]}"#;
    send(&alice, "app.bsky.actor.putPreferences", preferences).ok();
    assert_eq!(alice.query("app.bsky.actor.getPreferences", &[]).ok()["preferences"][0]["word"], "\u{fffd}");

    for malformed in [r#"{"name":"a",}"#, r#"["a"]"#, r#"{"name":"a","name":7}"#] {
        send(&alice, "com.atproto.server.createAppPassword", malformed).fails(400, "InvalidRequest");
    }
}

#[test]
fn odd_query_values_mean_what_they_do_at_the_reference() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for query in ["cursor=-1", "cursor=-0", "cursor=000"] {
        assert_eq!(pds.try_subscribe(query).unwrap().kinds(2), ["#identity", "#account"], "{query}");
    }
    for rkey in ["a", "b", "c"] {
        alice.put(rkey, json!({ "$type": NOTE })).ok();
    }
    let list =
        |rest: &str| pds.get(&format!("/xrpc/com.atproto.repo.listRecords?repo=alice.test&collection={NOTE}&{rest}"));
    for (rest, count) in [
        ("cursor", 3),
        ("limit&reverse&cursor=", 3),
        ("limit=002", 2),
        ("cursor=b%20%2F", 2),
        ("cursor=b%00", 2),
        ("cursor=.&reverse=true", 3),
    ] {
        assert_eq!(list(rest).ok()["records"].as_array().unwrap().len(), count, "{rest}");
    }
    for rest in ["limit=1.0", "limit=-1", "limit=1&limit=2", "reverse=1", "reverse=True"] {
        list(rest).fails(400, "InvalidRequest");
    }
    pds.query("com.atproto.sync.listBlobs", &[("did", &alice.did), ("cursor", "\0")]).ok();
    alice.get_record(NOTE, "a").param("cid", "bafkqaaa").fails(400, "RecordNotFound");
    alice.get_record(NOTE, "a").param("cid", "?").fails(400, "InvalidRequest");
}

#[test]
fn a_service_token_is_only_for_a_did_that_the_network_resolves() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let ask = |aud: &str| alice.query("com.atproto.server.getServiceAuth", &[("aud", aud), ("exp", "0")]);
    for aud in [&alice.did, "did:web:api.bsky.app#bsky_appview", "did:web:localhost%3A2583"] {
        ask(aud).ok();
    }
    for aud in ["did:foo:bar", "did:foo:bar#x", "did:plc:short", "did:web:a.test:path", "did:web:a.test%3A8443"] {
        ask(aud).fails(400, "InvalidRequest").mentions("aud must be");
    }
}

#[test]
fn a_second_account_for_a_did_already_exists_whatever_else_is_taken() {
    let plc = Plc::start();
    let pds = plc.pds().env("ATOLL_PDS_DID", "did:web:pds.test").start();
    let (did, key) = plc.stranger("alice.test");
    let arrive = |handle: &str, jti: &str| {
        let (lxm, exp) = ("com.atproto.server.createAccount", unix_seconds() + 60);
        let claims = json!({ "iss": did, "aud": "did:web:pds.test", "lxm": lxm, "exp": exp, "jti": jti });
        pds.sign_up_request(handle).with("did", &did).bearer(&service_token(&key, &claims))
    };
    arrive("alice.test", "1").ok();
    arrive("alice.test", "2").fails(400, "AlreadyExists");
    arrive("other-name.test", "3").fails(400, "AlreadyExists");
}

fn invite(pds: &Pds) -> String {
    text(&pds.admin().procedure("com.atproto.server.createInviteCode", json!({ "useCount": 1 })).ok()["code"])
}

#[test]
fn an_invite_that_is_not_required_is_checked_and_credited() {
    let pds = Pds::start();
    let (code, with_code) = (invite(&pds), |handle, code: &str| pds.sign_up_request(handle).with("inviteCode", code));
    with_code("alice.test", "made-up").fails(400, "InvalidInviteCode");
    let did = text(&with_code("alice.test", &code).ok()["did"]);
    let info = pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", &did)]).ok();
    assert_eq!((&info["invitedBy"]["code"], &info["invitedBy"]["uses"][0]["usedBy"]), (&json!(code), &json!(did)));
    with_code("bob.test", &code).fails(400, "InvalidInviteCode");
    with_code("bob.test", "").ok();
}

#[test]
fn a_repeated_sign_up_that_the_worker_has_finished_is_a_sign_in() {
    let plc = Plc::start();
    let pds = plc.pds().env("ATOLL_INVITE_CODE_REQUIRED", true).start();
    let code = invite(&pds);
    let sign_up = || pds.sign_up_request("alice.test").with("inviteCode", &code);
    plc.fail(Fault::BeforeAccepting);
    sign_up().fails(502, "UpstreamFailure");
    plc.fail(Fault::None);
    wait_until_settled(&pds);

    let alice = Account::from_session(&pds, &sign_up().ok());
    assert_eq!(alice.did, plc.submissions()[0]);
    alice.create(post("in")).ok();
    let app = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "app" })).ok();
    for (field, value) in
        [("password", "another password"), ("password", &text(&app["password"])), ("email", "b@example.com")]
    {
        sign_up().with(field, value).fails(400, "InvalidInviteCode");
    }

    let call = |name: &str, input| alice.procedure(&format!("com.atproto.server.{name}"), input);
    let token = pds.mailed_code(&alice.email, call("requestEmailConfirmation", Value::Null));
    call("confirmEmail", json!({ "email": alice.email, "token": token })).ok();
    call("updateEmail", json!({ "email": alice.email, "emailAuthFactor": true })).ok();
    sign_up().fails(401, "AuthFactorTokenRequired");

    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": alice.did });
    let takedown = json!({ "subject": subject, "takedown": { "applied": true } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", takedown).ok();
    sign_up().fails(401, "AccountTakedown");
}

#[test]
fn a_sign_up_is_no_way_round_the_budget_for_wrong_passwords() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_SIGN_IN_RATE_LIMIT", 2).start();
    pds.sign_up("alice.test");
    for guess in ["first guess", "second guess"] {
        pds.sign_up_request("alice.test").with("password", guess).fails(400, "InvalidRequest").mentions("taken");
    }
    pds.sign_up_request("alice.test").fails(429, "RateLimitExceeded");
    pds.sign_in_request("alice.test", PASSWORD).fails(429, "RateLimitExceeded");
}

#[test]
fn a_blob_that_follows_an_import_keeps_the_type_that_its_record_gives() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let opus = [&b"OggS"[..], &[0; 24], b"OpusHead"].concat();
    let cases: [(&[u8], _, _); 5] = [
        (b"WEBVTT\n", "text/vtt", "text/vtt"),
        (b"wOF2\0\x01\0\0 glyphs", "font/woff2", "font/woff2"),
        (&opus, "audio/ogg; codecs=opus", "audio/ogg; codecs=opus"),
        (b"no header", "text/plain;\r\nx: y", "application/octet-stream"),
        (b"no image", "image/png", "application/octet-stream"),
    ];
    let records = cases.iter().enumerate().map(|(n, (bytes, cited, _))| {
        let link = json!({ "$link": Cid::of_raw(bytes) });
        let blob = json!({ "$type": "blob", "ref": link, "mimeType": cited, "size": bytes.len() });
        (format!("{NOTE}/k{n}"), to_cbor(&json!({ "$type": NOTE, "file": blob }).to_string()).unwrap())
    });
    import(&alice, archive(&blocks(&records.collect()))).ok();
    for (bytes, _, kept) in cases {
        assert_eq!(alice.upload("*/*", bytes).ok()["blob"]["mimeType"], kept);
        let params = [("did", &*alice.did), ("cid", &Cid::of_raw(bytes).to_string())];
        assert_eq!(pds.query("com.atproto.sync.getBlob", &params).send().header("content-type"), Some(kept));
    }
}
