//! Second factors, at `createSession` and on the sign-in page. Passkeys need a real browser: see `chromium`.

use atoll::base::runtime::unix_seconds;
use totp_rs::{Builder, Secret};

use super::{stage::*, surfer::Surfer};
use crate::harness::*;

pub fn totp(key: &str, seconds_ahead: u64) -> String {
    let generator = Builder::new().with_secret(Secret::try_from_base32(key).unwrap()).build().unwrap();
    generator.generate(unix_seconds() + seconds_ahead).to_string()
}

/// Returns the key, the code that confirmed it, and the recovery codes.
pub fn enrol(surfer: &mut Surfer) -> (String, String, Vec<String>) {
    let key = surfer.open("/account/security").submit("/account/totp/begin", &[]).secrets().concat();
    surfer.submit("/account/totp/confirm", &[("code", "12345")]).is_refused_at("code");
    let code = totp(&key, 0);
    let recovery = surfer.submit("/account/totp/confirm", &[("code", &code)]).secrets();
    (key, code, recovery)
}

fn with_code(pds: &Client, code: &str) -> Request {
    pds.sign_in_request("alice.test", PASSWORD).with("authFactorToken", code)
}

#[test]
fn with_an_authenticator_the_password_alone_opens_nothing_and_each_code_works_once() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let (key, used, recovery) = enrol(&mut surfer);
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
    with_code(&pds, "").fails(401, "AuthFactorTokenRequired");
    with_code(&pds, &used).fails(400, "InvalidToken");
    with_code(&pds, &totp(&key, 600)).fails(400, "InvalidToken");
    let next = totp(&key, 30);
    with_code(&pds, &next).with("password", "wrong").fails(401, "AuthenticationRequired");
    with_code(&pds, &format!("{} {}", &next[..3], &next[3..])).ok();
    with_code(&pds, &next).fails(400, "InvalidToken");

    let mut other = Surfer::new(&pds);
    let step = other.open("/account").sign_in(&alice).sees("authenticator app").page.clone();
    other.open("/account").is_at("/account/login").page = step;
    other.submit("/account/login/code", &[("code", "nonsense")]).is_refused_at("code");
    other.submit("/account/login/code", &[("code", &recovery[0].to_lowercase())]).is_at("/account");
    with_code(&pds, &recovery[0]).fails(400, "InvalidToken");

    let created = alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "bot" })).ok();
    pds.sign_in("alice.test", &text(&created["password"]));

    let renewed =
        surfer.open("/account/security").sees("9 left").submit("/account/recovery-codes", &[]).confirm().secrets();
    with_code(&pds, &recovery[1]).fails(400, "InvalidToken");
    with_code(&pds, &renewed[9]).ok();
    surfer.open("/account/security").submit("/account/totp/disable", &[]).confirm().does_not_see("Recovery codes");
    pds.sign_in("alice.test", PASSWORD);
}

#[test]
fn guesses_are_counted_per_account_across_nodes_until_the_operator_resets_it() {
    let pds = Pds::start();
    let ((alice, mut surfer), node) = (alice(&pds), pds.node().start());
    let (_, _, recovery) = enrol(&mut surfer);
    let guesses = [&pds, &node].repeat(4).into_iter().map(|server| with_code(server, "wrong"));
    let threads: Vec<_> = guesses.map(|guess| std::thread::spawn(move || guess.send().status)).collect();
    let mut statuses: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    statuses.sort();
    assert_eq!(statuses, [400, 400, 400, 400, 400, 429, 429, 429]);
    assert!(with_code(&pds, &recovery[0]).fails(429, "RateLimitExceeded").header("retry-after").is_some());
    pds.sql().execute("UPDATE second_factors SET locked_until = now()");
    with_code(&pds, &recovery[0]).ok();

    assert_eq!(pds.cli(&["accounts", "reset-factors", "alice.test"]).ok()["removed"]["totp"], true);
    node.sign_in("alice.test", PASSWORD);
    let entries = &pds.cli(&["moderation", "history", "--did", &alice.did]).ok()["entries"];
    assert_eq!(
        (pluck(entries, "operation"), pluck(entries, "actor")),
        (vec![json!("atoll.accounts.reset_factors")], vec![json!("operator")])
    );
}

