//! Methods whose token is not for the service that receives it, or whose body names the service.

use super::*;

const GET_FEED: &str = "app.bsky.feed.getFeed";
const GENERATOR: &str = "did:web:feeds.example.com";

#[test]
fn a_feed_gets_a_token_for_its_generator() {
    let (pds, appview, alice) = with_appview(Pds::builder());
    let (other, feed) = (Service::start("bsky_appview"), format!("at://{STRANGER}/app.bsky.feed.generator/"));
    let answer = |request: &Received| match request.param("rkey").as_deref() {
        None => Reply::json(200, json!({ "feed": [] })),
        Some("cats") => Reply::json(200, json!({ "value": { "did": GENERATOR } })),
        Some("nameless") => Reply::json(200, json!({ "value": {} })),
        Some("misnamed") => Reply::json(200, json!({ "value": { "did": "not a DID" } })),
        Some("down") => Reply::status(503),
        Some(_) => Reply::json(400, json!({ "error": "RecordNotFound" })),
    };
    appview.answer(answer);
    other.answer(answer);

    pds.query(GET_FEED, &[("feed", &format!("{feed}cats"))]).fails(401, "AuthMissing");
    pds.query(GET_FEED, &[]).fails(401, "AuthMissing");
    alice.query(GET_FEED, &[]).fails(400, "InvalidRequest");
    alice.query(GET_FEED, &[("feed", "cats")]).fails(400, "InvalidRequest");
    for malformed in [&format!("at://{STRANGER}"), &format!("at://{STRANGER}/{POST}/cats")] {
        alice.query(GET_FEED, &[("feed", malformed)]).fails(400, "UnknownFeed");
    }
    assert!(appview.requests().is_empty());

    for (client, service) in [(Client::clone(&alice), &appview), (via(&alice, &other.name), &other)] {
        assert_eq!(
            client.query(GET_FEED, &[("feed", &format!("{feed}cats")), ("limit", "3")]).ok(),
            json!({ "feed": [] })
        );
        let (lookup, read) = (service.next_request(), service.next_request());
        assert_eq!((lookup.path.as_str(), lookup.header("authorization")), ("/xrpc/com.atproto.repo.getRecord", None));
        assert_eq!(lookup.param("repo").unwrap(), STRANGER);
        assert_eq!((read.path.as_str(), read.param("limit").unwrap().as_str()), ("/xrpc/app.bsky.feed.getFeed", "3"));
        let claims = claims(&read, &alice);
        assert_eq!((&claims["aud"], &claims["lxm"]), (&json!(GENERATOR), &json!("app.bsky.feed.getFeedSkeleton")));
    }
    for rkey in ["nameless", "misnamed", "absent"] {
        alice.query(GET_FEED, &[("feed", &format!("{feed}{rkey}"))]).fails(400, "UnknownFeed");
    }
    alice.query(GET_FEED, &[("feed", &format!("{feed}down"))]).fails(502, "UpstreamFailure");
    assert_eq!(appview.requests().iter().filter(|request| request.path.ends_with("getFeed")).count(), 1);
}

#[test]
fn push_registration_goes_where_its_body_says_unless_a_header_says_otherwise() {
    let (pds, appview, alice) = with_appview(Pds::builder());
    let (notifier, other) = (Service::start("bsky_notif"), Service::start("other"));
    let input =
        |did: &str| json!({ "serviceDid": did, "token": "device", "platform": "ios", "appId": "com.example.app" });
    for nsid in ["app.bsky.notification.registerPush", "app.bsky.notification.unregisterPush"] {
        for service in [&appview, &notifier] {
            let compressed = gzip(input(&service.name.did).to_string().as_bytes());
            let request = alice.post(&format!("/xrpc/{nsid}")).body("application/json", compressed);
            request.header("content-encoding", "gzip").ok();
            let seen = service.expect_call(&alice, nsid);
            assert_eq!((seen.json(), seen.header("content-encoding")), (input(&service.name.did), None));
        }
        via(&alice, &other.name).procedure(nsid, input(&notifier.name.did)).ok();
        other.expect_call(&alice, nsid);

        pds.procedure(nsid, input(&notifier.name.did)).fails(401, "AuthMissing");
        alice.procedure(nsid, input(&other.name.did)).fails(400, "InvalidRequest").mentions("#bsky_notif");
        alice.procedure(nsid, input("nonsense")).fails(400, "InvalidRequest").mentions("serviceDid");
        alice.procedure(nsid, json!({})).fails(400, "InvalidRequest").mentions("serviceDid");
    }
    assert_eq!([&appview, &notifier, &other].map(|service| service.requests().len()), [2; 3]);
}
