//! Where a request goes, in whose name, and what crosses with it.

use super::*;

const REPORT: &str = "com.atproto.moderation.createReport";
const OZONE: &str = "tools.ozone.invented.tomorrow";

#[test]
fn each_method_has_its_default_service_and_a_header_overrides_it() {
    let [moderation, reports, other] = ["atproto_labeler"; 3].map(Service::start);
    let (mut pds, appview, alice) =
        with_appview(Pds::builder().env("ATOLL_MOD_SERVICE_PROXY", &moderation.name.reference));
    let report = json!({ "reasonType": "com.atproto.moderation.defs#reasonSpam" });

    for nsid in [QUERY, "com.example.anything"] {
        alice.query(nsid, &[]).header("atproto-proxy", "").ok();
        appview.expect_call(&alice, nsid);
    }
    alice.query(OZONE, &[]).ok();
    moderation.expect_call(&alice, OZONE);
    alice.procedure(REPORT, report.clone()).ok();
    assert_eq!(moderation.expect_call(&alice, REPORT).json(), report);

    pds.set("ATOLL_REPORT_SERVICE_PROXY", &reports.name.reference).restart();
    alice.procedure(REPORT, report.clone()).ok();
    reports.expect_call(&alice, REPORT);
    for nsid in [REPORT, OZONE, PROCEDURE] {
        via(&alice, &other.name).procedure(nsid, report.clone()).ok();
        other.expect_call(&alice, nsid);
    }
    assert_eq!([&appview, &moderation, &reports].map(|service| service.requests().len()), [2, 2, 1]);
}

#[test]
fn an_unconfigured_destination_is_not_implemented_and_a_malformed_one_stops_the_start() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for nsid in [QUERY, "app.bsky.feed.getTimeline", "app.bsky.feed.getFeed"] {
        alice.query(nsid, &[]).fails(501, "MethodNotImplemented").mentions("ATOLL_APPVIEW_PROXY");
    }
    alice.query(OZONE, &[]).fails(501, "MethodNotImplemented").mentions("ATOLL_MOD_SERVICE_PROXY");
    alice.procedure(REPORT, json!({})).fails(501, "MethodNotImplemented");
    let service = Service::start("chat");
    via(&alice, &service.name).query(QUERY, &[]).ok();

    pds.stop();
    let wrong = [
        ("ATOLL_APPVIEW_PROXY", "https://api.example.com"),
        ("ATOLL_MOD_SERVICE_PROXY", "did:web:mod.example.com"),
        ("ATOLL_REPORT_SERVICE_PROXY", "did:web:mod.example.com#"),
        ("ATOLL_IMAGE_CDN_URL_PATTERN", "http://cdn.example.com/%s/%s/%s"),
        ("ATOLL_IMAGE_CDN_URL_PATTERN", "https://cdn.example.com/%s/%s"),
        ("ATOLL_PROXY_EXTRA_HEADERS", "x-fine, Cookie"),
    ];
    for (name, value) in wrong {
        pds.set(name, value).refuses_to_start(name);
        pds.unset(name);
    }
}

#[test]
fn every_request_gets_a_fresh_token_that_lasts_a_minute() {
    let (_pds, appview, alice) = with_appview(Pds::builder());
    let [first, second] = [(); 2].map(|()| {
        alice.query(QUERY, &[]).ok();
        claims(&appview.expect_call(&alice, QUERY), &alice)
    });
    assert_ne!(first["jti"], second["jti"]);
    alice.get(&format!("/xrpc/{QUERY}/")).ok();
    assert_eq!(claims(&appview.mock.next_request(), &alice)["lxm"], QUERY);
    let (issued, expires) = (first["iat"].as_i64().unwrap(), first["exp"].as_i64().unwrap());
    assert_eq!(expires - issued, 60);
    assert!((issued - jiff::Timestamp::now().as_second()).abs() < 600, "times are in seconds");
}

