//! Budgets against guessing count failures, and hold against guesses that are sent together.

use super::{at_once, by_default, from};
use crate::harness::*;
use crate::oauth::{stage::mailed_since, surfer::Surfer};

fn call(client: &Client, name: &str, input: Value) -> Request {
    client.procedure(&format!("com.atproto.server.{name}"), input)
}

#[test]
fn right_passwords_cost_nothing_even_when_they_come_together() {
    let limits = ["SIGN_IN_RATE", "SIGN_IN_DAILY", "ADMIN_RATE"];
    let builder = limits.iter().fold(by_default(), |builder, name| builder.env(&format!("ATOLL_{name}_LIMIT"), 1));
    let pds = builder.env("ATOLL_RATE_LIMIT_BACKEND", "postgres").start();
    let alice = pds.sign_up("alice.test");
    assert_eq!(at_once((0..8).map(|_| pds.sign_in_request("alice.test", PASSWORD))), [200; 8]);
    let info = |_| pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", &alice.did)]);
    assert_eq!(at_once((0..16).map(info)), [200; 16]);
}

#[test]
fn guesses_that_come_together_to_two_nodes_stop_at_the_limit() {
    let builder = by_default().env("ATOLL_SIGN_IN_RATE_LIMIT", 3).env("ATOLL_LOGIN_RATE_LIMIT", 5);
    let pds = builder.env("ATOLL_ADMIN_RATE_LIMIT", 4).env("ATOLL_RATE_LIMIT_BACKEND", "postgres").start();
    let (alice, node) = (pds.sign_up("alice.test"), pds.node().start());
    let checked = |address: &str, guess: &dyn Fn(Client, usize) -> Request| {
        let statuses = at_once((0..20).map(|n| guess(from([&pds, &node][n % 2], address), n)));
        assert!(statuses.iter().all(|status| [401, 429].contains(status)), "{statuses:?}");
        statuses.iter().filter(|&&status| status == 401).count()
    };
    assert_eq!(checked("192.0.2.1", &|client, n| client.sign_in_request("alice.test", &format!("guess {n}"))), 3);
    from(&pds, "192.0.2.1").sign_in_request("alice.test", PASSWORD).fails(429, "RateLimitExceeded").mentions("sign_in");
    let sprayed = checked("192.0.2.2", &|client, n| client.sign_in_request(&format!("n{n}.test"), "guess"));
    assert!((1..=5).contains(&sprayed), "{sprayed} guesses were checked");
    let as_operator = |client: Client, n: usize| {
        let client = client.with_basic("admin", &format!("guess {n}"));
        client.query("com.atproto.admin.getAccountInfo", &[("did", &alice.did)])
    };
    assert_eq!(checked("192.0.2.3", &as_operator), 4);
}

#[test]
fn an_address_pays_for_failed_sign_ins_and_new_accounts_by_api_and_by_form() {
    let pds = by_default().env("ATOLL_LOGIN_RATE_LIMIT", 2).env("ATOLL_ACCOUNT_LOGIN_RATE_LIMIT", 1).start();
    let alice = pds.sign_up("alice.test");
    let attempts = [PASSWORD, PASSWORD, PASSWORD, "wrong", PASSWORD];
    assert_eq!(attempts.map(|typed| pds.sign_in_request("alice.test", typed).send().status), [200, 200, 200, 401, 429]);
    let by_form = |typed| {
        let fields = [("username", alice.handle.as_str()), ("password", typed)];
        Surfer::new(&pds).open("/account/login").submit("/account/login", &fields).page.status
    };
    assert_eq!(attempts.map(by_form), [200, 200, 200, 400, 429]);
}

