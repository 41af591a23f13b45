use super::*;

#[test]
fn status_sets_each_relays_cursor_against_ours_and_names_the_repair() {
    let relay = Mock::start(|_| Reply::status(500));
    let pds = with_relays([&relay]).start();
    pds.sign_up("alice.test").create(post("hello")).ok();
    let newest: i64 = pds.sql().value("SELECT max(seq) FROM events", &[]);
    let view = |status: u16, answer: Value| {
        relay.answer(move |_| Reply::json(status, answer.clone()));
        let mut report = pds.cli(&["relays", "status"]).ok();
        assert_eq!(report["healthy"], report["relays"][0]["repair"].is_null());
        report["relays"][0].take()
    };
    let host = |status: &str, seq: i64| view(200, json!({ "status": status, "seq": seq, "accountCount": 1 }));
    let advises = |view: Value, words: &str| assert!(text(&view["repair"]).contains(words), "{view}");

    let level = json!({ "relay": relay.url, "status": "active", "cursor": newest - 1, "lag": 1, "accountCount": 1 });
    assert_eq!(host("active", newest - 1), level);
    let asked = relay.next_request();
    assert_eq!(
        (asked.path.as_str(), asked.param("hostname")),
        ("/xrpc/com.atproto.sync.getHostStatus", Some(HOSTNAME.into()))
    );
    advises(host("offline", newest), "atoll relays request-crawl");
    advises(host("throttled", newest), "higher limits");
    advises(host("banned", newest), "lift the ban");
    advises(host("active", i64::MAX), "reset");
    advises(view(404, json!({ "error": "HostNotFound" })), "atoll relays request-crawl");
    assert_eq!(view(200, json!({ "status": "\u{1b}[31m", "seq": -1 }))["status"], "other");
    for (status, answer) in [(501, json!({})), (200, json!("nonsense")), (200, json!({ "pad": "x".repeat(4096) }))] {
        assert_eq!(view(status, answer)["status"], "unavailable");
    }
    pds.sql().execute("UPDATE events SET created_at = now() - interval '1 hour'");
    advises(host("active", newest - 1), "WebSockets");
    assert!(host("active", newest)["repair"].is_null());
    pds.sql().execute("UPDATE events SET created_at = now() - interval '8 days'");
    advises(host("active", newest - 1), "atoll repos announce --all");

    let ahead = host("idle", 1000);
    assert_eq!(ahead["lag"], newest - 1000);
    advises(ahead, "atoll events advance --to 1000");
    pds.cli(&["events", "advance", "--to", "1000"]).ok();
    assert_eq!(host("active", 1000)["lag"], 0);
    pds.cli(&["repos", "announce", "--all", "--resign"]).ok();
    assert_eq!(pds.subscribe_from(1000).kinds(3), ["#identity", "#account", "#sync"]);
    assert!(relay.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn status_compares_one_account() {
    let relay = Mock::start(|_| Reply::status(500));
    let pds = with_relays([&relay]).start();
    let alice = pds.sign_up("alice.test");
    let rev = alice.create(post("hello")).ok()["commit"]["rev"].take();
    let view = |status: u16, answer: Value| {
        let did = alice.did.clone();
        relay.answer(move |request| match request.param("did") == Some(did.clone()) {
            true => Reply::json(status, answer.clone()),
            false => Reply::json(200, json!({ "status": "active" })),
        });
        let mut report = pds.cli(&["relays", "status", "--did", &alice.did]).ok();
        assert_eq!(report["healthy"], report["relays"][0]["account"]["repair"].is_null());
        assert_eq!(report["account"]["did"], alice.did);
        report["relays"][0]["account"].take()
    };
    let advises = |view: Value, words: &str| assert!(text(&view["repair"]).contains(words), "{view}");
    let announce = format!("atoll repos announce {}", alice.did);

    assert_eq!(view(200, json!({ "active": true, "rev": rev })), json!({ "status": "active", "rev": rev }));
    advises(view(404, json!({ "error": "RepoNotFound" })), &announce);
    advises(view(200, json!({ "active": false, "status": "desynchronized" })), &announce);
    advises(view(200, json!({ "active": false, "status": "throttled" })), "account limit");
    advises(view(200, json!({ "active": true, "rev": "7777777777777" })), &format!("{announce} --resign"));
    let older = json!({ "active": true, "rev": "3222222222222" });
    assert!(view(200, older.clone())["repair"].is_null(), "the commit is only seconds old");
    pds.sql().execute("UPDATE repos SET rev = rev - 3600000000 * 1024");
    advises(view(200, older), &announce);

    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    advises(view(200, json!({ "active": true, "rev": rev })), &announce);
    assert!(view(200, json!({ "active": false, "status": "deactivated" }))["repair"].is_null());
    pds.cli(&["relays", "status", "--did", "did:web:nobody.example.com"]).fails("not found");
}

#[test]
fn status_shows_why_the_last_crawl_request_was_refused_until_one_is_accepted() {
    let relay = Mock::start(|_| Reply::status(500));
    let pds = with_relays([&relay]).start();
    let after = |crawl: fn() -> Reply| {
        let unknown = || Reply::json(404, json!({ "error": "HostNotFound" }));
        relay.answer(move |request| if request.method == "POST" { crawl() } else { unknown() });
        let asked = pds.cli(&["relays", "request-crawl"]);
        assert!(!asked.stdout.contains("own words") && !asked.stderr.contains("own words"));
        (asked.json()["relays"][0]["outcome"].take(), pds.cli(&["relays", "status"]).ok()["relays"][0].take())
    };
    let (outcome, view) = after(|| Reply::json(401, json!({ "error": "DomainBan", "message": "its own words" })));
    assert_eq!([&outcome, &view["lastRefusal"]["outcome"]], ["host_banned"; 2]);
    assert_eq!(view["lastRefusal"]["reason"], "401 Unauthorized: DomainBan: its own words");
    assert!(text(&view["repair"]).contains("lift the ban"), "{view}");

    // Indigo answers so once its own probe has timed out.
    let (outcome, view) = after(|| {
        let message = format!("own words \u{1b}[2J\0\u{202e}\n{}", "é".repeat(1000));
        let body = json!({ "error": "HostNotFound", "message": message }).to_string();
        Reply::status(400).chunk(std::time::Duration::from_millis(5200), body)
    });
    let reason = text(&view["lastRefusal"]["reason"]);
    assert!(reason.contains(r"own words \u{1b}[2J\0\u{202e}\néé") && reason.chars().count() < 400, "{reason}");
    assert!(outcome == "rejected" && text(&view["repair"]).contains("lastRefusal"), "{view}");
    assert_eq!(after(|| Reply::bytes(502, "text/html", "<html>")).1["lastRefusal"]["reason"], "502 Bad Gateway");
    assert_eq!(pds.sql().count("audit_log WHERE details::text LIKE '%own words%'"), 0);
    assert_eq!(after(|| Reply::status(200)).1["lastRefusal"], Value::Null);
}

#[test]
fn a_relay_that_has_seen_nothing_or_drops_accounts_is_not_healthy() {
    let relay = Mock::start(|_| Reply::status(500));
    let pds = with_relays([&relay]).start();
    let repair = |host: Value, status: u16, repo: Value| {
        relay.answer(move |request| match request.param("did") {
            Some(_) => Reply::json(status, repo.clone()),
            None => Reply::json(200, host.clone()),
        });
        let report = pds.cli(&["relays", "status"]).ok();
        assert_eq!(report["healthy"], report["relays"][0]["repair"].is_null());
        report["relays"][0]["repair"].as_str().unwrap_or_default().to_owned()
    };
    let unknown = || json!({ "error": "RepoNotFound" });
    let fresh = || json!({ "status": "active", "seq": -1 });
    assert_eq!(repair(fresh(), 404, unknown()), "", "there is nothing to see yet");
    pds.sign_up("alice.test");
    for host in [fresh(), json!({ "status": "active", "seq": 0 }), json!({ "status": "active", "accountCount": 0 })] {
        assert!(repair(host, 404, unknown()).starts_with("Run `atoll repos announce --all`"));
    }

    let level = || json!({ "status": "active", "seq": 1, "accountCount": 100 });
    for status in ["throttled", "host-throttled"] {
        assert!(repair(level(), 200, json!({ "active": false, "status": status })).contains("account limit"));
    }
    assert_eq!(repair(level(), 404, unknown()), "");
    pds.sql().execute(
        "INSERT INTO accounts (did, handle, email, password_hash, signing_key)
         SELECT 'did:web:' || name, name, name, '', '' FROM generate_series(1, 100) n, concat('n', n, '.test') name",
    );
    assert!(repair(level(), 404, unknown()).contains("account limit"));
    assert_eq!(repair(level(), 200, json!({ "active": true })), "");
}
