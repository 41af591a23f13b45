//! Limits that one account, network or app has of its own.

use super::{DESCRIBE, from, limited};
use crate::{
    blobs::content,
    harness::*,
    oauth::{stage::*, surfer::Surfer},
};

fn limit(response: Response) -> Option<u32> {
    response.header("ratelimit-limit").map(|limit| limit.parse().unwrap())
}

#[test]
fn an_account_has_its_own_quotas_on_every_node_at_once() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 1).env("ATOLL_REPO_MAX_ACCOUNT_BYTES", 3000).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let upload = |account: &Account, seed| account.upload("application/octet-stream", content(seed, 100));
    let large = |account: &Account| account.create(json!({ "$type": "com.example.note", "text": "x".repeat(5000) }));
    upload(&alice, 1).ok();
    upload(&alice, 2).fails(400, "BlobQuotaExceeded");
    large(&alice).fails(400, "RepoQuotaExceeded").mentions("3000 bytes");

    let raise = ["limits", "set", "alice.test", "ATOLL_REPO_MAX_ACCOUNT_BYTES=1MB", "blob_max_account_count=2"];
    let own = json!({ "ATOLL_REPO_MAX_ACCOUNT_BYTES": 1_000_000, "ATOLL_BLOB_MAX_ACCOUNT_COUNT": 2 });
    assert_eq!(pds.cli(&raise).ok(), json!({ "subject": alice.did, "limits": own }));
    large(&alice).ok();
    upload(&alice, 2).ok();
    upload(&alice, 3).fails(400, "BlobQuotaExceeded").mentions("hold 2 blobs");
    large(&bob).fails(400, "RepoQuotaExceeded");
    assert_eq!(pds.cli(&["accounts", "show", "alice.test"]).ok()["quotas"]["repoBytes"], 1_000_000);
    assert_eq!(pds.cli(&["limits", "show"]).ok()["subjects"], json!({ &alice.did: own }));

    let archive = pds.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes();
    let import = bob.post("/xrpc/com.atproto.repo.importRepo").body("application/vnd.ipld.car", archive);
    import.fails(400, "RepoQuotaExceeded");
    pds.cli(&["limits", "set", "bob@example.com", "ATOLL_REPO_MAX_ACCOUNT_BYTES=20 kB"]).ok();
    import.send().expect(200);

    let left = pds.cli(&["limits", "clear", &alice.did, "ATOLL_REPO_MAX_ACCOUNT_BYTES"]).ok();
    assert_eq!(left["limits"], json!({ "ATOLL_BLOB_MAX_ACCOUNT_COUNT": 2 }));
    large(&alice).fails(400, "RepoQuotaExceeded").mentions("3000 bytes");
    assert_eq!(pds.sql().count("audit_log WHERE operation LIKE 'atoll.limits.%' AND actor = 'operator'"), 3);

    for (subject, change, reason) in [
        ("alice.test", "ATOLL_SIGN_IN_RATE_LIMIT=1000", "guessing"),
        ("192.0.2.0/24", "ATOLL_LOGIN_RATE_LIMIT=0", "guessing"),
        ("192.0.2.0/24", "ATOLL_ADMIN_RATE_LIMIT=0", "guessing"),
        ("192.0.2.0/24", "ATOLL_BLOB_MAX_ACCOUNT_COUNT=1", "only for an account"),
        ("alice.test", "ATOLL_SIGN_UP_RATE_LIMIT=1", "only for a network"),
        ("192.0.2.0/33", "xrpc=1", "CIDR"),
        ("alice.test", "ATOLL_XRPC_RATE_LIMIT=lots", "whole number"),
        ("alice.test", "PORT=1", "not a quota or rate limit"),
        ("alice.test", "xrpc", "NAME=VALUE"),
    ] {
        pds.cli(&["limits", "set", subject, change]).fails(reason);
    }
}

#[test]
fn budgets_follow_an_account_an_app_and_the_narrowest_network() {
    let pds =
        limited(500).env("ATOLL_RATE_LIMIT_BACKEND", "postgres").env("ATOLL_WRITE_POINTS_HOURLY_LIMIT", 3).start();
    let other = pds.node().start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let app = OauthApp::loopback(&pds, GENERIC);
    let tokens = app.grant(&mut Surfer::signed_in(&pds, &bob));
    alice.create(post("One.")).ok();
    alice.create(post("Two.")).fails(429, "RateLimitExceeded");

    let set = |changes: &[&str]| pds.cli(&[&["limits", "set"], changes].concat()).ok();
    std::thread::scope(|threads| {
        threads.spawn(|| set(&["alice.test", "ATOLL_WRITE_POINTS_HOURLY_LIMIT=6", "xrpc=700"]));
        threads.spawn(|| set(&["192.0.2.77/24", "xrpc=900"]));
        threads.spawn(|| set(&["192.0.2.1", "xrpc=1"]));
        threads.spawn(|| set(&[&app.id, "xrpc=800"]));
    });
    let seen = |client: &Client| limit(client.get(DESCRIBE).send());
    // A busy machine can keep a node from its turn.
    for node in [&pds, &other] {
        eventually("the node has heard", || {
            [seen(&from(node, "192.0.2.2")), seen(&alice.at(node))] == [Some(900), Some(700)]
                && from(node, "192.0.2.1").get(DESCRIBE).send().status == 429
        });
    }
    eventually("the app has its own", || limit(app.query(&tokens, GET_SESSION)) == Some(800));
    assert_eq!([seen(&from(&pds, "192.0.3.2")), seen(&bob)], [Some(500); 2]);
    assert_eq!(seen(&pds.with_token("not.a.token")), Some(500));
    alice.at(&other).create(post("Two.")).ok();
    alice.create(post("Three.")).fails(429, "RateLimitExceeded").mentions("6 in 1h");

    let shown = pds.cli(&["accounts", "show", "alice.test"]).ok();
    let points =
        json!({ "name": "ATOLL_WRITE_POINTS_HOURLY_LIMIT", "limit": 6, "windowSeconds": 3600, "own": true, "used": 6 });
    assert!(shown["budgets"].as_array().unwrap().contains(&points), "{shown}");

    assert_eq!(pds.cli(&["limits", "clear", "192.0.2.0/24"]).ok()["limits"], json!({}));
    eventually("the network has none", || seen(&from(&other, "192.0.2.2")) == Some(500));
    pds.cli(&["accounts", "delete", "alice.test", "--yes"]).succeeds();
    assert_eq!(pds.sql().count("own_budgets"), 2);
}
