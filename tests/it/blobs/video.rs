//! Uploads that a service makes with its user's token, as the video service does.

use atoll::base::runtime::unix_seconds;

use super::{assert_hidden, fetch, note};
use crate::harness::{Account, Pds, Request, eventually, json, text};

const UPLOAD: &str = "com.atproto.repo.uploadBlob";
const MP4: &[u8] = b"\0\0\0\x18ftypisom\0\0\0\0isomavc1";

/// Asks for a token that lets a service upload to the account's own server.
fn grant(account: &Account, method: &str) -> Request {
    let audience = text(&account.query("com.atproto.server.describeServer", &[]).ok()["did"]);
    account.query("com.atproto.server.getServiceAuth", &[("aud", &audience), ("lxm", method)])
}

#[track_caller]
fn upload_with(pds: &Pds, grant: Request) -> Request {
    pds.post(&format!("/xrpc/{UPLOAD}")).body("*/*", MP4).bearer(&text(&grant.ok()["token"]))
}

#[test]
fn a_service_uploads_for_the_user_whose_token_it_holds_and_can_do_nothing_else() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let half_an_hour = || grant(&alice, UPLOAD).param("exp", format!("{}.623", unix_seconds() + 1800));
    let upload = upload_with(&pds, half_an_hour());
    let video = upload.ok()["blob"].take();
    assert_eq!(video["mimeType"], "video/mp4");
    assert_eq!(upload.ok()["blob"], video, "a retry may use the token again");
    assert_hidden(&pds, &alice, &video);
    bob.put("a", note(&[&video])).fails(400, "BlobNotFound");
    alice.put("a", note(&[&video])).ok();
    assert_eq!(fetch(&pds, &alice, &video).bytes(), MP4);

    alice.put("b", note(&[])).bearer(&text(&half_an_hour().ok()["token"])).fails(400, "InvalidToken");
    upload_with(&pds, grant(&alice, "com.example.other")).fails(401, "BadJwtLexiconMethod");
    let elsewhere = alice.query("com.atproto.server.getServiceAuth", &[("aud", "did:web:video.test"), ("lxm", UPLOAD)]);
    upload_with(&pds, elsewhere).fails(401, "BadJwtAudience");
    pds.post(&format!("/xrpc/{UPLOAD}")).body("*/*", MP4).fails(401, "AuthMissing");

    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": alice.did });
    let takedown = json!({ "subject": subject, "takedown": { "applied": true } });
    pds.admin().procedure("com.atproto.admin.updateSubjectStatus", takedown).ok();
    upload.fails(401, "AccountTakedown");
}

#[test]
fn a_token_stops_working_at_the_time_that_was_asked_for() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let mut token = String::new();
    // On a slow machine the second may be over before the server reads the request.
    eventually("a token for one second", || {
        let reply = grant(&alice, UPLOAD).param("exp", format!("{}.5", unix_seconds() + 1)).send();
        token = reply.json()["token"].as_str().unwrap_or_default().to_owned();
        !token.is_empty()
    });
    let upload = alice.upload("*/*", MP4).bearer(&token);
    eventually("the token to expire", || upload.send().status != 200);
    upload.fails(401, "JwtExpired");
}

#[test]
fn a_services_uploads_count_against_each_account_and_not_its_address() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_BLOB_UPLOAD_RATE_LIMIT", 2).start();
    for handle in ["alice.test", "bob.test"] {
        let upload = upload_with(&pds, grant(&pds.sign_up(handle), UPLOAD));
        assert_eq!([(); 3].map(|()| upload.send().status), [200, 200, 429], "{handle}");
    }
}
