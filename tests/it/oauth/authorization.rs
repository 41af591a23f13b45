//! From a pushed request, through the pages, back to the app.

use super::stage::*;
use super::surfer::Surfer;
use crate::harness::*;

#[test]
fn a_pushed_request_is_read_as_leniently_as_real_clients_need_and_no_more() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, "atproto future:thing repo?collection=a.b.c&collection=a.b.d");
    let fields = app.pushed(json!({ "client_assertion": "", "client_assertion_type": "" }));
    let link = app.link(pds.post("/oauth/par").json(fields.clone()).send());
    let tokens = Tokens::from(app.exchange(&surfer.open(&link).consent().answer("code")));
    assert_eq!(tokens.scope, "atproto repo?collection=a.b.c&collection=a.b.d");
    app.create(&tokens, "a.b.d").ok();
    app.create(&tokens, "a.b.e").fails(403, "ScopeMissingError").mentions("repo:a.b.e?action=create");

    app.post("/oauth/par", fields).fails(400, "invalid_request").mentions("code_challenge was used before");
    app.push(json!({ "client_assertion": "", "client_assertion_type": "", "login_hint": "" })).expect(201);
    app.push(json!({ "redirect_uri": "http://127.0.0.1:10/callback" })).expect(201);
    for (changes, error) in [
        (json!({ "redirect_uri": "http://localhost:9/callback" }), "invalid_request"),
        (json!({ "code_challenge": "short" }), "invalid_request"),
        (json!({ "prompt": "none" }), "invalid_request"),
        (json!({ "response_mode": "telepathy" }), "invalid_request"),
        (json!({ "login_hint": "alice@example.com" }), "invalid_request"),
        (json!({ "state": "\0" }), "invalid_request"),
        (json!({ "state": "s".repeat(5000) }), "invalid_request"),
        (json!({ "dpop_jkt": "another" }), "invalid_dpop_proof"),
        (json!({ "scope": "atproto repo:a.b.c" }), "invalid_scope"),
        (json!({ "response_type": "token" }), "unsupported_response_type"),
    ] {
        assert!(app.push(changes).fails(400, error).json()["error_description"].is_string());
    }
    pds.post("/oauth/par").form(&[("client_id", &app.id), ("client_id", &app.id)]).fails(400, "invalid_request");
    pds.post("/oauth/par").body("text/plain", "hello").fails(400, "invalid_request");
}

#[test]
fn a_public_client_may_put_its_request_in_the_link_and_pad_its_challenge() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let code = surfer.open(&app.long_link(json!({ "login_hint": "" }))).consent().answer("code");
    assert_eq!(Tokens::from(app.exchange(&code)).scope, GENERIC);
    surfer.open(&app.long_link(json!({ "redirect_uri": "https://elsewhere.test/" }))).sees("redirect_uri is not one");
    surfer.open(&app.long_link(json!({ "prompt": "none" }))).sees("cannot use prompt=none");

    let mut fields = app.pushed(json!({}));
    fields["code_challenge"] = format!("{}=", text(&fields["code_challenge"])).into();
    let link = app.link(app.post("/oauth/par", fields));
    app.exchange(&surfer.open(&link).consent().answer("code")).ok();
}

#[test]
fn the_answer_comes_in_the_mode_asked_for_and_keeps_the_redirects_own_query() {
    let (pds, site) = (Pds::start(), Mock::start(|_| Reply::status(404)));
    let (_, mut surfer) = alice(&pds);
    let app =
        OauthApp { redirect: "https://app.example.com/back?tab=1".into(), ..OauthApp::published(&pds, &site, GENERIC) };
    let metadata = app.metadata();
    site.answer(move |_| Reply::json(200, metadata.clone()));

    let back = app.ask(&mut surfer, json!({})).consent();
    assert_eq!(["tab", "state", "iss"].map(|name| back.answer(name)), ["1", "a b&c", &pds.url]);
    let url = app.ask(&mut surfer, json!({ "response_mode": "fragment" })).consent().left_for();
    assert_eq!(url.query(), Some("tab=1"));
    assert!(url.fragment().unwrap().starts_with("code=") && url.fragment().unwrap().contains("&state=a+b%26c&iss="));

    let (action, fields) =
        app.ask(&mut surfer, json!({ "response_mode": "form_post" })).consent().form("https://app.example.com/back");
    assert_eq!((&action, &fields[1]), (&app.redirect, &("state".into(), "a b&c".into())));
    app.exchange(&fields[0].1).ok();

    let consent = app.ask(&mut surfer, json!({})).path.clone();
    assert_eq!(surfer.open(&consent.replace("consent", "cancel")).answer("error"), "access_denied");
    assert_eq!(surfer.open(&consent).page.status, 400);
}

