//! What each budget covers.

use atoll::base::ratelimit::{Bucket, Charge, Key, memory::Memory};

use super::{DESCRIBE, by_default, from, limited, remaining};
use crate::harness::*;

#[test]
fn the_general_budget_comes_before_routing_and_covers_all_of_xrpc() {
    let pds = limited(7).start();
    let paths =
        [DESCRIBE, "/xrpc/com.example.unknown", "/xrpc/%%", "/xrpc/com.atproto.server.%64escribeServer", "/%78rpc/a"];
    let requests = paths.map(|path| pds.get(path)).into_iter().chain([pds.request("OPTIONS", DESCRIBE)]);
    assert_eq!(requests.map(|request| remaining(&request.send())).collect::<Vec<_>>(), [6, 5, 4, 3, 2, 1]);
    let _firehose = pds.subscribe();

    let refusal =
        pds.post("/xrpc/com.atproto.repo.createRecord").body("text/plain", "{").fails(429, "RateLimitExceeded");
    let header = |name| refusal.header(name).unwrap();
    assert_eq!(
        ["cache-control", "access-control-allow-origin", "ratelimit-limit", "ratelimit-remaining", "ratelimit-policy"]
            .map(header),
        ["no-store", "*", "7", "0", "7;w=300"]
    );
    let resets_in = header("ratelimit-reset").parse::<u64>().unwrap() - atoll::base::runtime::unix_seconds();
    assert!((1..=300).contains(&resets_in) && (1..=300).contains(&header("retry-after").parse::<u32>().unwrap()));
    let message = text(&refusal.json()["message"]);
    let wait = jiff::SignedDuration::from_secs(header("retry-after").parse().unwrap());
    let cause = "too many requests from this address (budget xrpc, 7 in 5m)";
    assert_eq!(message, format!("Rate Limit Exceeded: {cause}. Try again in {wait:#}."));
    assert_eq!(pds.try_subscribe("").unwrap_err(), 429);
    for path in ["/", "/health", "/health/ready", "/xrpc/_health", "/.well-known/did.json"] {
        assert_ne!(pds.get(path).send().status, 429);
    }
}

#[test]
fn each_route_has_its_default_budget_per_address() {
    let pds = by_default().start();
    let routes = [
        ("GET", DESCRIBE, 30_000),
        ("POST", "/xrpc/com.atproto.repo.applyWrites", 6000),
        ("POST", "/xrpc/com.atproto.server.createAccount", 3000),
        ("POST", "/xrpc/com.atproto.identity.updateHandle", 3000),
        ("GET", "/xrpc/com.atproto.server.getSession", 6000),
        ("GET", "/xrpc/com.atproto.identity.resolveHandle", 6000),
        ("POST", "/xrpc/com.atproto.repo.uploadBlob", 2000),
        ("POST", "/xrpc/com.atproto.repo.importRepo", 6000),
        ("GET", "/xrpc/com.atproto.admin.getInviteCodes", 60),
        ("POST", "/oauth/par", 10_000),
        ("POST", "/account/login", 3000),
        ("GET", "/account/login", 10_000),
    ];
    for (n, (method, path, limit)) in (1..).zip(routes) {
        let client = from(&pds, &format!("192.0.2.{n}"));
        let request = if method == "GET" { client.get(path) } else { client.post(path).form(&[]) };
        let reply = request.send();
        assert_eq!(reply.header("ratelimit-policy"), Some(&*format!("{limit};w=300")), "{method} {path}");
        assert_eq!(remaining(&reply), limit - 1, "{method} {path}");
    }
}

#[test]
fn writes_have_a_budget_per_address_and_points_per_account() {
    let pds = limited(100).env("ATOLL_RECORD_WRITE_RATE_LIMIT", 2).env("ATOLL_WRITE_POINTS_HOURLY_LIMIT", 11).start();
    let alice = pds.sign_up("alice.test");
    let at = |address| alice.at(&from(&pds, address));
    assert_eq!([(); 3].map(|()| at("192.0.2.1").create(post("3 points")).send().status), [200, 200, 429]);
    at("192.0.2.2").create(post("9 so far")).ok();
    let refusal = at("192.0.2.3").create(post("12")).fails(429, "RateLimitExceeded");
    assert_eq!((refusal.header("ratelimit-policy"), remaining(&refusal)), (Some("11;w=3600"), 2));
    at("192.0.2.4").delete(POST, "3jzfcijpj2z2a").ok();
    assert_eq!(alice.export().texts().len(), 3);
}

