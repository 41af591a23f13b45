use super::{WRONG_CODE, app_session, ask, call, race, refresh};
use crate::harness::{PASSWORD, Pds, Value, json};

#[test]
fn a_confirmed_address_changes_only_with_a_code_that_was_sent_to_it() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let update = |email: &str| call(&alice, "updateEmail", json!({ "email": email }));
    let confirm = |email: &str, code: &str| call(&alice, "confirmEmail", json!({ "email": email, "token": code }));
    let confirmation = |email| pds.mailed_code(email, call(&alice, "requestEmailConfirmation", Value::Null));

    assert_eq!(call(&alice, "requestEmailUpdate", Value::Null).ok()["tokenRequired"], false);
    update(&bob.email.to_uppercase()).fails(400, "InvalidRequest").mentions("already in use");
    let for_old_address = confirmation("alice@example.com");
    update("second@example.com").ok();
    confirm("second@example.com", &for_old_address).fails(400, "InvalidToken");

    let (replaced, code) = (confirmation("second@example.com"), confirmation("second@example.com"));
    confirm("second@example.com", &replaced).fails(400, "InvalidToken");
    confirm("alice@example.com", &code).fails(400, "InvalidEmail");
    call(&bob, "confirmEmail", json!({ "email": bob.email, "token": code })).fails(400, "InvalidToken");
    confirm(" Second@example.com", &format!(" {} ", code.to_lowercase())).ok();
    confirm("second@example.com", &code).fails(400, "InvalidToken");
    assert_eq!(ask(&alice, "getSession").ok()["emailConfirmed"], true);

    update("third@example.com").fails(400, "TokenRequired");
    update("third@example.com").with("token", confirmation("second@example.com")).fails(400, "InvalidToken");
    let code = pds.mailed_code("second@example.com", call(&alice, "requestEmailUpdate", Value::Null));
    update(&bob.email).with("token", &code).fails(400, "InvalidRequest");
    update("third@example.com").with("token", &code).ok();
    let session = ask(&alice, "getSession").ok();
    assert_eq!((&session["email"], &session["emailConfirmed"]), (&json!("third@example.com"), &json!(false)));
}

#[test]
fn a_reset_code_works_once_and_in_time_and_ends_every_session() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let app = app_session(&alice, "app", false);
    let new_code =
        || pds.mailed_code(&alice.email, call(&pds, "requestPasswordReset", json!({ "email": "ALICE@example.com " })));
    let reset = |code: &str| call(&pds, "resetPassword", json!({ "token": code, "password": "a new password" }));

    let code = new_code();
    reset(WRONG_CODE).fails(400, "InvalidToken");
    pds.sql().execute("UPDATE email_codes SET expires_at = expires_at - interval '15 minutes'");
    reset(&code).fails(400, "ExpiredToken");

    let code = new_code();
    reset(&code).with("password", "").fails(400, "InvalidPassword");
    assert_eq!(race((0..3).map(|_| reset(&code))), [200, 400, 400]);
    for session in [&alice, &app] {
        ask(session, "getSession").fails(400, "ExpiredToken");
        refresh(&pds, session).fails(400, "ExpiredToken");
    }
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthenticationRequired");
    pds.sign_in("alice.test", "a new password");
}

#[test]
fn codes_are_rationed_alike_whether_or_not_the_address_is_known() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_MAIL_HOURLY_LIMIT", 1).start();
    let alice = pds.sign_up("alice.test");
    for email in ["nobody@example.com", "alice@example.com"] {
        assert!(call(&pds, "requestPasswordReset", json!({ "email": email })).bytes().is_empty());
        call(&pds, "requestPasswordReset", json!({ "email": email.to_uppercase() })).fails(429, "RateLimitExceeded");
    }
    pds.wait_for_log("mail to alice@example.com");
    assert!(!pds.log().contains("nobody@"));

    // A stranger's requests for a reset do not use up the owner's other codes.
    call(&alice, "requestEmailConfirmation", Value::Null).ok();
    call(&alice, "requestEmailConfirmation", Value::Null).fails(429, "RateLimitExceeded");
}
