//! DPoP: nonces, replays and the checks of a proof, on one node and across several.

use atoll::base::runtime::unix_seconds;

use super::stage::*;
use crate::harness::*;

const PATH: &str = "/xrpc/com.atproto.server.getSession";

/// A proof that has just been accepted.
fn spent(app: &OauthApp, tokens: &Tokens) -> String {
    app.query(tokens, GET_SESSION).ok();
    let proof = app.proof("GET", PATH, Some(&tokens.access), json!({}));
    with_proof(&app.server, tokens, &proof).ok();
    proof
}

fn with_proof(server: &Client, tokens: &Tokens, proof: &str) -> Request {
    server.get(PATH).header("authorization", format!("DPoP {}", tokens.access)).header("dpop", proof)
}

#[test]
fn a_nonce_from_one_node_works_on_another_and_a_proof_on_only_one() {
    let pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let (node, mut app) = (pds.node().start(), OauthApp::loopback(&pds, GENERIC));
    let code = app.code(&mut surfer);

    app.nonce.take();
    let challenge = app
        .form("/oauth/token", app.exchange_fields(&code))
        .header("origin", "https://app.test")
        .fails(400, "use_dpop_nonce");
    let exposed = challenge.header("access-control-expose-headers").unwrap();
    assert!(exposed.contains("DPoP-Nonce") && exposed.contains("WWW-Authenticate"));
    (app.server, app.nonce) = (Client::clone(&node), challenge.header("dpop-nonce").map(str::to_owned).into());
    let tokens = Tokens::from(app.form("/oauth/token", app.exchange_fields(&code)).send());

    app.nonce.take();
    let challenge = app.request("GET", PATH, Some(&tokens.access)).fails(401, "use_dpop_nonce");
    assert!(challenge.header("www-authenticate").unwrap().starts_with(r#"DPoP error="use_dpop_nonce""#));
    (app.server, app.nonce) = (Client::clone(&pds), challenge.header("dpop-nonce").map(str::to_owned).into());
    let proof = app.proof("GET", PATH, Some(&tokens.access), json!({}));
    assert!(with_proof(&pds, &tokens, &proof).send().expect(200).header("dpop-nonce").is_some());
    with_proof(&node, &tokens, &proof).fails(401, "invalid_dpop_proof").mentions("used before");

    let racing = app.proof("GET", PATH, Some(&tokens.access), json!({}));
    let requests = [&pds, &node].repeat(8).into_iter().map(|server| with_proof(server, &tokens, &racing));
    let threads: Vec<_> = requests.map(|request| std::thread::spawn(move || request.send().status)).collect();
    let mut statuses: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    statuses.sort();
    assert_eq!(statuses, [vec![200], vec![401; 15]].concat());

    let push = app.form("/oauth/par", app.pushed(json!({})));
    push.send().expect(201);
    push.fails(400, "invalid_dpop_proof");
}

#[test]
fn a_proof_stays_spent_after_a_restart_and_after_the_database_loses_its_markers() {
    let mut pds = Pds::start();
    let (_, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut surfer);
    let proof = spent(&app, &tokens);
    pds.kill();
    pds.restart();
    with_proof(&pds, &tokens, &proof).fails(401, "invalid_dpop_proof");

    // What recovery from a crash does.
    let sql = pds.sql();
    for table in sql.query("SELECT relname::text FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r'", &[]) {
        sql.execute(&format!("TRUNCATE {}", table.get::<_, &str>(0)));
    }
    assert_eq!(sql.count("dpop_markers"), 0);
    with_proof(&pds, &tokens, &proof).fails(401, "use_dpop_nonce");
    with_proof(&pds, &tokens, &proof).fails(401, "use_dpop_nonce");
    app.query(&tokens, GET_SESSION).ok();
}

#[test]
fn a_proof_must_match_its_request_token_and_key() {
    let pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut surfer);
    let proof = |changes| app.proof("GET", PATH, Some(&tokens.access), changes);
    for (changes, cause) in [
        (json!({ "htm": "POST" }), "htm"),
        (json!({ "htu": format!("https://elsewhere.test{PATH}") }), "htu"),
        (json!({ "iat": unix_seconds() + 3600 }), "iat"),
        (json!({ "ath": "x" }), "ath"),
        (json!({ "jti": null }), "jti"),
    ] {
        with_proof(&pds, &tokens, &proof(changes)).fails(401, "invalid_dpop_proof").mentions(cause);
    }
    with_proof(&pds, &tokens, &proof(json!({ "htu": format!("{}{PATH}?a=b#c", pds.url.to_uppercase()) }))).ok();
    with_proof(&pds, &tokens, &proof(json!({ "nonce": "A".repeat(40) }))).fails(401, "use_dpop_nonce");
    with_proof(&pds, &tokens, &proof(json!({})))
        .append_header("dpop", &proof(json!({})))
        .fails(401, "invalid_dpop_proof");

    let (first, second) = (proof(json!({})), proof(json!({})));
    let forged = format!("{}.{}", first.rsplit_once('.').unwrap().0, second.rsplit_once('.').unwrap().1);
    with_proof(&pds, &tokens, &forged).fails(401, "invalid_dpop_proof").mentions("signature");
    with_proof(&pds, &tokens, &first).ok();

    let other = OauthApp::loopback(&pds, GENERIC).query(&tokens, GET_SESSION).fails(401, "invalid_token");
    assert!(other.header("www-authenticate").unwrap().starts_with(r#"DPoP error="invalid_token""#));
    pds.get(PATH).bearer(&tokens.access).fails(400, "InvalidToken");
    app.query(&Tokens { access: alice.access, ..tokens }, GET_SESSION).fails(401, "invalid_token");
}

#[test]
fn what_has_expired_goes_without_any_worker_turned_on() {
    let mut pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    app.grant(&mut surfer);
    app.push(json!({})).expect(201);
    let sql = pds.sql();
    sql.execute(
        "UPDATE oauth_requests SET expires_at = now(); UPDATE spent_values SET expires_at = now();
         UPDATE sessions SET expires_at = now() WHERE kind = 'oauth';
         INSERT INTO dpop_markers SELECT generate_series(0, 7), 0",
    );
    let tokens = app.grant(&mut surfer);
    let proof = spent(&app, &tokens);
    pds.restart();
    eventually("a partition of markers to be emptied", || sql.count("dpop_markers WHERE marker = 0") < 8);
    assert_eq!(["oauth_requests", "spent_values", "oauth_grants"].map(|table| sql.count(table)), [0, 1, 1]);
    assert_eq!(with_proof(&pds, &tokens, &proof).send().status, 401);
    alice.get(PATH).ok();
}

#[test]
fn the_locks_of_a_backup_do_not_fail_the_expiry_worker() {
    let mut pds = Pds::builder().env("ATOLL_METRICS_ENABLED", true).start();
    pds.stop();
    let dump = pds.sql();
    dump.execute("INSERT INTO dpop_markers SELECT generate_series(0, 7), 0");
    dump.execute("BEGIN; LOCK dpop_markers IN ACCESS SHARE MODE");
    pds.restart();
    let run = r#"atoll_worker_runs_total{result="ok",worker="oauth_expiry"} 1"#;
    eventually("a run", || pds.admin().get("/metrics").send().text().contains(run));
    assert_eq!(dump.count("dpop_markers"), 8);
}

#[test]
fn read_only_mode_refuses_oauth_reads_and_no_others() {
    let mut pds = Pds::start();
    let (alice, mut surfer) = alice(&pds);
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut surfer);
    pds.set("ATOLL_READ_ONLY", true).restart();
    assert!(app.query(&tokens, GET_SESSION).fails(503, "ServiceUnavailable").header("retry-after").is_some());
    app.refresh(&tokens).fails(503, "ServiceUnavailable");
    assert_eq!(surfer.open("/account").sees("maintenance").page.status, 503);
    alice.get(PATH).ok();
    pds.get("/.well-known/oauth-authorization-server").ok();
}
