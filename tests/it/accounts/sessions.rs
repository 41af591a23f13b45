use data_encoding::BASE64;
use protocol::crypto::jwt::{Secret, Type};

use super::{app_session, ask, call, claims, race, refresh, take_down};
use crate::harness::{Account, PASSWORD, Pds, Value, eventually, json, post, text};

/// A token with some claims changed, signed with the server's key.
fn altered(pds: &Pds, typ: Type, token: &str, changes: Value) -> String {
    let mut claims = claims(token);
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Secret::new(&BASE64.decode(pds.variable("ATOLL_SESSION_SIGNING_KEY").as_bytes()).unwrap(), &[]).sign(typ, &claims)
}

#[test]
fn sign_in_ignores_case_and_spaces_and_does_not_reveal_who_exists() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for identifier in [" ALICE.test ", "Alice@Example.COM\n", &alice.did] {
        assert_eq!(pds.sign_in(identifier, PASSWORD).did, alice.did);
    }
    let wrong = pds.sign_in_request("alice.test", "wrong").fails(401, "AuthenticationRequired");
    for identifier in ["nobody.test", "nobody@example.com", "did:plc:nobody", ""] {
        assert_eq!(pds.sign_in_request(identifier, PASSWORD).fails(401, "AuthenticationRequired").body, wrong.body);
    }
    pds.sign_in_request("alice\0.test", PASSWORD).fails(400, "InvalidRequest");
    pds.sign_in_request("alice.test", &"x".repeat(513)).fails(401, "AuthenticationRequired").mentions("too long");
    assert!(pds.sql().value::<String>("SELECT password_hash FROM accounts", &[]).starts_with("$argon2id$"));
    assert_eq!(alice.query("com.atproto.temp.checkSignupQueue", &[]).ok(), json!({ "activated": true }));
}

#[test]
fn each_kind_of_bad_token_gets_the_error_that_clients_act_on() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let with = |changes| altered(&pds, Type::Access, &alice.access, changes);
    ask(&pds, "getSession").bearer(&with(json!({}))).ok();

    let expired = with(json!({ "exp": 1 }));
    ask(&pds, "getSession").bearer(&expired).fails(400, "ExpiredToken");
    alice.create(post("late")).bearer(&expired).fails(400, "ExpiredToken");
    for token in [
        "nonsense".to_owned(),
        alice.refresh.clone(),
        Secret::new(b"another key", &[]).sign(Type::Access, &claims(&alice.access)),
        with(json!({ "aud": "did:web:elsewhere.example.org" })),
        with(json!({ "cnf": { "jkt": "x" } })),
        with(json!({ "lxm": "com.atproto.server.getSession" })),
        with(json!({ "scope": "com.atproto.refresh" })),
    ] {
        ask(&pds, "getSession").bearer(&token).fails(400, "InvalidToken");
    }
    ask(&pds, "getSession").fails(401, "AuthMissing");
    ask(&pds.admin(), "getSession").fails(400, "InvalidToken");
    ask(&pds, "getSession").header("authorization", "Bearer").fails(400, "InvalidToken");
    ask(&pds, "getSession").header("authorization", format!("bearer {}", alice.access)).ok();
    refresh(&pds, &alice).bearer(&alice.access).fails(400, "InvalidToken");

    let lapsed = altered(&pds, Type::Refresh, &alice.refresh, json!({ "exp": 1 }));
    refresh(&pds, &alice).bearer(&lapsed).fails(400, "ExpiredToken");
    call(&pds, "deleteSession", Value::Null).bearer(&lapsed).ok();
    ask(&alice, "getSession").fails(400, "ExpiredToken");
}

