//! Codes and refresh tokens: each works once, and a second use ends what the first began.

use super::stage::*;
use crate::harness::*;

#[test]
fn a_replayed_code_or_refresh_token_ends_its_session_on_every_node() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let (node, mut app) = (pds.node().start(), OauthApp::loopback(&pds, GENERIC));
    let bystander = app.grant(&mut surfer);

    let code = app.code(&mut surfer);
    let tokens = Tokens::from(app.exchange(&code));
    app.create(&tokens, "com.example.note").ok();
    app.server = Client::clone(&node);
    app.exchange(&code).fails(400, "invalid_grant");
    app.server = Client::clone(&pds);
    app.has_lost(&tokens);

    let first = app.grant(&mut surfer);
    let second = Tokens::from(app.refresh(&first));
    let third = Tokens::from(app.refresh(&second));
    app.query(&second, GET_SESSION).fails(401, "invalid_token");
    app.query(&third, GET_SESSION).ok();
    app.server = Client::clone(&node);
    app.refresh(&first).fails(400, "invalid_grant");
    app.server = Client::clone(&pds);
    app.has_lost(&third);
    app.query(&bystander, GET_SESSION).ok();
}

#[test]
fn of_simultaneous_exchanges_or_refreshes_only_one_succeeds() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let refresh = json!({ "grant_type": "refresh_token", "refresh_token": app.grant(&mut surfer).refresh });
    for fields in [refresh, app.exchange_fields(&app.code(&mut surfer))] {
        let requests = [(); 6].map(|()| app.form("/oauth/token", fields.clone()));
        let threads = requests.map(|request| std::thread::spawn(move || request.send().status));
        let mut statuses = threads.map(|thread| thread.join().unwrap());
        statuses.sort();
        assert_eq!(statuses, [200, 400, 400, 400, 400, 400]);
    }
    assert_eq!(pds.sql().count("oauth_grants"), 0);
}

#[test]
fn a_code_is_bound_to_its_client_key_redirect_and_lifetime() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let other_client = OauthApp::loopback(&pds, "atproto").id;
    for changes in [
        json!({ "client_id": other_client }),
        json!({ "redirect_uri": "http://127.0.0.1:9/other" }),
        json!({ "code_verifier": "x".repeat(43) }),
    ] {
        let code = app.code(&mut surfer);
        app.post("/oauth/token", merged(app.exchange_fields(&code), changes)).fails(400, "invalid_grant");
        app.exchange(&code).fails(400, "invalid_grant");
    }
    let fields = app.exchange_fields(&app.code(&mut surfer));
    pds.post("/oauth/token")
        .json(merged(fields.clone(), json!({ "client_id": app.id })))
        .fails(400, "invalid_dpop_proof");
    OauthApp::loopback(&pds, GENERIC).post("/oauth/token", fields).fails(400, "invalid_grant").mentions("DPoP key");
    app.post("/oauth/token", json!({ "grant_type": "password" })).fails(400, "unsupported_grant_type");

    let code = app.code(&mut surfer);
    pds.sql().execute("UPDATE oauth_requests SET expires_at = now()");
    app.exchange(&code).fails(400, "invalid_grant");

    let (tokens, code) = (app.grant(&mut surfer), app.code(&mut surfer));
    pds.cli(&["accounts", "reset-password", &alice.did]).ok();
    app.exchange(&code).fails(400, "invalid_grant");
    app.has_lost(&tokens);
}

#[test]
fn either_token_revokes_its_session_and_a_public_one_ends_after_two_weeks() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let [first, second, third] = [(); 3].map(|()| app.grant(&mut surfer));
    for token in [&*first.access, &*second.refresh, "unknown", "\0"] {
        app.post("/oauth/revoke", json!({ "token": token })).ok();
    }
    OauthApp::loopback(&pds, "atproto").post("/oauth/revoke", json!({ "token": third.refresh })).ok();
    app.has_lost(&first);
    app.has_lost(&second);

    let sql = pds.sql();
    sql.execute("UPDATE oauth_grants SET created_at = now() - interval '335 hours 50 minutes'");
    let last = app.refresh(&third);
    assert!(last.json()["expires_in"].as_i64().unwrap() <= 600);
    assert_eq!(sql.count("sessions WHERE kind = 'oauth' AND expires_at < now() + interval '10 minutes'"), 1);
    sql.execute("UPDATE sessions SET expires_at = now() WHERE kind = 'oauth'");
    app.refresh(&last.into()).fails(400, "invalid_grant");
}

#[test]
fn successful_token_requests_cost_no_budget() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_OAUTH_RATE_LIMIT", 5).start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = (0..12).fold(app.grant(&mut surfer), |tokens, _| {
        // As in an app whose nonce, kept with the session, has expired since the last refresh.
        app.nonce.take();
        app.refresh(&tokens).into()
    });
    let unknown = Tokens { refresh: "unknown".into(), ..tokens };
    assert!((0..12).any(|_| app.refresh(&unknown).status == 429));
}
