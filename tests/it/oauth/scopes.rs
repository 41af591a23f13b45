//! The grammar of scopes, and what each allows.

use proptest::{prelude::*, test_runner::RngSeed};
use protocol::scope::{Permission, RepoAction, Scope, Scopes};

use super::stage::*;
use crate::harness::*;

#[test]
fn a_scope_has_one_shortest_form() {
    for (text, shortest) in [
        ("repo?collection=a.b.d&collection=a.b.c&collection=a.b.d", "repo?collection=a.b.c&collection=a.b.d"),
        ("repo:a.b.c?action=delete&action=create&action=update", "repo:a.b.c"),
        ("repo?collection=a.b.c&collection=*&action=delete", "repo:*?action=delete"),
        ("rpc?lxm=*&aud=did:web:api.example.com#view", "rpc:*?aud=did:web:api.example.com%23view"),
        ("blob?accept=Image/SVG+xml", "blob:image/svg+xml"),
        ("account?action=manage&attr=repo", "account:repo?action=manage"),
        ("account:email?action=read", "account:email"),
        ("identity:*?", "identity:*"),
        ("include?nsid=a.b.c.authFull", "include:a.b.c.authFull"),
    ] {
        assert_eq!(Scope::parse(text).map(|scope| scope.to_string()).as_deref(), Some(shortest), "{text}");
    }
}

#[test]
fn a_scope_that_is_half_understood_grants_nothing() {
    let refused = "repo repo: repo:a.b.* repo:a.b.c?collection=a.b.d repo:a.b.c?action=read repo:a.b.c?limit=1 Repo:* \
        rpc:a.b.c rpc:*?aud=* rpc:a.b.c?aud=did:web:example.com rpc:a.b.c?aud=*&aud=* blob:* blob:*/png blob:image/p* \
        account:* account:email?action=own identity:email include:* include:a.b.c?aud=* \
        transition:all repo:a.b.%ff blob:é/*";
    for text in refused.split(' ') {
        assert_eq!(Scope::parse(text), None, "{text}");
    }
}

#[test]
fn each_scope_allows_its_own_permissions_and_no_other() {
    let needs = [
        ('c', Permission::Repo { collection: "a.b.c", action: RepoAction::Create }),
        ('d', Permission::Repo { collection: "a.b.d", action: RepoAction::Delete }),
        ('r', Permission::Rpc { lxm: "a.b.get", aud: "did:web:a.test#view" }),
        ('m', Permission::Rpc { lxm: "Chat.bsky.convo.getLog", aud: "did:web:b.test#chat" }),
        ('p', Permission::Blob { mime: "Image/PNG" }),
        ('t', Permission::Blob { mime: "text/plain" }),
        ('e', Permission::ReadEmail),
        ('E', Permission::ManageEmail),
        ('R', Permission::ImportRepo),
        ('S', Permission::ManageStatus),
        ('h', Permission::Handle),
        ('I', Permission::Identity),
    ];
    for (scope, expected) in [
        ("atproto include:a.b.authFull account:repo account:status", ""),
        ("transition:generic", "cdrpt"),
        ("transition:chat.bsky", "m"),
        ("transition:email", "e"),
        ("repo:a.b.c", "c"),
        ("repo:*?action=delete", "d"),
        ("rpc:a.b.get?aud=*", "r"),
        ("rpc:*?aud=did:web:b.test%23chat rpc:a.b.get?aud=did:web:a.test%23other", "m"),
        ("blob:image/*", "p"),
        ("blob:*/*", "pt"),
        ("account:email?action=manage", "eE"),
        ("account:repo?action=manage account:status?action=manage", "RS"),
        ("identity:handle", "h"),
        ("identity:*", "hI"),
    ] {
        let scopes = Scopes::parse(scope);
        let allowed: String = needs.iter().filter(|(_, need)| scopes.allows(*need)).map(|(letter, _)| letter).collect();
        assert_eq!(allowed, expected, "{scope}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn what_parses_is_written_back_unchanged(
        text in r"(?x)(repo|rpc|blob|account|include) (:(a\.b\.c|\*|email|x/[*%+&a-c0-9]{1,4}))?
            (\?((action|aud|lxm|collection)=(\*|create|manage|a\.b\.d|did:web:x%23[!-~]{1,3})&){1,3})?"
    ) {
        if let Some(scope) = Scope::parse(&text) {
            prop_assert_eq!(Scope::parse(&scope.to_string()), Some(scope));
        }
    }
}

#[test]
fn a_feed_needs_the_grant_for_its_skeleton_too_and_a_push_the_grant_for_its_service() {
    let service = Service::start();
    let generator = json!({ "value": { "did": service.did } });
    service.answer(move |_| Reply::json(200, generator.clone()));
    let pds = service.serves(Pds::builder()).start();
    let (alice, mut surfer) = alice(&pds);
    let feed = format!("app.bsky.feed.getFeed?feed=at://{}/app.bsky.feed.generator/cats", alice.did);
    let push = json!({ "serviceDid": service.did, "token": "t", "platform": "web", "appId": "a" });
    let (appview, notifier) = (service.audience(), service.audience().replace("bsky_appview", "bsky_notif"));
    for (methods, audience, statuses) in [
        ("lxm=app.bsky.feed.getFeed&lxm=app.bsky.notification.registerPush", &appview, [403, 403]),
        ("lxm=app.bsky.feed.getFeedSkeleton", &appview, [403, 403]),
        ("lxm=app.bsky.feed.getFeed&lxm=app.bsky.feed.getFeedSkeleton", &appview, [200, 403]),
        ("lxm=*", &notifier, [403, 200]),
    ] {
        let app = OauthApp::loopback(&pds, &format!("atproto rpc?{methods}&aud={audience}"));
        let tokens = app.grant(&mut surfer);
        let register =
            || app.request("POST", "/xrpc/app.bsky.notification.registerPush", Some(&tokens.access)).json(push.clone());
        assert_eq!([app.query(&tokens, &feed).status, app.send(register).status], statuses, "{methods}");
    }
}