#[test]
fn a_revoked_token_cannot_spend_its_accounts_points() {
    let pds = limited(100).env("ATOLL_WRITE_POINTS_HOURLY_LIMIT", 3).start();
    let stolen = pds.sign_up("alice.test");
    pds.procedure("com.atproto.server.deleteSession", Value::Null).bearer(&stolen.refresh).ok();
    stolen.create(post("revoked")).fails(400, "ExpiredToken");
    stolen.create(json!({ "$type": POST })).fails(400, "InvalidRequest");
    pds.sign_in("alice.test", PASSWORD).create(post("mine")).ok();
}

#[test]
fn a_write_limit_of_zero_lifts_the_general_budget_from_local_writes_only() {
    let pds = limited(1).env("ATOLL_RECORD_WRITE_RATE_LIMIT", 0).start();
    let alice = pds.sign_up("alice.test");
    (0..3).for_each(|_| drop(alice.create(post("free")).ok()));
    alice.create(post("named a proxy")).header("atproto-proxy", "did:web:a.test#b").fails(429, "RateLimitExceeded");
    pds.get(DESCRIBE).fails(429, "RateLimitExceeded");
}

#[test]
fn sign_ins_are_limited_per_identifier_and_per_address() {
    let pds = limited(100).env("ATOLL_SIGN_IN_RATE_LIMIT", 2).env("ATOLL_LOGIN_RATE_LIMIT", 4).start();
    let attempts = ["a.test", " A.test", "a.TEST", "b.test", "c.test", "d.test"];
    assert_eq!(attempts.map(|name| pds.sign_in_request(name, "wrong").send().status), [401, 401, 429, 401, 401, 429]);
    from(&pds, "192.0.2.1").sign_in_request("a.test", "wrong").fails(401, "AuthenticationRequired");
}

#[test]
fn only_failed_guesses_use_up_the_operators_budget() {
    let pds = limited(100).env("ATOLL_ADMIN_RATE_LIMIT", 2).start();
    let alice = pds.sign_up("alice.test");
    let ask = |client: &Client, method| client.query(method, &[("did", &alice.did)]).send().status;
    let (info, export) = ("com.atproto.admin.getAccountInfo", "com.atproto.sync.getRepo");
    let before = remaining(&pds.get(DESCRIBE).send());
    assert_eq!([info, info, info, export, export, export].map(|method| ask(&pds.admin(), method)), [200; 6]);
    assert_eq!(remaining(&pds.get(DESCRIBE).send()), before - 7);

    let guesser = pds.with_basic("admin", "wrong");
    assert_eq!([info, export, info].map(|method| ask(&guesser, method)), [401, 401, 429]);
    assert_eq!(ask(&pds.admin(), info), 429);
}

#[test]
fn windows_close_on_time_and_make_room_and_refusals_do_not_extend_them() {
    let memory = Memory::new(2);
    let charge = |name, cost, now| {
        let verdict = memory.charge(Charge { key: Key::named(Bucket::Xrpc, name), cost, limit: 2 }, now);
        verdict.allowed.then_some((verdict.used, verdict.resets_in))
    };
    assert_eq!(
        [1000, 1100, 1299, 1300].map(|now| charge("a", 1, now)),
        [Some((1, 300)), Some((2, 200)), None, Some((1, 300))]
    );
    assert_eq!((charge("a", -1, 1300), charge("a", -1, 1300)), (Some((0, 300)), Some((0, 300))));
    assert_eq!((charge("b", 2, 1300), charge("c", 1, 1300)), (Some((2, 300)), None));
    assert_eq!(
        (charge("c", 1, 1700), charge("d", 1, 1700), charge("e", 1, 1700)),
        (Some((1, 300)), Some((1, 300)), None)
    );
}