#[test]
fn sign_ups_reset_requests_and_reserved_keys_have_budgets_that_success_does_not_refund() {
    let limits = ["SIGN_UP_RATE", "RESET_REQUEST_HOURLY", "KEY_RESERVATION_DAILY"];
    let pds = limits.iter().fold(by_default(), |builder, name| builder.env(&format!("ATOLL_{name}_LIMIT"), 1)).start();
    let reset = |email| call(&pds, "requestPasswordReset", json!({ "email": email }));
    let reserve = || call(&pds, "reserveSigningKey", json!({}));
    for (first, second, budget) in [
        (pds.sign_up_request("alice.test"), pds.sign_up_request("bobby.test"), "sign_up"),
        (reset("a@example.com"), reset("b@example.com"), "reset_request_hourly"),
        (reserve(), reserve(), "key_reservation_daily"),
    ] {
        first.send().expect(200);
        second.fails(429, "RateLimitExceeded").mentions(budget);
    }
    let fields = [("handle", "carol"), ("email", "carol@example.com"), ("password", PASSWORD)];
    Surfer::new(&pds).open("/account/signup").submit("/account/signup", &fields).sees("Too many sign-ups");
}

#[test]
fn a_mailed_code_that_is_used_costs_nothing() {
    let builder = by_default().env("ATOLL_MAIL_HOURLY_LIMIT", 1).env("ATOLL_MAIL_DAILY_LIMIT", 1);
    let pds = builder.env("ATOLL_ACCOUNT_LOGIN_RATE_LIMIT", 1).start();
    let alice = pds.sign_up("alice.test");
    let email = &alice.email;
    for _ in 0..2 {
        let token = pds.mailed_code(email, call(&alice, "requestEmailConfirmation", Value::Null));
        call(&alice, "confirmEmail", json!({ "email": email, "token": token })).ok();
        let token = pds.mailed_code(email, call(&alice, "requestEmailUpdate", Value::Null));
        call(&alice, "updateEmail", json!({ "email": email, "token": token })).ok();
        let ask = alice.procedure("com.atproto.identity.requestPlcOperationSignature", Value::Null);
        alice.procedure("com.atproto.identity.signPlcOperation", json!({ "token": pds.mailed_code(email, ask) })).ok();
    }
    call(&alice, "updateEmail", json!({ "email": email, "emailAuthFactor": true })).ok();
    let sign_in = || pds.sign_in_request("alice.test", PASSWORD);
    for _ in 0..2 {
        let start = pds.log().len();
        sign_in().fails(401, "AuthFactorTokenRequired");
        sign_in().with("authFactorToken", mailed_since(&pds, start, email)).ok();

        let (start, mut surfer) = (pds.log().len(), Surfer::new(&pds));
        surfer.open("/account").sign_in(&alice);
        surfer.submit("/account/login/code", &[("code", &mailed_since(&pds, start, email))]).is_at("/account");

        let token = pds.mailed_code(email, call(&pds, "requestPasswordReset", json!({ "email": email })));
        call(&pds, "resetPassword", json!({ "token": token, "password": PASSWORD })).ok();
    }

    sign_in().fails(401, "AuthFactorTokenRequired");
    sign_in().with("authFactorToken", "AAAAA-AAAAA").fails(400, "InvalidToken");
    sign_in().fails(429, "RateLimitExceeded").mentions("mail_hourly");
}

#[test]
fn guesses_at_the_metrics_password_are_limited_even_while_the_backend_is_down() {
    let builder = by_default().env("ATOLL_METRICS_ENABLED", true).env("ATOLL_ADMIN_RATE_LIMIT", 2);
    let pds = builder.env("ATOLL_RATE_LIMIT_BACKEND", "postgres").start();
    pds.sql().execute("ALTER TABLE rate_buckets RENAME TO out_of_reach");
    pds.get(super::DESCRIBE).fails(429, "RateLimitExceeded").mentions("cannot be checked");

    let scrape = |address, password| from(&pds, address).with_basic("admin", password).get("/metrics");
    let attempts = [ADMIN_PASSWORD, ADMIN_PASSWORD, ADMIN_PASSWORD, "wrong", "wrong"];
    assert_eq!(attempts.map(|password| scrape("192.0.2.1", password).send().status), [200, 200, 200, 401, 401]);
    scrape("192.0.2.1", ADMIN_PASSWORD).fails(429, "RateLimitExceeded").mentions("budget admin");
    scrape("192.0.2.2", ADMIN_PASSWORD).send().expect(200);
}
