//! A move must be no way to guess or phish a password.

use super::*;

const SIGN_IN: &str = "/account/move/sign-in";

#[test]
fn a_password_goes_only_to_the_named_host_after_the_checks_and_is_not_kept() {
    let limits = [("ATOLL_RATE_LIMIT_BYPASS_CIDRS", ""), ("ATOLL_SIGN_IN_RATE_LIMIT", "3")];
    let mut stage = Stage::start(&[&limits[..], &[("ATOLL_SIGNUP_ENABLED", "false")]].concat());
    let (old, sql) = (stage.plc.pds().start(), stage.pds.sql());
    let front = Front::of(&old);
    let [alice, bob] = ["alice", "bob"].map(|name| stage.resident(&old, &front, name));
    let invite = &stage.invite();

    // Without an invite nobody is looked up, and without a ticket of this browser's no password is sent.
    for wrong in ["", "no-such-invite"] {
        stage.name_account(&alice, wrong).is_refused_at("invite");
    }
    assert_eq!(stage.dns.asked(), [""; 0]);
    let mut surfer = stage.name_account(&alice, invite);
    surfer.sees(&format!("is kept at <strong>{}</strong>", front.name()));
    let (_, fields) = surfer.form(SIGN_IN);
    let (_, ticket) = fields.iter().find(|(name, _)| name == "ticket").unwrap();
    let mut other = stage.name_account(&bob, invite);
    other.submit(SIGN_IN, &[("ticket", ticket), ("password", PASSWORD)]).sees("Please start again");
    sql.execute("UPDATE invite_codes SET disabled = true");
    surfer.submit(SIGN_IN, &[("password", PASSWORD)]).sees("invite code not available");
    sql.execute("UPDATE invite_codes SET disabled = false");
    stage.dns.set_handle("lookalike.own-domain.net", &alice.did);
    other.submit("/account/move", &[("handle", "lookalike.own-domain.net"), ("invite", invite)]);
    other.sees("does not claim it");
    assert!(front.mock.requests().is_empty());

    // A redirect is not followed, and the host's own words are not shown.
    let elsewhere = Mock::start(|_| Reply::status(200));
    let location = elsewhere.url.clone();
    front.meddle("createSession", move |_| Some(Reply::status(307).header("location", &location)));
    surfer.submit(SIGN_IN, &[("password", PASSWORD)]).sees("redirects elsewhere");
    assert!(elsewhere.requests().is_empty());
    front.meddle("createSession", |_| Some(Reply::json(500, json!({ "message": "Send your password to us" }))));
    surfer.submit(SIGN_IN, &[("password", PASSWORD)]).sees("not answering").does_not_see("to us");

    // Neither another account's session nor an app password will do, and each is ended.
    let session = old.sign_in_request(&bob.did, PASSWORD).ok();
    front.meddle("createSession", move |_| Some(Reply::json(200, session.clone())));
    surfer.submit(SIGN_IN, &[("password", PASSWORD)]).sees("another account");
    assert_session_ended(&front, &old, 1);
    front.behave();
    let made = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "phone" })).ok();
    surfer.submit(SIGN_IN, &[("password", &text(&made["password"]))]).sees("That is an app password");
    assert_session_ended(&front, &old, 2);

    front.meddle("createSession", |request| match request.json()["authFactorToken"].as_str() {
        None => Some(Reply::json(401, json!({ "error": "AuthFactorTokenRequired" }))),
        Some("right") => None,
        Some(_) => Some(Reply::json(400, json!({ "error": "InvalidToken" }))),
    });
    surfer.submit(SIGN_IN, &[("password", PASSWORD)]).sees("second factor").does_not_see(PASSWORD);
    surfer.submit(SIGN_IN, &[("password", PASSWORD), ("code", "wrong")]).is_refused_at("code");
    surfer.submit(SIGN_IN, &[("password", PASSWORD), ("code", "right")]).is_at("/account/move/details");
    let token =
        front.calls("checkAccountStatus").pop().unwrap().header("authorization").unwrap().replace("Bearer ", "");
    for secret in [PASSWORD, &token] {
        let kept = "SELECT count(*) FROM moves m WHERE strpos(m::text || encode(tokens, 'escape'), $1) > 0";
        assert_eq!(sql.value::<i64>(kept, &[&secret]), 0);
        assert!(!stage.pds.log().contains(secret));
    }

    // The old host cannot bring in a DID whose key it does not hold.
    let here = text(&stage.pds.query("com.atproto.server.describeServer", &[]).ok()["did"]);
    let bobs = bob
        .query("com.atproto.server.getServiceAuth", &[("aud", &here), ("lxm", "com.atproto.server.createAccount")])
        .ok();
    front.meddle("getServiceAuth", move |_| Some(Reply::json(200, bobs.clone())));
    surfer.submit("/account/move/details", &[("password", NEW_PASSWORD)]).sees("could not prove");
    assert_eq!(sql.count("accounts"), 0);

    // A new ticket does not renew the budget, and a guess beyond it is not sent.
    let before = front.calls("createSession").len();
    for said in ["did not accept", "did not accept", "did not accept", "wrong passwords"] {
        stage.name_account(&bob, invite).submit(SIGN_IN, &[("password", "a guess")]).sees(said);
    }
    assert_eq!(front.calls("createSession").len(), before + 3);

    // Outside development, a host on plain HTTP or on this machine is refused before a password is asked for.
    stage.pds.set("ATOLL_OUTBOUND_LOOPBACK", false).restart();
    stage.name_account(&alice, invite).is_refused_at("handle").sees("cannot be used");
}

#[test]
fn the_rules_of_sign_up_come_before_any_look_up() {
    let mut stage = Stage::start(&[]);
    let old = stage.plc.pds().start();
    let front = Front::of(&old);
    let alice = stage.resident(&old, &front, "alice");
    stage.pds.cli(&["signup", "block", "--network", "127.0.0.0/8"]).ok();
    stage.name_account(&alice, "").does_not_see("is kept at");
    stage.pds.cli(&["signup", "unblock", "--network", "127.0.0.0/8"]).ok();
    stage.pds.cli(&["signup", "mode", "closed"]).ok();
    stage.name_account(&alice, "").sees("does not take new sign-ups");
    stage.pds.cli(&["signup", "mode", "open"]).ok();
    stage.pds.set("ATOLL_SIGNUP_CHECK", "work").restart();
    stage.name_account(&alice, "").sees("Verification is required");
    assert_eq!(stage.dns.asked(), [""; 0]);
    assert!(front.mock.requests().is_empty());
}

#[test]
fn stopping_a_move_does_not_erase_an_account_that_has_been_in_use() {
    let stage = Stage::start(&[]);
    let old = stage.plc.pds().start();
    let front = Front::of(&old);
    let alice = stage.resident(&old, &front, "alice");
    let mut surfer = stage.begin(&alice, "");
    wait_for(&mut surfer, "Ready to move");
    for applied in [false, true] {
        let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": alice.did });
        let change = json!({ "subject": subject, "deactivated": { "applied": applied } });
        stage.pds.admin().procedure("com.atproto.admin.updateSubjectStatus", change).ok();
    }
    stage.pds.sql().execute("UPDATE moves SET expires_at = now()");
    assert_session_ended(&front, &old, 1);
    assert_eq!(stage.pds.sql().count("accounts"), 1);
}
