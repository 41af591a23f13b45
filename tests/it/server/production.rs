//! What differs under `atoll serve`, and in maintenance.

use crate::harness::*;

#[test]
fn plain_http_is_redirected_and_https_gets_hsts() {
    let pds = Pds::builder().production().start();
    let public = pds.with_header("host", "other.example.net");
    let moved = public.get("/xrpc/_health?a=b").send().expect(301);
    assert_eq!(moved.header("location"), Some("https://pds.example.com/xrpc/_health?a=b"));
    public.post("/xrpc/com.atproto.server.createSession").header("x-forwarded-proto", "http").send().expect(307);
    let secure = public.get("/health").header("x-forwarded-proto", "https").send().expect(200);
    assert_eq!(secure.header("strict-transport-security"), Some("max-age=31536000"));
    for host in ["localhost:4000", "127.0.0.1", "[::1]:4000", "10.0.0.7:4000"] {
        pds.get("/health/ready").header("host", host).ok();
    }
}

#[test]
fn a_trusted_proxy_is_told_what_it_fails_to_say() {
    let pds = Pds::builder().production().env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1").start();
    let warnings = || pds.log().matches("no usable X-Forwarded-For").count();
    let request = pds.get("/robots.txt").header("host", "pds.example.com").header("x-forwarded-for", "192.0.2.1");
    let over = |scheme| request.clone().header("x-forwarded-proto", scheme);
    let statuses = ["HTTPS", "https, http", "Wss ,ws", "http, https", "HTTP"].map(|scheme| over(scheme).send().status);
    assert_eq!(statuses, [200, 200, 200, 301, 301]);
    for request in [request.clone(), over(""), over("on")] {
        request.fails(400, "InvalidRequest").mentions("X-Forwarded-Proto");
    }
    pds.get("/health/ready").header("host", "10.0.0.7:4000").ok();
    assert_eq!(warnings(), 0);

    for address in ["192.0.2.1:51000", "unknown"] {
        over("https").header("x-forwarded-for", address).send().expect(200);
    }
    pds.wait_for_log("no usable X-Forwarded-For");
    assert_eq!(warnings(), 1);
}

#[test]
fn the_health_check_is_uncached_unmetered_and_only_a_get() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_XRPC_RATE_LIMIT", 1).start();
    for _ in 0..3 {
        let reply =
            pds.get("/xrpc/_health").header("atproto-proxy", "did:web:app.example.com#service").send().expect(200);
        assert_eq!(reply.header("cache-control"), Some("no-store"));
        assert_eq!(reply.header("strict-transport-security"), None);
        assert_eq!(reply.json(), json!({ "version": env!("CARGO_PKG_VERSION") }));
    }
    pds.post("/xrpc/_health").fails(400, "InvalidRequest");
    assert!(pds.get("/robots.txt").send().expect(200).text().ends_with("User-agent: *\nAllow: /\n"));
}

#[test]
fn read_only_mode_refuses_every_post_and_keeps_reads_going() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    alice.create(post("before")).ok();
    pds.set("ATOLL_READ_ONLY", true)
        .set("ATOLL_METRICS_ENABLED", true)
        .set("ATOLL_EVENT_RETENTION_ENABLED", true)
        .restart();

    for path in ["/xrpc/com.atproto.repo.createRecord", "/xrpc/com.example.proxied", "/oauth/token", "/account/login"] {
        let refusal = alice.post(path).body("application/json", "{not even json").fails(503, "ServiceUnavailable");
        assert!(refusal.header("retry-after").is_some());
    }
    assert_eq!(alice.export().texts(), ["before"]);
    alice.query("com.atproto.server.getSession", &[]).ok();
    alice.query("app.bsky.actor.getPreferences", &[]).ok();
    assert_eq!(pds.subscribe_from(0).next_commit().repo, alice.did);
    pds.get("/health/ready").ok();
    let scrape = pds.admin().get("/metrics").send().expect(200).text();
    let workers: Vec<_> = scrape
        .lines()
        .filter(|line| line.starts_with("atoll_worker_expected") || line.starts_with("atoll_worker_present"))
        .collect();
    assert!(workers.len() >= 16 && workers.iter().all(|line| line.ends_with(" 0")), "{workers:#?}");
}
