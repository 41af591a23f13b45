//! The pages in a real browser. The steps are in `tests/node/pages.mjs`.

use std::path::Path;
use std::process::Command;

use super::stage::*;
use crate::{harness::*, https::stage::Host};

/// Runs a journey from `link`, and gives what it reports.
fn journey(name: &str, pds: &Client, link: &str) -> Value {
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node/pages.mjs"));
    node.args([name, &format!("{}{link}", pds.url), "alice.test", PASSWORD]);
    run(node, "").ok()
}

/// An app whose callback sends the browser on to another origin, as many do.
fn app_and_sites(pds: &Pds, scope: &str) -> (OauthApp, [Mock; 2]) {
    let home = Mock::start(|_| Reply::bytes(200, "text/html", "<h1>Welcome back</h1>"));
    let onward = home.url.clone();
    let callback = Mock::start(move |_| Reply::status(303).header("location", &onward));
    let redirect = format!("http://127.0.0.1:{}/callback", callback.port);
    (OauthApp { redirect, ..OauthApp::loopback(pds, scope) }, [callback, home])
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_user_signs_in_by_keyboard_unticks_a_scope_and_reaches_the_app() {
    let pds = Pds::start();
    pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, "atproto transition:generic transition:email");
    for mode in ["query", "form_post"] {
        journey("consent", &pds, &app.link(app.push(json!({ "response_mode": mode }))));
        let landed = callback.next_request();
        let answer = if mode == "query" { landed.query.as_bytes() } else { &landed.body };
        let code = url::form_urlencoded::parse(answer).find(|(name, _)| name == "code").unwrap().1;
        assert_eq!(Tokens::from(app.exchange(&code)).scope, GENERIC);
    }
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_user_sets_up_an_authenticator_and_needs_its_code_to_authorize() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, GENERIC);
    journey("totp", &pds, &app.link(app.push(json!({}))));
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_passkey_signs_in_by_itself_or_after_the_password_and_its_answer_works_once() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&pds, GENERIC);
    let recovery = journey("passkey", &pds, &app.link(app.push(json!({}))));
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);

    pds.set("ATOLL_PASSKEYS_ENABLED", false).restart();
    assert!(!pds.get("/account/login").send().expect(200).text().contains("passkey"));
    pds.sign_in_request("alice.test", PASSWORD).fails(401, "AuthFactorTokenRequired");
    pds.sign_in_request("alice.test", PASSWORD).with("authFactorToken", &recovery[0]).ok();
}

#[test]
#[ignore = "needs Node and Chromium"]
fn a_passkey_signs_in_over_https_with_host_cookies() {
    let origin = |port| format!("https://localhost:{port}");
    let host = Host::with(Pds::builder(), |builder, port| builder.env("ATOLL_PUBLIC_URL", origin(port)).start());
    let alice = host.sign_up("alice.test");
    let (app, [callback, _home]) = app_and_sites(&host, GENERIC);
    let app = OauthApp { issuer: origin(host.https), ..app };
    journey("passkey", &Client::new(&app.issuer), &app.link(app.push(json!({}))));
    assert_eq!(Tokens::from(app.exchange(&callback.next_request().param("code").unwrap())).did, alice.did);
}
