use super::{ask, call, race};
use crate::harness::{PASSWORD, Pds, json, text};

#[test]
fn a_new_account_is_published_announced_and_signed_in() {
    let pds = Pds::start();
    let mut firehose = pds.subscribe();
    let made = pds.sign_up_request(" Alice.Test ").with("email", " Alice@Example.com ").ok();

    assert_eq!((&made["handle"], &made["email"]), (&json!("alice.test"), &json!("alice@example.com")));
    assert_eq!(firehose.kinds(4), ["#identity", "#account", "#commit", "#sync"]);
    let document = pds.plc().get(&format!("/{}", text(&made["did"]))).ok();
    assert_eq!(document["alsoKnownAs"], json!(["at://alice.test"]));
    assert_eq!(document["service"][0]["serviceEndpoint"], pds.url);
    assert_eq!(ask(&pds.with_token(&text(&made["accessJwt"])), "getSession").ok()["did"], made["did"]);
}

#[test]
fn a_refused_sign_up_names_its_cause_and_stores_nothing() {
    let pds = Pds::builder().env("ATOLL_PASSWORD_MIN_LENGTH", 8).start();
    pds.sign_up("alice.test");
    let long = "x".repeat(257);
    for (field, value, error, words) in [
        ("handle", "no spaces.test", "InvalidRequest", "valid handle"),
        ("handle", "admin.test", "HandleNotAvailable", "Reserved"),
        ("handle", "bob.example.org", "UnsupportedDomain", "domain"),
        ("handle", "ALICE.test", "InvalidRequest", "Handle already taken"),
        ("email", "ALICE@example.com", "InvalidRequest", "Email already taken"),
        ("email", "bob", "InvalidRequest", "email address"),
        ("email", "bob@example.com\r\nBcc: eve@example.com", "InvalidRequest", "email address"),
        ("email", "b\0b@example.com", "InvalidRequest", "email address"),
        ("password", "short", "InvalidPassword", "too short"),
        ("password", &long, "InvalidRequest", "too long"),
        ("recoveryKey", "did:key:nonsense", "InvalidRequest", "recoveryKey"),
        ("plcOp", "anything", "InvalidRequest", "plcOp"),
    ] {
        pds.sign_up_request("bob.test").with(field, value).fails(400, error).mentions(words);
    }
    pds.sign_up_request("bob.test").with("did", "did:web:bob.example.org").fails(401, "AuthenticationRequired");
    assert_eq!(pds.sql().count("accounts"), 1);

    let rivals = (0..4).map(|n| pds.sign_up_request("bob.test").with("email", format!("bob{n}@example.com")));
    assert_eq!(race(rivals), [200, 400, 400, 400]);
}

#[test]
fn production_is_closed_until_the_operator_opens_it() {
    let directory = Pds::start();
    let mut pds = Pds::builder().production().env("ATOLL_PLC_DIRECTORY_URL", directory.plc_url()).start();
    let request = pds.sign_up_request("alice.pds.example.com");
    request.fails(400, "InvalidRequest").mentions("sign-ups");

    // Nor can anyone move in without an invite.
    let mover = directory.sign_up("mover.test");
    let token = ask(&mover, "getServiceAuth").param("aud", "did:web:pds.example.com");
    let token = text(&token.param("lxm", "com.atproto.server.createAccount").ok()["token"]);
    let arrival = pds.sign_up_request("mover.pds.example.com").with("did", &mover.did).bearer(&token);
    arrival.fails(400, "InvalidInviteCode");
    let invite = pds.cli(&["invites", "create"]).ok();
    assert_eq!(arrival.with("inviteCode", &invite["code"]).ok()["status"], "deactivated");

    pds.set("ATOLL_SIGNUP_ENABLED", true).set("ATOLL_CONTACT_EMAIL", "help@example.com");
    pds.set("ATOLL_PRIVACY_POLICY_URL", "https://example.com/privacy").restart();
    request.ok();
    let server = ask(&pds, "describeServer").ok();
    assert_eq!(server["availableUserDomains"], json!([".pds.example.com"]));
    assert_eq!(server["links"], json!({ "privacyPolicy": "https://example.com/privacy" }));
    assert_eq!(server["contact"], json!({ "email": "help@example.com" }));

    // Without a mail server, whoever waits for a code is told so.
    let alice = pds.sign_in("alice@example.com", PASSWORD);
    call(&alice, "requestEmailConfirmation", json!(null)).fails(503, "ServiceUnavailable").mentions("mail");
    for email in ["alice@example.com", "nobody@example.com"] {
        call(&pds, "requestPasswordReset", json!({ "email": email })).fails(503, "ServiceUnavailable");
    }
}

#[test]
fn an_arriving_account_gets_its_reserved_key_and_waits_for_its_did() {
    let old = Pds::start();
    let new = Pds::builder().env("ATOLL_PLC_DIRECTORY_URL", old.plc_url());
    let new = new.env("ATOLL_RESERVED_SIGNING_KEY_LIMIT", 2).start();
    let (alice, bob) = (old.sign_up("alice.test"), old.sign_up("bob.test"));

    let reserve = call(&new, "reserveSigningKey", json!({ "did": alice.did }));
    let reserved = reserve.ok()["signingKey"].clone();
    assert_ne!(call(&new, "reserveSigningKey", json!({})).ok()["signingKey"], reserved);
    assert_eq!(reserve.ok()["signingKey"], reserved);
    call(&new, "reserveSigningKey", json!({})).fails(503, "ServiceUnavailable");

    let later = jiff::Timestamp::now().as_second() + 1800;
    let audience = text(&ask(&new, "describeServer").ok()["did"]);
    let [alices, bobs] = [&alice, &bob].map(|account| {
        let request = ask(account, "getServiceAuth").param("aud", &audience).param("exp", later);
        text(&request.param("lxm", "com.atproto.server.createAccount").ok()["token"])
    });
    let arrival = new.sign_up_request("alice.test").with("did", &alice.did);
    arrival.clone().bearer(&bobs).fails(401, "AuthenticationRequired");
    let arrival = arrival.bearer(&alices);
    arrival.clone().with("email", "no address").fails(400, "InvalidRequest");
    let published = |did: &str| old.query("com.atproto.identity.resolveDid", &[("did", did)]).ok()["didDoc"].take();
    assert_eq!(arrival.ok()["didDoc"], published(&alice.did));
    let carol = old.sign_up_request("carol.test").with("recoveryKey", "").ok();
    assert_eq!(carol["didDoc"], published(&text(&carol["did"])));

    let arrived = new.sign_in(&alice.did, PASSWORD);
    let credentials = arrived.query("com.atproto.identity.getRecommendedDidCredentials", &[]).ok();
    assert_eq!(credentials["verificationMethods"]["atproto"], reserved);
    let status = ask(&arrived, "checkAccountStatus").ok();
    assert_eq!((&status["activated"], &status["validDid"]), (&json!(false), &json!(false)));
    call(&arrived, "activateAccount", json!(null)).fails(400, "InvalidRequest");
    assert_eq!(new.sql().count("events"), 0);

    new.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": alice.did })).ok();
    arrival.fails(401, "BadJwt").mentions("used already");
}