#[test]
fn only_listed_headers_cross_and_status_query_and_body_are_kept() {
    let (_pds, appview, alice) = with_appview(Pds::builder().env("ATOLL_PROXY_EXTRA_HEADERS", "X-Trace"));
    let refusal = r#"{ "error": "RateLimitExceeded", "message": "slow down", "more": 1 }"#;
    let back = [("retry-after", "7"), ("content-language", "mg"), ("atproto-content-labelers", STRANGER)];
    appview.answer(move |_| {
        let reply = Reply::bytes(429, "application/json", refusal).header("set-cookie", "a=b").header("x-secret", 1);
        let reply = reply.header("access-control-allow-origin", "https://elsewhere.example.com");
        back.iter().fold(reply, |reply, (name, value)| reply.header(name, value))
    });
    let out = ["accept-language", "atproto-accept-labelers", "x-atproto-anything", "x-bsky-topics", "x-trace"];
    let kept_back = ["cookie", "dpop", "origin", "user-agent", "x-forwarded-for", "content-type"];
    let query = ["actors=a%20b+c"; 25].join("&");
    let request = via(&alice, &appview.name).get(&format!("/xrpc/com.example.foo?{query}"));
    let response = out.iter().chain(&kept_back).fold(request, |request, name| request.header(name, "mine")).send();

    assert_eq!((response.status, response.text().as_str()), (429, refusal));
    assert!(back.iter().all(|(name, value)| response.header(name) == Some(value)), "{:?}", response.headers);
    assert_eq!((response.header("set-cookie"), response.header("x-secret")), (None, None));
    assert_eq!(response.headers.get_all("access-control-allow-origin").iter().collect::<Vec<_>>(), ["*"]);
    assert!(response.header("access-control-expose-headers").unwrap().contains("Retry-After"));
    let seen = appview.expect_call(&alice, "com.example.foo");
    assert_eq!(seen.query, query);
    let names = |mine: bool| {
        let headers = seen.headers.iter().filter(|(_, value)| (*value == "mine") == mine);
        headers.map(|(name, _)| name.as_str()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names(true), out.into());
    assert_eq!(names(false), ["accept-encoding", "authorization", "host", "user-agent"].into());
    assert_eq!(seen.header("accept-encoding"), Some("identity"));

    appview.answer(|_| Reply::json(500, json!({ "error": "InternalServerError", "message": "theirs" })));
    alice.query(QUERY, &[]).fails(502, "InternalServerError").mentions("theirs");
    let elsewhere = format!("{}/elsewhere", appview.url);
    appview.answer(move |_| Reply::status(302).header("location", &elsewhere));
    assert_eq!(alice.query(QUERY, &[]).send().expect(302).header("location"), None);
    assert_eq!(appview.requests().len(), 3);
}

#[test]
fn bodies_cross_byte_for_byte_in_any_encoding() {
    let (_pds, appview, alice) = with_appview(Pds::builder());
    let noise: Vec<u8> = (0..700_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    appview.answer(|request| Reply::bytes(200, "image/png", request.body.clone()).header("content-encoding", "zstd"));
    let upload = alice.post("/xrpc/com.example.echo").body("image/png", noise.clone());
    let response = upload.header("content-encoding", "zstd").header("accept-encoding", "zstd, br").send().expect(200);
    assert!(response.body == noise);
    assert_eq!(
        (response.header("content-encoding"), response.header("content-length")),
        (Some("zstd"), Some("700000"))
    );
    let seen = appview.next_request();
    let sent = ["content-type", "content-encoding", "content-length", "accept-encoding"].map(|name| seen.header(name));
    assert_eq!(sent, ["image/png", "zstd", "700000", "zstd, br"].map(Some));

    alice.procedure(PROCEDURE, Value::Null).send().expect(200);
    assert_eq!(appview.next_request().header("content-length"), Some("0"));
    appview.answer(|_| Reply::json(200, json!({ "feed": [] })));
    let head = alice.request("HEAD", "/xrpc/app.bsky.feed.getTimeline").send().expect(200);
    assert_eq!((appview.next_request().method.as_str(), head.header("content-length")), ("HEAD", Some("11")));
}

#[test]
fn nothing_is_sent_for_a_caller_or_a_method_that_may_not_be_proxied() {
    let moderation = Service::start("atproto_labeler");
    let (pds, appview, alice) = with_appview(Pds::builder().env("ATOLL_MOD_SERVICE_PROXY", &moderation.name.reference));
    let app_session = |name: &str, privileged: bool| {
        let input = json!({ "name": name, "privileged": privileged });
        pds.sign_in(&alice.did, &text(&alice.procedure("com.atproto.server.createAppPassword", input).ok()["password"]))
    };
    let (plain, privileged) = (app_session("plain", false), app_session("privileged", true));

    pds.query(QUERY, &[]).fails(401, "AuthMissing");
    pds.query(OZONE, &[]).fails(401, "AuthMissing");
    for nsid in ["com.atproto.server.GetSession", "com.atproto.server.listapppasswords"] {
        alice.query(nsid, &[]).fails(400, "InvalidToken");
    }
    for nsid in ["chat.bsky.convo.listConvos", "chat.bsky.convo.LISTCONVOS", "chat.bsky.convo.listConvoRequests"] {
        plain.query(nsid, &[]).fails(400, "InvalidToken");
    }
    plain.query("chat.bsky.convo.list%43onvos", &[]).fails(400, "InvalidRequest");
    let did = &appview.name.did;
    for name in ["nonsense", did, &format!("{did}#"), "#id", &format!("{did}#a#b"), &format!("{did}#a b")] {
        alice.query(QUERY, &[]).header("atproto-proxy", name).fails(400, "InvalidRequest").mentions("Atproto-Proxy");
    }
    for name in [format!("{did}#other"), format!("{STRANGER}#bsky_appview"), "did:example:abc#id".into()] {
        alice.query(QUERY, &[]).header("atproto-proxy", &name).fails(400, "InvalidRequest").mentions(&name);
    }
    plain.procedure("com.atproto.server.deleteSession", Value::Null).bearer(&plain.refresh).ok();
    assert_ne!(plain.query(QUERY, &[]).send().status, 200);
    assert!(appview.requests().is_empty() && moderation.requests().is_empty());
    privileged.query("chat.bsky.convo.listConvos", &[]).ok();

    pds.sql().execute("UPDATE accounts SET takedown_ref = 'test'");
    alice.query(QUERY, &[]).fails(401, "AccountTakedown");
    let session = pds.sign_in_request(&alice.did, PASSWORD).with("allowTakendown", true).ok();
    let appealing = Account::from_session(&pds, &session);
    appealing.query(OZONE, &[]).fails(400, "InvalidToken");
    appealing.procedure(REPORT, json!({ "reasonType": "com.atproto.moderation.defs#reasonAppeal" })).ok();
    assert_eq!((appview.requests().len(), moderation.requests().len()), (1, 1));
}

#[test]
fn local_methods_stay_local_whatever_the_header_says() {
    let (_pds, appview, alice) = with_appview(Pds::builder());
    let (through, other) = (via(&alice, &appview.name), Service::start("bsky_appview"));
    let preferences = json!({ "preferences": [{ "$type": "app.bsky.actor.defs#adultContentPref", "enabled": true }] });
    through.procedure("app.bsky.actor.putPreferences", preferences.clone()).ok();
    assert_eq!(through.query("app.bsky.actor.getPreferences", &[]).ok(), preferences);
    assert!(through.query("com.atproto.server.getServiceAuth", &[("aud", STRANGER)]).ok()["token"].is_string());
    assert_eq!(through.query("com.atproto.server.getSession", &[]).ok()["did"], alice.did);
    let input = json!({ "repo": alice.did, "collection": POST, "record": post("here") });
    through.procedure("com.atproto.repo.createRecord", input).ok();
    assert!(appview.requests().is_empty());

    assert_eq!(via(&alice, &other.name).query("app.bsky.actor.getPreferences", &[]).ok(), json!({}));
    other.expect_call(&alice, "app.bsky.actor.getPreferences");
    via(&alice, &other.name).procedure("app.bsky.actor.putPreferences", json!({ "preferences": [] })).ok();
    other.expect_call(&alice, "app.bsky.actor.putPreferences");
    assert_eq!(alice.query("app.bsky.actor.getPreferences", &[]).ok(), preferences);
}

#[test]
fn records_and_handles_from_elsewhere_come_from_the_appview_without_credentials() {
    let (pds, appview, alice) = with_appview(Pds::builder());
    let record = json!({ "uri": format!("at://{STRANGER}/{POST}/1"), "value": post("theirs") });
    let answer = record.clone();
    appview.answer(move |request| match request.param("handle").as_deref() {
        None => Reply::json(200, answer.clone()),
        Some("bob.example.com") => Reply::json(200, json!({ "did": STRANGER })),
        Some(_) => Reply::json(400, json!({ "error": "InvalidRequest" })),
    });
    let resolve = |handle| alice.query("com.atproto.identity.resolveHandle", &[("handle", handle)]);

    assert_eq!(
        alice.query("com.atproto.repo.getRecord", &[("repo", STRANGER), ("collection", POST), ("rkey", "1")]).ok(),
        record
    );
    assert_eq!(resolve("Bob.example.com").ok()["did"], STRANGER);
    resolve("nobody.example.com").send().expect(400);
    alice.get_record(POST, "absent").fails(400, "RecordNotFound");
    assert_eq!(pds.query("com.atproto.identity.resolveHandle", &[("handle", "alice.test")]).ok()["did"], alice.did);
    resolve("nobody.test").fails(400, "HandleNotFound");
    let credentials: Vec<_> =
        appview.requests().iter().map(|request| request.header("authorization").is_some()).collect();
    assert_eq!(credentials, [false; 3]);
}
