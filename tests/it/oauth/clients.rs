//! Published metadata, and clients that authenticate with a key.

use atoll::base::runtime::unix_seconds;

use super::{stage::*, surfer::Surfer};
use crate::harness::*;

pub(super) fn site() -> Mock {
    Mock::tls(|_| Reply::status(404))
}

fn confidential(pds: &Pds, site: &Mock) -> OauthApp {
    OauthApp { client_key: Some(Es256::generate()), ..OauthApp::published(pds, site, GENERIC) }
}

/// The metadata of `app`, with `keys` at a `jwks_uri`.
fn publish(site: &Mock, app: &OauthApp, keys: &[&OauthApp]) {
    let metadata = merged(app.metadata(), json!({ "jwks_uri": format!("{}/keys", site.url) }));
    let keys = json!({ "keys": keys.iter().map(|app| app.client_key.as_ref().unwrap().jwk()).collect::<Vec<_>>() });
    site.answer(move |request| Reply::json(200, if request.path == "/keys" { keys.clone() } else { metadata.clone() }));
}

#[test]
fn a_confidential_client_signs_with_any_published_key_and_keeps_to_it() {
    let (pds, site) = (Pds::start(), site());
    let (_, mut surfer) = alice(&pds);
    let (mut first, mut app) = (confidential(&pds, &site), confidential(&pds, &site));
    publish(&site, &app, &[&first, &app]);
    let tokens = Tokens::from(app.refresh(&app.grant(&mut surfer)));
    assert_eq!(site.requests().len(), 2, "the metadata and the keys are cached");
    assert_eq!(pds.sql().count("sessions WHERE kind = 'oauth' AND expires_at > now() + interval '89 days'"), 1);

    surfer.open(&app.long_link(json!({}))).sees("must push its request");

    let key = app.client_key.as_ref().unwrap();
    let assertion = |changes| key.assertion(&app.id, &pds.url, changes);
    let once = assertion(json!({}));
    app.push(once.clone()).expect(201);
    for (fields, cause) in [
        (once, "used before"),
        (json!({ "client_assertion": null }), "must send"),
        (assertion(json!({ "aud": "https://elsewhere.test" })), "aud"),
        (assertion(json!({ "sub": "https://elsewhere.test/client.json" })), "sub"),
        (assertion(json!({ "iat": unix_seconds() - 600 })), "expired"),
        (Es256::generate().assertion(&app.id, &pds.url, json!({})), "not signed by"),
    ] {
        app.push(fields).fails(400, "invalid_client").mentions(cause);
    }

    std::mem::swap(&mut app.client_key, &mut first.client_key);
    app.refresh(&tokens).fails(400, "invalid_grant").mentions("keys that started it");
    std::mem::swap(&mut app.client_key, &mut first.client_key);
    app.refresh(&tokens).ok();

    app.dpop_key = app.client_key.take().unwrap();
    app.push(app.dpop_key.assertion(&app.id, &pds.url, json!({}))).fails(400, "invalid_client").mentions("DPoP key");
}

#[test]
fn withdrawing_a_key_ends_its_sessions_but_an_outage_ends_none() {
    let (mut pds, site) = (Pds::builder().env("ATOLL_METRICS_ENABLED", true).start(), site());
    let (_, mut surfer) = alice(&pds);
    let (leaked, kept) = (confidential(&pds, &site), confidential(&pds, &site));
    publish(&site, &kept, &[&leaked, &kept]);
    let (doomed, safe) = (leaked.grant(&mut surfer), kept.grant(&mut surfer));

    site.answer(|_| Reply::status(503));
    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    let failures = r#"atoll_worker_items_failed_total{worker="oauth_key_checks"} 2"#;
    eventually("both checks to fail", || pds.admin().get("/metrics").send().text().contains(failures));
    leaked.query(&doomed, GET_SESSION).ok();
    leaked.refresh(&doomed).fails(503, "ServiceUnavailable");

    publish(&site, &kept, &[&kept]);
    pds.restart();
    eventually("the session to end", || leaked.query(&doomed, GET_SESSION).status == 401);
    kept.query(&kept.refresh(&safe).into(), GET_SESSION).ok();
}

#[test]
fn only_a_client_that_cannot_be_impersonated_signs_in_silently() {
    let (pds, site) = (Pds::start(), site());
    let alice = pds.sign_up("alice.test");
    let (app, mut surfer) = (confidential(&pds, &site), Surfer::new(&pds));
    publish(&site, &app, &[&app]);
    let silently = |surfer: &mut Surfer, name| app.ask(surfer, json!({ "prompt": "none" })).answer(name);
    assert_eq!(silently(&mut surfer, "error"), "login_required");
    app.ask(&mut surfer, json!({ "scope": "atproto" })).sign_in(&alice);
    app.exchange(&surfer.consent().answer("code")).ok();
    assert_eq!(silently(&mut surfer, "error"), "consent_required");

    app.grant(&mut surfer);
    app.exchange(&silently(&mut surfer, "code")).ok();
    app.ask(&mut surfer, json!({ "login_hint": alice.did })).answer("code");
    app.ask(&mut surfer, json!({ "login_hint": alice.did, "prompt": "consent" })).is_at("/oauth/consent");
    assert_eq!(
        app.ask(&mut surfer, json!({ "login_hint": "nobody.test", "prompt": "none" })).answer("error"),
        "login_required"
    );
    surfer.open("/account/login").sign_in(&pds.sign_up("bob.test"));
    assert_eq!(silently(&mut surfer, "error"), "account_selection_required");
}

