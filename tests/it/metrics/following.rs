//! A request's id, its refusal and its trace.

use std::collections::BTreeSet;

use atoll::{base::db::AccountId, store::account::refusal};

use super::{monitored, series};
use crate::{harness::*, proxy::add_appview};

const CREATE: &str = "com.atproto.repo.createRecord";
const PROXIED: &str = "app.bsky.graph.getMutes";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn id(reply: &Response) -> String {
    reply.header("x-request-id").expect("every reply has an id").to_owned()
}

fn logged(pds: &Pds, reply: &Response) -> Value {
    serde_json::from_str(&pds.wait_for_log(&id(reply))).unwrap()
}

/// Of the first account, as another process reads them.
fn kept(pds: &Pds) -> impl Fn() -> Vec<refusal::Refusal> + use<> {
    let db = pds.app().db;
    move || RUNTIME.block_on(async { refusal::recent(&db.conn().await.unwrap(), AccountId(1)).await.unwrap() })
}

#[test]
fn a_refusal_is_logged_once_under_its_id_and_kept_for_its_account() {
    let (server, appview) = add_appview(monitored().env("ATOLL_LOG_FORMAT", "json").env("ATOLL_LOG_LEVEL", "info"));
    let server = server.env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_RECORD_WRITE_RATE_LIMIT", 1);
    let mut pds = server.env("ATOLL_BLOB_MAX_ACCOUNT_BYTES", 4).start();
    let [alice, bob] = ["alice.test", "bob.test"].map(|handle| pds.sign_up(handle));
    let replies = [
        alice.create(post("hello")).send().expect(200),
        pds.get("/").header("x-request-id", "chosen").send(),
        pds.request("OPTIONS", "/xrpc/_health").send(),
        pds.get("/private-path?private-query").send().expect(404),
    ];
    let ids: BTreeSet<_> = replies.iter().map(id).collect();
    assert!(ids.len() == 4 && ids.iter().all(|id| id.len() == 16), "{ids:?}");
    assert!(replies[0].header("access-control-expose-headers").unwrap().contains("X-Request-Id"));
    assert_eq!(logged(&pds, &replies[3])["method"], "other");

    let limited = [&alice, &alice, &alice, &bob].map(|who| who.create(post("more")).fails(429, "RateLimitExceeded"));
    let line = logged(&pds, &limited[0]);
    assert_eq!([&line["did"], &line["method"], &line["error"]], [&*alice.did, CREATE, "RateLimitExceeded"]);
    assert_eq!(logged(&pds, &limited[3])["did"], bob.did);
    assert!(!pds.log().contains(&id(&limited[1])));

    appview.answer(|_| Reply::json(400, json!({ "error": "BlockedActor", "message": "private-words" })));
    let line = logged(&pds, &alice.query(PROXIED, &[]).fails(400, "BlockedActor"));
    assert_eq!([&line["did"], &line["method"], &line["error"]], [&*alice.did, PROXIED, "BlockedActor"]);
    assert_eq!(line["upstream"], true);
    appview.answer(|_| Reply::json(400, json!({ "error": "private-name\n" })));
    assert_eq!(logged(&pds, &bob.query(PROXIED, &[]).send())["error"], "InvalidRequest");
    let forged = pds.with_token(&format!("{}A", alice.access)).query("com.atproto.server.getSession", &[]).send();
    assert_eq!(logged(&pds, &forged)["did"], Value::Null);
    alice.upload("text/plain", "too much").fails(400, "BlobQuotaExceeded");
    assert_eq!(series(&pds)[r#"quota_refusals_total{quota="blob"}"#], 1.0);
    assert!(["private-", &alice.access].iter().all(|secret| !pds.log().contains(secret)), "{}", pds.log());

    let kept = kept(&pds);
    let three = eventually_some("three refusals", || Some(kept()).filter(|all| all.len() == 3));
    let names: Vec<_> = three.iter().map(|refusal| (refusal.error.as_str(), refusal.count)).collect();
    assert_eq!(names, [("BlobQuotaExceeded", 1), ("BlockedActor", 1), ("RateLimitExceeded", 3)]);
    assert_eq!((&three[1].reason, &three[2].request_id), (&None, &id(&limited[2])));
    assert!(three[2].reason.as_ref().unwrap().contains("budget record_write"));

    (0..25).for_each(|n| drop(alice.query(&format!("com.example.method{n}"), &[]).send().expect(400)));
    eventually("the oldest to make room", || {
        kept()[0].method == "com.example.method24" && pds.sql().count("account_refusals WHERE account_id = 1") == 20
    });
    pds.sql().execute("UPDATE account_refusals SET last_at = last_at - interval '8 days' WHERE account_id = 1");
    assert!(kept().is_empty());
    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    eventually("only Bob's to be left", || pds.sql().count("account_refusals") == 2);
}

#[test]
fn traces_continue_their_parent_hold_nothing_private_and_never_hold_up_a_request() {
    let collector = Mock::start(|_| Reply::json(200, json!({})));
    let (server, appview) =
        add_appview(monitored().env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("{}/otlp/", collector.url)));
    let directory = Pds::start();
    let server = server.env("ATOLL_PLC_DIRECTORY_URL", directory.plc_url());
    let mut pds = server.env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a2V5==, x-team=pds").start();
    let alice = pds.sign_up("alice.test");
    let parent = format!("00-{TRACE}-00f067aa0ba902b7-01");
    let written = alice.create(post("private-words")).header("traceparent", &parent).send().expect(200);
    appview.answer(|_| Reply::status(503));
    alice.query(PROXIED, &[("cursor", "private-query")]).header("traceparent", &parent).send().expect(503);
    pds.get("/health").header("traceparent", format!("00-{TRACE}-00f067aa0ba902b7-00")).ok();
    let malformed =
        ["", "00-1-2-01", &format!("00-{TRACE}-0000000000000000-01"), &format!("ff-{TRACE}-00f067aa0ba902b7-01")];
    malformed.iter().for_each(|parent| drop(pds.get("/private-path").header("traceparent", parent).send()));
    pds.stop();

    let batches = collector.requests();
    assert_eq!((&*batches[0].path, batches[0].header("authorization")), ("/otlp/v1/traces", Some("Basic a2V5==")));
    let spans_of = |batch: &Received| batch.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().cloned();
    let spans: Vec<Value> = batches.iter().flat_map(|batch| spans_of(batch).unwrap()).collect();
    let named = |name: &str| spans.iter().filter(|span| span["name"] == name).collect::<Vec<_>>();
    let children = |name: &str| -> BTreeSet<String> {
        let parent = &named(name)[0]["spanId"];
        spans.iter().filter(|span| span["parentSpanId"] == *parent).map(|span| text(&span["name"])).collect()
    };
    let (write, read) = (named(CREATE)[0], named(PROXIED)[0]);
    assert_eq!([&write["traceId"], &write["parentSpanId"]], [TRACE, "00f067aa0ba902b7"]);
    assert!(write["attributes"].to_string().contains(&id(&written)));
    assert_eq!([&write["status"]["code"], &read["status"]["code"]], [0, 2]);
    assert!(children(CREATE).contains("commit"));
    assert!(children(PROXIED).contains("probe") && children(PROXIED).contains("proxy"));
    let sign_up = children("com.atproto.server.createAccount");
    assert!(sign_up.contains("statement") && sign_up.contains("fetch"), "{sign_up:?}");
    assert!(named("/health").iter().all(|span| span["traceId"] != TRACE));
    assert_eq!(named("other").iter().filter(|span| span["traceId"] != TRACE && span["parentSpanId"] == "").count(), 4);
    let all = json!(spans).to_string();
    assert!(
        ["private-", "SELECT", "INSERT", PASSWORD, &alice.access, &alice.did].iter().all(|text| !all.contains(text))
    );

    collector.answer(|_| Reply::status(500));
    pds.set("OTEL_TRACES_SAMPLER_ARG", 0).restart();
    alice.at(&pds).create(post("not traced")).ok();
    pds.get("/health").header("traceparent", &parent).ok();
    pds.wait_for_log("sending traces");
    assert_eq!(series(&pds)[r#"trace_spans_total{outcome="failed"}"#], 1.0);
    pds.stop();
    pds.set("OTEL_TRACES_SAMPLER_ARG", 2).refuses_to_start("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1");
}