#[test]
fn a_password_reset_keeps_the_factor_and_ends_a_sign_in_that_was_halfway() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let (_, _, recovery) = enrol(&mut surfer);
    let mut halfway = Surfer::new(&pds);
    let (action, fields) = halfway.open("/account").sign_in(&alice).form("/account/login/code");
    let stolen = fields.iter().find(|(name, _)| name == "pending").unwrap();
    let csrf = &surfer.open("/account/login").form("/account/login").1[0].1;
    surfer
        .send(pds.post(&action).form(&[("csrf", csrf), ("pending", &stolen.1), ("code", &recovery[0])]), &action)
        .sees("start again");

    let start = pds.log().len();
    surfer.open("/account/reset").submit("/account/reset", &[("email", &alice.email)]);
    surfer.submit("/account/reset/finish", &[("code", "AAAAA-AAAAA"), ("password", PASSWORD)]).is_refused_at("code");
    let code = mailed_since(&pds, start, &alice.email);
    surfer.submit("/account/reset/finish", &[("code", &code), ("password", PASSWORD)]).sees("password is changed");
    surfer.open("/account").is_at("/account/login");
    halfway.submit("/account/login/code", &[("code", &recovery[0])]).sees("start again");
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
}

#[test]
fn emailed_codes_are_switched_and_used_as_the_bluesky_app_does() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let call = |name: &str, input| alice.procedure(&format!("com.atproto.server.{name}"), input);
    let switch = |on: bool| call("updateEmail", json!({ "email": alice.email, "emailAuthFactor": on }));
    switch(true).fails(400, "InvalidRequest").mentions("Confirm your email");
    let token = pds.mailed_code(&alice.email, call("requestEmailConfirmation", Value::Null));
    call("confirmEmail", json!({ "email": alice.email, "token": token })).ok();
    switch(true).ok();
    assert_eq!(alice.query(GET_SESSION, &[]).ok()["emailAuthFactor"], true);

    let start = pds.log().len();
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
    let code = mailed_since(&pds, start, &alice.email);
    with_code(&pds, "AAAAA-AAAAA").fails(400, "InvalidToken").mentions("Token is invalid");
    with_code(&pds, &code.to_lowercase()).ok();
    with_code(&pds, &code).fails(400, "InvalidToken");

    let (start, mut surfer) = (pds.log().len(), Surfer::new(&pds));
    surfer.open("/account").sign_in(&alice).sees("your email address");
    surfer.submit("/account/login/code", &[("code", &mailed_since(&pds, start, &alice.email))]).is_at("/account");

    switch(false).fails(400, "TokenRequired");
    switch(false).with("token", pds.mailed_code(&alice.email, call("requestEmailUpdate", Value::Null))).ok();
    assert_eq!(pds.sign_in_request("alice.test", PASSWORD).ok()["emailAuthFactor"], false);
    surfer.open("/account/security").submit("/account/emailed-codes", &[]);
    let start = pds.log().len();
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
    mailed_since(&pds, start, &alice.email);

    let code = pds.mailed_code(&alice.email, call("requestEmailUpdate", Value::Null));
    surfer.open("/account?open=email").submit("/account/email", &[("email", "typo@example.com"), ("code", &code)]);
    surfer.sees("Emailed sign-in codes are off");
    assert_eq!(pds.sign_in_request("alice.test", PASSWORD).ok()["emailAuthFactor"], false);
    call("updateEmail", json!({ "email": "right@example.com" })).ok();
    let token = pds.mailed_code("right@example.com", call("requestEmailConfirmation", Value::Null));
    call("confirmEmail", json!({ "email": "right@example.com", "token": token })).ok();
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
}