#[test]
fn a_refresh_can_be_repeated_on_any_node_and_signing_out_holds_on_all() {
    let pds = Pds::start();
    let node = pds.node().start();
    let (alice, elsewhere) = (pds.sign_up("alice.test"), pds.sign_in("alice.test", PASSWORD));

    assert_eq!(race([&pds, &node, &pds, &node].into_iter().map(|server| refresh(server, &alice))), [200; 4]);
    let [first, second] = [&pds, &node].map(|server| Account::from_session(server, &refresh(server, &alice).ok()));
    assert_eq!(claims(&first.refresh)["jti"], claims(&second.refresh)["jti"]);
    assert_ne!(claims(&first.refresh)["jti"], claims(&alice.refresh)["jti"]);

    pds.sql().execute("UPDATE refresh_tokens SET expires_at = expires_at - interval '2 hours'");
    refresh(&pds, &alice).fails(400, "ExpiredToken");
    refresh(&pds, &first).ok();

    second.create(post("before")).ok();
    call(&pds, "deleteSession", Value::Null).bearer(&first.refresh).ok();
    ask(&second, "getSession").fails(400, "ExpiredToken");
    second.create(post("after")).fails(400, "ExpiredToken");
    refresh(&node, &second).fails(400, "ExpiredToken");
    call(&node, "deleteSession", Value::Null).bearer(&first.refresh).ok();
    ask(&elsewhere.at(&node), "getSession").ok();
}

#[test]
fn sessions_outlive_a_change_of_signing_key_only_while_the_old_one_is_listed() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let old = pds.variable("ATOLL_SESSION_SIGNING_KEY").to_owned();
    pds.set("ATOLL_SESSION_SIGNING_KEY", BASE64.encode(&[9; 32])).set("ATOLL_PREVIOUS_SESSION_SIGNING_KEYS", old);
    pds.restart();
    let renewed = Account::from_session(&pds, &refresh(&pds, &alice).ok());
    pds.unset("ATOLL_PREVIOUS_SESSION_SIGNING_KEYS").restart();
    ask(&alice, "getSession").fails(400, "InvalidToken");
    ask(&renewed, "getSession").ok();
}

#[test]
fn at_the_session_limit_the_idlest_of_the_same_password_ends() {
    let pds = Pds::builder().env("ATOLL_SESSION_MAX_COUNT", 2).start();
    let (first, second) = (pds.sign_up("alice.test"), pds.sign_in("alice.test", PASSWORD));
    let password = text(&call(&first, "createAppPassword", json!({ "name": "bot" })).ok()["password"]);
    let bots = [(); 3].map(|()| pds.sign_in("alice.test", &password));
    assert_eq!(bots.map(|bot| ask(&bot, "getSession").send().status), [400, 200, 200]);

    refresh(&pds, &first).ok();
    let third = pds.sign_in("alice.test", PASSWORD);
    assert_eq!([first, second, third].map(|own| ask(&own, "getSession").send().status), [200, 400, 200]);
}

#[test]
fn a_script_that_keeps_signing_in_does_not_end_a_session_that_refreshes() {
    let pds = Pds::builder().env("ATOLL_SESSION_MAX_COUNT", 3).start();
    let phone = pds.sign_up("alice.test");
    refresh(&pds, &phone).ok();
    let runs = [(); 4].map(|()| pds.sign_in("alice.test", PASSWORD));
    assert_eq!(runs.map(|run| ask(&run, "getSession").send().status), [400, 400, 200, 200]);
    ask(&phone, "getSession").ok();
}

#[test]
fn expired_and_abandoned_sessions_end_before_a_new_device_does() {
    let pds = Pds::start();
    let (phone, sql) = (pds.sign_up("alice.test"), pds.sql());
    sql.execute(
        "INSERT INTO sessions (id, account_id, kind, created_at, refreshed_at, expires_at)
         SELECT n, id, 'password', now() - interval '200 days', now() - n * interval '1 hour',
                now() + CASE n WHEN 1 THEN -1 ELSE 1 END * interval '1 day'
         FROM accounts, generate_series(1, 99) n",
    );
    let devices = [phone, pds.sign_in("alice.test", PASSWORD), pds.sign_in("alice.test", PASSWORD)];
    assert_eq!(devices.map(|device| ask(&device, "getSession").send().status), [200; 3]);
    assert_eq!((sql.count("sessions"), sql.count("sessions WHERE id IN (1, 99)")), (100, 0));
}