#[test]
fn the_user_can_untick_every_scope_but_atproto_and_add_none() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, "account:email atproto repo:app.bsky.feed.post?action=create identity:*");
    app.ask(&mut surfer, json!({})).sees("See your email address").sees("Create your posts").sees("High risk");
    let code = surfer.submit("/oauth/consent", &[("scope", "2"), ("scope", "9"), ("scope", "repo:*")]).answer("code");
    let tokens = Tokens::from(app.exchange(&code));
    assert_eq!(tokens.scope, "atproto repo:app.bsky.feed.post?action=create");
    assert_eq!(app.query(&tokens, GET_SESSION).ok().get("email"), None);
    assert_eq!(Tokens::from(app.refresh(&tokens)).scope, tokens.scope);
}

#[test]
fn prompts_and_hints_decide_who_signs_in() {
    let pds = Pds::start();
    let ((alice, mut surfer), bob) = (alice(&pds), pds.sign_up("bob.test"));
    let app = OauthApp::loopback(&pds, GENERIC);
    let subject = |surfer: &mut Surfer| Tokens::from(app.exchange(&surfer.consent().answer("code"))).did;

    // A public client is asked about every time.
    for _ in 0..2 {
        assert_eq!(subject(app.ask(&mut surfer, json!({ "login_hint": "@Alice.test" }))), alice.did);
    }
    app.ask(&mut surfer, json!({ "prompt": "select_account" })).is_at("/account/choose");
    let login = app.ask(&mut surfer, json!({ "prompt": "login" })).is_at("/account/login").path.clone();
    surfer.open(&login.replace("/account/login", "/oauth/consent")).is_at("/account/login");
    assert_eq!(subject(surfer.sign_in(&alice)), alice.did);

    app.ask(&mut surfer, json!({ "login_hint": bob.did })).sees(r#"value="bob.test" readonly"#);
    surfer.sign_in(&alice).sees("The app asked for @bob.test");
    let consent = surfer.sign_in(&bob).path.clone();
    surfer.submit("/oauth/consent", &[("account", &alice.did)]).is_at("/account/login");
    assert_eq!(subject(surfer.open(&consent)), bob.did);

    app.ask(&mut surfer, json!({})).is_at("/account/choose");
    assert_eq!(subject(surfer.submit("/account/choose", &[("item", &alice.did)])), alice.did);

    app.ask(&mut surfer, json!({ "prompt": "create" })).is_at("/account/signup");
    surfer.submit("/account/signup", &[("handle", "Carol"), ("email", "carol@example.com"), ("password", PASSWORD)]);
    assert_eq!(subject(&mut surfer), pds.sign_in("carol.test", PASSWORD).did);

    bob.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    app.ask(&mut surfer, json!({ "login_hint": bob.handle })).sees("is deactivated").does_not_see("Authorize");
}

#[test]
fn a_request_belongs_to_one_client_and_the_browser_that_opened_it() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let link = app.link(app.push(json!({})));
    surfer.open(&link.replace("client_id=", "client_id=x")).sees("another app");
    surfer.open("/oauth/authorize?client_id=x&redirect_uri=https://elsewhere.test").sees("must push its request");
    Surfer::new(&pds).open(&link).sees("another browser");
    surfer.open(&link).consent().answer("code");
    assert_eq!(surfer.open(&link).sees("already answered").page.status, 400);
}

#[test]
fn in_production_oauth_needs_its_secret_and_cookies_are_host_only() {
    let mut pds = Pds::builder().production().start();
    let metadata = pds.get("/.well-known/oauth-authorization-server");
    assert_eq!(metadata.ok()["issuer"], "https://pds.example.com");
    metadata.clone().header("host", "alice.pds.example.com").header("x-forwarded-proto", "https").send().expect(404);
    let page = pds.get("/account/login").send().expect(200);
    let cookie = page.header("set-cookie").unwrap();
    assert!(
        cookie.starts_with("__Host-")
            && ["Secure", "HttpOnly", "SameSite=Lax"].iter().all(|flag| cookie.contains(flag))
    );
    Surfer::new(&pds)
        .open("/account/login")
        .does_not_see("Create an account")
        .open("/account/signup")
        .sees("does not take");

    pds.unset("ATOLL_OAUTH_NONCE_SECRET").restart();
    metadata.fails(503, "ServiceUnavailable").mentions("ATOLL_OAUTH_NONCE_SECRET");
    pds.post("/oauth/par").json(json!({})).fails(503, "ServiceUnavailable");
    pds.get("/account/login").send().expect(200);
}