#[test]
fn a_clients_name_is_shown_only_if_the_operator_vouches_for_it_and_then_as_text() {
    let (trusted, stranger) = (site(), site());
    let pds = Pds::builder().env("ATOLL_OAUTH_TRUSTED_CLIENTS", format!("{}/client.json", trusted.url)).start();
    let (_, mut surfer) = alice(&pds);
    for (site, shown) in [(&trusted, "&#60;b&#62;Skylark".into()), (&stranger, format!("localhost:{}", stranger.port))]
    {
        let app = OauthApp::published(&pds, site, GENERIC);
        publish(site, &app, &[]);
        app.ask(&mut surfer, json!({})).sees(&format!("<h1>Authorize {shown}")).sees(&app.id).does_not_see("<b>");
    }
}

#[test]
fn metadata_that_breaks_a_rule_is_refused_with_the_rule() {
    let (pds, site) = (Pds::start(), site());
    let app = OauthApp::published(&pds, &site, GENERIC);
    let key_based = |more| merged(json!({ "token_endpoint_auth_method": "private_key_jwt" }), more);
    for (changes, rule) in [
        (json!({ "client_id": "https://elsewhere.test/client.json" }), "client_id"),
        (json!({ "dpop_bound_access_tokens": null }), "dpop_bound_access_tokens"),
        (json!({ "scope": "transition:generic" }), "scope"),
        (json!({ "grant_types": ["implicit"] }), "grant_types"),
        (json!({ "token_endpoint_auth_method": "client_secret_basic" }), "token_endpoint_auth_method"),
        (key_based(json!({})), "jwks"),
        (key_based(json!({ "application_type": "native", "jwks": { "keys": [] } })), "native"),
        (json!({ "redirect_uris": [CALLBACK] }), "redirect_uris"),
        (json!({ "redirect_uris": ["https://localhost/"] }), "redirect_uris"),
        (json!({ "redirect_uris": ["javascript:alert(1)"], "application_type": "native" }), "redirect_uris"),
        (json!({ "redirect_uris": ["com.example.other:/back"], "application_type": "native" }), "redirect_uris"),
        (json!({ "redirect_uris": 5 }), "shape"),
        (json!({ "padding": "x".repeat(600_000) }), "larger than"),
    ] {
        let metadata = merged(app.metadata(), changes);
        site.answer(move |_| Reply::json(200, metadata.clone()));
        app.push(json!({})).fails(400, "invalid_client_metadata").mentions(rule);
    }
    site.answer(|_| Reply::status(302).header("location", "/moved.json"));
    app.push(json!({})).fails(400, "invalid_client_metadata").mentions("302");
    site.answer(|_| Reply::bytes(200, "text/html", "{}"));
    app.push(json!({})).fails(400, "invalid_client_metadata").mentions("application/json");
    app.push(json!({ "client_id": "http://localhost?redirect_uri=https://elsewhere.test/" }))
        .fails(400, "invalid_client_metadata");
}

#[test]
fn a_native_client_returns_through_its_own_scheme_and_a_port_is_for_development_only() {
    let site = Mock::tls_as(&["app.example.test"], |_| Reply::status(404));
    let names = crate::identity::stage::NameServer::start();
    names.set_addresses("app.example.test", &["127.0.0.1"]);
    let mut pds = Pds::builder().env("ATOLL_DNS_SERVERS", names.address).start();
    let (_, mut surfer) = alice(&pds);
    let id = format!("https://app.example.test:{}/client.json", site.port);
    let app = OauthApp { id, redirect: "test.example.app:/back".into(), ..OauthApp::loopback(&pds, GENERIC) };
    let metadata = merged(app.metadata(), json!({ "application_type": "native", "grant_types": null }));
    site.answer(move |_| Reply::json(200, metadata.clone()));
    let code = app.code(&mut surfer);
    assert!(surfer.left_for().as_str().starts_with("test.example.app:/back?code="));
    assert_eq!(app.exchange(&code).ok().get("refresh_token"), None);

    pds.set("ATOLL_OUTBOUND_LOOPBACK", false).restart();
    app.push(json!({})).fails(400, "invalid_client").mentions("no port");
    assert_eq!(site.requests().len(), 1);
}