#[test]
fn a_sign_in_that_races_a_password_change_is_refused() {
    let pds = Pds::start();
    pds.sign_up("alice.test");
    let change = pds.sql();
    change.execute("BEGIN; SELECT FROM repos FOR UPDATE; UPDATE accounts SET password_hash = 'changed'");
    let request = pds.sign_in_request("alice.test", PASSWORD);
    let attempt = std::thread::spawn(move || request.send());
    change.wait_until_blocking();
    change.execute("COMMIT");
    attempt.join().unwrap().fails(401, "AuthenticationRequired");
}

#[test]
fn a_takedown_holds_at_once_and_leaves_only_the_way_out() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let app = app_session(&alice, "app", true);
    let password = text(&call(&alice, "createAppPassword", json!({ "name": "other" })).ok()["password"]);
    take_down(&pds, &alice, true);

    for request in [
        ask(&alice, "getSession"),
        ask(&app, "listAppPasswords"),
        refresh(&pds, &alice),
        pds.sign_in_request("alice.test", PASSWORD),
        pds.sign_in_request("alice.test", &password).with("allowTakendown", true),
    ] {
        request.fails(401, "AccountTakedown");
    }
    let session = pds.sign_in_request("alice.test", PASSWORD).with("allowTakendown", true).ok();
    assert_eq!(session["status"], "takendown");
    let limited = Account::from_session(&pds, &session);
    for account in [&alice, &limited] {
        let token = |method| ask(account, "getServiceAuth").param("aud", "did:web:example.org").param("lxm", method);
        token("com.atproto.server.createAccount").ok();
        token("app.bsky.feed.getTimeline").fails(400, "InvalidToken");
    }

    take_down(&pds, &alice, false);
    ask(&alice, "getSession").ok();
    limited.create(post("still limited")).fails(400, "InvalidToken");
    for account in [&alice, &limited] {
        refresh(&pds, account).fails(400, "ExpiredToken");
    }
}

#[test]
fn guesses_are_limited_by_identifier_however_it_is_spelt() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_SIGN_IN_RATE_LIMIT", 2).start();
    for identifier in ["alice.test", " ALICE.test"] {
        pds.sign_in_request(identifier, "guess").fails(401, "AuthenticationRequired");
    }
    pds.sign_in_request("Alice.Test", "guess").fails(429, "RateLimitExceeded");
    pds.sign_in_request("bob.test", "guess").fails(401, "AuthenticationRequired");
}

#[test]
fn only_expired_sessions_are_pruned_by_the_command_and_by_the_worker() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let sql = pds.sql();
    sql.execute(
        "INSERT INTO sessions (id, account_id, kind, expires_at)
         SELECT n, a.id, 'password', now() - n * interval '1 minute' FROM accounts a, generate_series(1, 505) n;
         INSERT INTO spent_service_tokens VALUES ('old', now()), ('live', now() + interval '1 hour')",
    );
    pds.cli(&["sessions", "prune", "--limit", "1001"]).fails("--limit");
    let busy = pds.sql();
    busy.execute("BEGIN; SELECT FROM sessions WHERE id = 505 FOR UPDATE");
    assert_eq!(pds.cli(&["sessions", "prune", "--limit", "2"]).ok(), json!({ "deleted": 2 }));
    assert_eq!(sql.count("sessions WHERE id IN (503, 504)"), 0);
    busy.execute("COMMIT");

    pds.set("ATOLL_WORKER_MAX_BATCHES", 1).set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    eventually("one batch", || sql.count("audit_log WHERE actor = 'worker'") == 1);
    assert_eq!(sql.count("spent_service_tokens"), 1);
    assert_eq!((sql.count("sessions"), sql.count("spent_service_tokens WHERE digest = 'live'")), (4, 1));
    assert_eq!(sql.count("sessions WHERE id <= 3"), 3);
    assert_eq!(sql.count("audit_log WHERE operation = 'atoll.sessions.prune'"), 2);
    refresh(&pds, &alice).ok();
}
