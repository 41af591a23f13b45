use std::io::Write;

use super::*;

const TIMELINE: &str = "app.bsky.feed.getTimeline";
const AUTHOR_FEED: &str = "app.bsky.feed.getAuthorFeed";
const THREAD: &str = "app.bsky.feed.getPostThread";
const PROFILE: &str = "app.bsky.actor.profile";
const THREAD_VIEW: &str = "app.bsky.feed.defs#threadViewPost";
const LAG: &str = "atproto-upstream-lag";
const LONG_AGO: &str = "2024-01-01T00:00:00.000Z";

/// An account with one post, and an AppView that has indexed nothing after it.
struct Lagging {
    pds: Pds,
    appview: Service,
    alice: Account,
    rev: String,
    /// The AppView's view of that post.
    indexed: Value,
}

impl Lagging {
    fn start(server: Builder) -> Self {
        let (pds, appview, alice) = with_appview(server);
        let made = alice.create(post("indexed")).ok();
        Self { indexed: view(&alice, &made, "indexed"), rev: text(&made["commit"]["rev"]), pds, appview, alice }
    }

    fn answer(&self, status: u16, body: Value) {
        self.answer_bytes(status, "identity", body.to_string().into());
    }

    fn answer_bytes(&self, status: u16, encoding: &'static str, body: Vec<u8>) {
        let rev = self.rev.clone();
        self.appview.answer(move |_| {
            let reply = Reply::bytes(status, "application/json", body.clone()).header("content-encoding", encoding);
            reply.header("atproto-repo-rev", &rev).header("atproto-content-labelers", STRANGER)
        });
    }

    #[track_caller]
    fn patched(&self, nsid: &str, params: &[(&str, &str)]) -> Value {
        let response = self.alice.query(nsid, params).send().expect(200);
        response.header(LAG).expect("a lag").parse::<u32>().unwrap();
        assert_eq!(
            (response.header("content-encoding"), response.header("atproto-content-labelers")),
            (None, Some(STRANGER))
        );
        response.json()
    }

    #[track_caller]
    fn passes_untouched(&self, nsid: &str, params: &[(&str, &str)], encoding: &'static str, body: Vec<u8>) {
        self.answer_bytes(200, encoding, body.clone());
        let response = self.alice.query(nsid, params).send().expect(200);
        assert!(response.body == body, "{response:?}");
        assert_eq!((response.header(LAG), response.header("content-encoding")), (None, Some(encoding)));
    }

    fn page(&self) -> Value {
        json!({ "feed": [{ "post": self.indexed }], "cursor": "next" })
    }

    fn image(&self) -> (Value, String) {
        let blob = self.alice.upload("image/png", "pixels").ok()["blob"].take();
        let cid = text(&blob["ref"]["$link"]);
        (blob, cid)
    }

    fn reply(&self, words: &str, root: &Value, parent: &Value) -> Value {
        let link = |to: &Value| json!({ "uri": to["uri"], "cid": to["cid"] });
        self.alice.create(with(post(words), "reply", json!({ "root": link(root), "parent": link(parent) }))).ok()
    }
}

fn view(author: &Account, made: &Value, words: &str) -> Value {
    let author =
        json!({ "did": author.did, "handle": author.handle, "displayName": "Old", "viewer": { "muted": false } });
    json!({ "uri": made["uri"], "cid": made["cid"], "author": author, "record": post(words), "indexedAt": LONG_AGO })
}

fn with(mut object: Value, name: &str, value: Value) -> Value {
    object[name] = value;
    object
}

fn texts(items: &Value) -> Vec<String> {
    pluck(items, "post").iter().map(|post| text(&post["record"]["text"])).collect()
}

#[test]
fn a_fresh_post_is_shown_with_its_author_zero_counts_and_embeds() {
    let net = Lagging::start(
        Pds::builder().env("ATOLL_IMAGE_CDN_URL_PATTERN", "https://cdn.example.com/%s/plain/%s/%s@jpeg"),
    );
    let (alice, (blob, cid)) = (&net.alice, net.image());
    let url = |preset: &str| format!("https://cdn.example.com/{preset}/plain/{}/{cid}@jpeg", alice.did);
    let profile = alice.put("self", json!({ "$type": PROFILE, "displayName": "Alice", "avatar": blob })).ok();
    let net = Lagging { rev: text(&profile["commit"]["rev"]), alice: alice.clone(), ..net };

    let ratio = json!({ "width": 4, "height": 3 });
    let images =
        json!({ "$type": "app.bsky.embed.images", "images": [{ "image": blob, "alt": "a", "aspectRatio": ratio }] });
    let image =
        json!({ "thumb": url("feed_thumbnail"), "fullsize": url("feed_fullsize"), "alt": "a", "aspectRatio": ratio });
    let images_view = json!({ "$type": "app.bsky.embed.images#view", "images": [image] });
    let link = json!({ "uri": "https://example.com", "title": "t", "description": "d" });
    let quote =
        json!({ "$type": "app.bsky.embed.record", "record": { "uri": net.indexed["uri"], "cid": net.indexed["cid"] } });
    let absent = json!({ "$type": "app.bsky.embed.record#viewNotFound", "uri": net.indexed["uri"], "notFound": true });
    let quote_view = json!({ "$type": "app.bsky.embed.record#view", "record": absent });
    let embeds = [
        (images.clone(), Some(images_view.clone())),
        (
            json!({ "$type": "app.bsky.embed.external", "external": with(link.clone(), "thumb", blob.clone()) }),
            Some(
                json!({ "$type": "app.bsky.embed.external#view", "external": with(link, "thumb", json!(url("feed_thumbnail"))) }),
            ),
        ),
        (quote.clone(), Some(quote_view.clone())),
        (
            json!({ "$type": "app.bsky.embed.recordWithMedia", "record": quote, "media": images }),
            Some(json!({ "$type": "app.bsky.embed.recordWithMedia#view", "record": quote_view, "media": images_view })),
        ),
        (json!({ "$type": "app.bsky.embed.images", "images": "malformed" }), None),
    ];
    net.answer(200, net.page());
    for (embed, embed_view) in embeds {
        let record = with(post("fresh"), "embed", embed);
        let made = alice.create(record.clone()).with("validate", false).ok();
        let page = net.patched(TIMELINE, &[]);
        let (shown, last) = (&page["feed"][0]["post"], page["feed"].as_array().unwrap().last().unwrap());
        let author =
            json!({ "did": alice.did, "handle": "alice.test", "displayName": "Alice", "avatar": url("avatar") });
        let expected = json!({
            "uri": made["uri"], "cid": made["cid"], "record": record, "author": author, "indexedAt": shown["indexedAt"],
            "likeCount": 0, "replyCount": 0, "repostCount": 0, "quoteCount": 0,
        });
        assert_eq!(*shown, embed_view.into_iter().fold(expected, |post, view| with(post, "embed", view)));
        assert!(
            (jiff::Timestamp::now() - text(&shown["indexedAt"]).parse::<jiff::Timestamp>().unwrap()).get_seconds()
                < 600
        );
        assert_eq!((&last["post"], &page["cursor"]), (&net.indexed, &json!("next")));
    }
}

#[test]
fn a_fresh_post_goes_once_into_the_right_place_of_the_right_feed() {
    let net = Lagging::start(Pds::builder());
    let (alice, own) = (&net.alice, [("actor", "Alice.test")]);
    let first = alice.create(post("first")).ok();
    net.reply("reply", &net.indexed, &net.indexed);
    alice.put("gone", post("deleted")).with("validate", false).ok();
    alice.delete(POST, "gone").ok();
    alice.put("edited", post("draft")).with("validate", false).ok();
    alice.put("edited", post("edited")).with("validate", false).ok();
    alice.put("hidden", post("taken down")).with("validate", false).ok();
    net.pds.sql().execute("UPDATE records SET takedown_ref = 'test' WHERE path LIKE '%/hidden'");
    net.pds.sign_up("bob.test").create(post("another account's")).ok();

    net.answer(200, net.page());
    assert_eq!(texts(&net.patched(TIMELINE, &[])["feed"]), ["edited", "reply", "first", "indexed"]);
    assert_eq!(texts(&net.patched(AUTHOR_FEED, &own)["feed"]), ["edited", "reply", "first", "indexed"]);
    assert_eq!(
        texts(&net.patched(AUTHOR_FEED, &[own[0], ("filter", "posts_no_replies")])["feed"]),
        ["edited", "first", "indexed"]
    );
    net.answer(200, json!({ "feed": [] }));
    assert_eq!(texts(&net.patched(AUTHOR_FEED, &own)["feed"]), ["edited", "reply", "first"]);

    let pinned = json!({ "post": net.indexed, "reason": { "$type": "app.bsky.feed.defs#reasonPin" } });
    let future =
        with(view(alice, &json!({ "uri": "at://later" }), "later"), "indexedAt", json!("2999-01-01T01:00:00+01:00"));
    net.answer(200, json!({ "feed": [pinned, { "post": future }, { "post": view(alice, &first, "first") }] }));
    assert_eq!(texts(&net.patched(AUTHOR_FEED, &own)["feed"]), ["indexed", "later", "edited", "reply", "first"]);

    let untouched = |nsid, params, body: Value| net.passes_untouched(nsid, params, "identity", body.to_string().into());
    untouched(TIMELINE, &[("cursor", "next")], net.page());
    untouched(TIMELINE, &[], json!({ "feed": [{ "post": future }], "cursor": "next" }));
    untouched(AUTHOR_FEED, &[("actor", STRANGER)], json!({ "feed": [] }));
    untouched(AUTHOR_FEED, &[("actor", "alice.test"), ("filter", "posts_with_media")], net.page());
    let repost =
        json!({ "$type": "app.bsky.feed.defs#reasonRepost", "by": { "did": STRANGER }, "indexedAt": LONG_AGO });
    untouched(AUTHOR_FEED, &[("actor", STRANGER)], json!({ "feed": [{ "post": net.indexed, "reason": repost }] }));
    untouched("app.bsky.feed.getActorLikes", &own, net.page());
}

#[test]
fn a_profile_edit_overlays_the_accounts_own_views() {
    let net = Lagging::start(Pds::builder());
    let (alice, (blob, cid)) = (&net.alice, net.image());
    alice.put("self", json!({ "$type": PROFILE, "displayName": "New \"name\"", "avatar": blob, "banner": blob })).ok();
    let url = format!("{}/xrpc/com.atproto.sync.getBlob?did={}&cid={cid}", net.pds.url, alice.did);
    assert_eq!(Client::new(&url).get("").bytes(), b"pixels");

    let stale = json!({ "did": alice.did, "displayName": "Old", "description": "Removed", "followersCount": 9 });
    let edited =
        json!({ "did": alice.did, "displayName": "New \"name\"", "avatar": url, "banner": url, "followersCount": 9 });
    let stranger = json!({ "did": STRANGER, "displayName": "Stranger" });
    net.answer(200, stale.clone());
    assert_eq!(net.patched("app.bsky.actor.getProfile", &[]), edited);
    net.answer(200, json!({ "profiles": [stranger, stale] }));
    assert_eq!(net.patched("app.bsky.actor.getProfiles", &[]), json!({ "profiles": [stranger, edited] }));
    net.passes_untouched("app.bsky.actor.getProfile", &[], "identity", stranger.to_string().into());

    let theirs = with(net.indexed.clone(), "author", stranger);
    net.answer(200, json!({ "feed": [{ "post": net.indexed }, { "post": theirs }] }));
    let author =
        with(with(net.indexed["author"].clone(), "displayName", edited["displayName"].clone()), "avatar", json!(url));
    let feed = json!([{ "post": with(net.indexed.clone(), "author", author) }, { "post": theirs }]);
    for nsid in [AUTHOR_FEED, "app.bsky.feed.getActorLikes"] {
        assert_eq!(net.patched(nsid, &[("actor", &alice.did)])["feed"], feed);
    }
}

#[test]
fn replies_join_their_thread_and_an_unindexed_thread_is_served_from_local_records() {
    let net = Lagging::start(Pds::builder());
    let theirs = view(&net.alice, &json!({ "uri": format!("at://{STRANGER}/{POST}/1"), "cid": OTHER_CID }), "theirs");
    let first = net.reply("first", &net.indexed, &theirs);
    let second = net.reply("second", &net.indexed, &first);
    net.reply("direct", &net.indexed, &net.indexed);
    let blocked = json!({ "$type": "app.bsky.feed.defs#blockedPost", "uri": "at://blocked", "blocked": true });
    let replies = json!([{ "$type": THREAD_VIEW, "post": theirs }, blocked]);
    net.answer(
        200,
        json!({ "thread": { "$type": THREAD_VIEW, "post": net.indexed, "replies": replies }, "threadgate": {} }),
    );
    let page = net.patched(THREAD, &[("uri", &text(&net.indexed["uri"]))]);
    let replies = &page["thread"]["replies"];
    assert_eq!((&replies[0]["$type"], &replies[0]["post"]["record"]["text"]), (&json!(THREAD_VIEW), &json!("direct")));
    assert_eq!(texts(&replies[1]["replies"]), ["first"]);
    assert_eq!(texts(&replies[1]["replies"][0]["replies"]), ["second"]);
    assert_eq!((&replies[2], &page["threadgate"]), (&blocked, &json!({})));

    let (rev, parent) = (net.rev.clone(), json!({ "$type": THREAD_VIEW, "post": theirs }));
    let known = parent.clone();
    net.appview.answer(move |request| {
        let reply = match request.param("uri").unwrap() == known["post"]["uri"] {
            true => Reply::json(200, json!({ "thread": known })),
            false => Reply::json(400, json!({ "error": "NotFound", "message": "not yet" })),
        };
        reply.header("atproto-repo-rev", &rev).header("atproto-content-labelers", STRANGER)
    });
    let by_handle = text(&first["uri"]).replace(&net.alice.did, "alice.test");
    let thread = net.patched(THREAD, &[("uri", &by_handle)])["thread"].take();
    assert_eq!((&thread["post"]["uri"], &thread["parent"]), (&first["uri"], &parent));
    assert_eq!(texts(&thread["replies"]), ["second"]);
    let thread = net.patched(THREAD, &[("uri", &text(&second["uri"]))])["thread"].take();
    assert_eq!((&thread["parent"]["post"]["uri"], &thread["parent"]["parent"]), (&first["uri"], &parent));
    let thread = net.patched(THREAD, &[("uri", &text(&second["uri"])), ("parentHeight", "0")])["thread"].take();
    assert_eq!((&thread["post"]["uri"], thread.get("parent")), (&second["uri"], None));

    for uri in [by_handle.replace("alice.test", STRANGER), format!("at://alice.test/{POST}/absent"), "nonsense".into()]
    {
        net.alice.query(THREAD, &[("uri", &uri)]).fails(400, "NotFound").mentions("not yet");
    }
    net.answer(400, json!({ "error": "BlockedActor" }));
    net.alice.query(THREAD, &[("uri", &by_handle)]).fails(400, "BlockedActor");
}

#[test]
fn only_ten_records_of_thirty_commits_are_read_and_never_against_another_clock() {
    let mut net = Lagging::start(Pds::builder());
    let made: Vec<_> = (1..=12).map(|n| net.alice.create(post(&n.to_string())).ok()).collect();
    net.answer(200, json!({ "feed": [] }));
    assert_eq!(texts(&net.patched(TIMELINE, &[])["feed"]), ["12", "11", "10", "9", "8", "7", "6", "5", "4", "3"]);
    (0..28).for_each(|_| drop(net.alice.create(json!({ "$type": "com.example.note" })).ok()));
    assert_eq!(texts(&net.patched(TIMELINE, &[])["feed"]), ["12", "11"]);
    net.rev = text(&made[10]["commit"]["rev"]);
    net.answer(200, json!({ "feed": [] }));
    assert_eq!(texts(&net.patched(TIMELINE, &[])["feed"]), ["12"]);

    for rev in [&text(&made[11]["commit"]["rev"]), "3222222222222", "7777777777777", "not a revision"] {
        net.rev = rev.to_owned();
        net.passes_untouched(TIMELINE, &[], "identity", br#"{ "feed": [] }"#.into());
    }
}

#[test]
fn a_compressed_reply_is_patched_and_any_failure_passes_the_reply_untouched() {
    let net = Lagging::start(Pds::builder());
    let page = net.page().to_string().into_bytes();
    net.passes_untouched(TIMELINE, &[], "gzip", gzip(&page));
    net.alice.create(post("fresh")).ok();

    let mut deflated = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated.write_all(&page).unwrap();
    // One uncompressed meta-block, and an empty last one.
    let brotli = [&((page.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], &page, &[3]].concat();
    for (encoding, body) in [("gzip", gzip(&page)), ("deflate", deflated.finish().unwrap()), ("br", brotli)] {
        net.answer_bytes(200, encoding, body);
        assert_eq!(texts(&net.patched(TIMELINE, &[])["feed"]), ["fresh", "indexed"]);
    }
    for (offered, asked) in
        [("zstd, gzip;q=0.5, br", "gzip;q=0.5, br"), ("zstd, *", "identity"), ("gzip,br", "gzip,br")]
    {
        net.alice.query(TIMELINE, &[]).header("accept-encoding", offered).ok();
        assert_eq!(net.appview.requests().last().unwrap().header("accept-encoding"), Some(asked));
    }
    net.answer_bytes(200, "identity", br#"{"feed":[],"kept":{ "b":1e400, "a":18446744073709551616 }}"#.into());
    let response = net.alice.query(TIMELINE, &[]).send();
    response.mentions("fresh").mentions(r#"{ "b":1e400, "a":18446744073709551616 }"#);

    let huge = with(net.page(), "pad", json!(" ".repeat(3 << 20))).to_string().into_bytes();
    let hopeless: [(_, Vec<u8>); 8] = [
        ("gzip", gzip(&huge)),
        ("identity", huge),
        ("gzip", page.clone()),
        ("zstd", page.clone()),
        ("identity", page[..page.len() - 1].into()),
        ("identity", b"[]".into()),
        ("identity", br#"{"feed":"no list"}"#.into()),
        ("identity", br#"{"feed":[{"post":7}]}"#.into()),
    ];
    for (encoding, body) in hopeless {
        net.passes_untouched(TIMELINE, &[], encoding, body);
    }
    net.pds.sql().execute("ALTER TABLE commits RENAME written TO out_of_order");
    net.passes_untouched(TIMELINE, &[], "identity", page);
}

#[test]
fn a_current_appviews_reply_is_not_held_back() {
    let net = Lagging::start(Pds::builder().env("ATOLL_PROXY_BODY_TIMEOUT_SECONDS", 600));
    let service = wire::RawService::start();
    let mut client = service.call_method(&net.pds, &net.alice, "GET", TIMELINE, "");
    let mut upstream = service.next();
    upstream
        .send(format!("HTTP/1.1 200 OK\r\natproto-repo-rev: {}\r\ncontent-length: 99\r\n\r\n{{\"feed\":[", net.rev));
    assert_eq!(client.status(), 200);
    client.until("feed");
}

#[test]
fn a_quote_shows_what_the_appview_has_and_looks_deleted_only_if_it_is() {
    let net = Lagging::start(Pds::builder());
    let (alice, page, rev, indexed) = (&net.alice, net.page(), net.rev.clone(), net.indexed.clone());
    net.appview.answer(move |request| match (&request.path["/xrpc/".len()..], request.param("uris")) {
        (_, Some(uri)) if uri == indexed["uri"] => Reply::json(200, json!({ "posts": [indexed] })),
        (_, Some(uri)) if uri.ends_with("gone") => Reply::json(200, json!({ "posts": [] })),
        (_, Some(_)) => Reply::status(503),
        ("app.bsky.feed.getFeedGenerator", _) => Reply::json(200, json!({ "view": { "uri": request.param("feed") } })),
        ("app.bsky.graph.getList", _) => Reply::json(200, json!({ "list": { "uri": request.param("list") } })),
        _ => Reply::json(200, page.clone()).header("atproto-repo-rev", &rev),
    });
    let quote = |uri: &str| {
        let embed = json!({ "$type": "app.bsky.embed.record", "record": { "uri": uri, "cid": net.indexed["cid"] } });
        alice.create(with(post("quoting"), "embed", embed)).ok();
        alice.query(TIMELINE, &[]).ok()["feed"][0]["post"].take()
    };

    let first = quote(&text(&net.indexed["uri"]));
    let shown = &first["embed"]["record"];
    assert_eq!(shown["$type"], "app.bsky.embed.record#viewRecord");
    assert_eq!((&shown["value"], &shown["author"]), (&net.indexed["record"], &net.indexed["author"]));
    net.appview.expect_call(alice, TIMELINE);
    net.appview.expect_call(alice, "app.bsky.feed.getPosts");

    let of_unindexed = quote(&text(&first["uri"]))["embed"]["record"].take();
    assert_eq!((&of_unindexed["value"], &of_unindexed["embeds"][0]), (&first["record"], &first["embed"]));
    for (path, kind) in [
        ("app.bsky.feed.generator/cats", "app.bsky.feed.defs#generatorView"),
        ("app.bsky.graph.list/cats", "app.bsky.graph.defs#listView"),
        ("app.bsky.feed.post/gone", "app.bsky.embed.record#viewNotFound"),
    ] {
        let uri = format!("at://{STRANGER}/{path}");
        let shown = quote(&uri)["embed"]["record"].take();
        assert_eq!((text(&shown["$type"]), text(&shown["uri"])), (kind.to_owned(), uri));
    }
    let in_outage = quote(&format!("at://{STRANGER}/{POST}/down"));
    assert_eq!((&in_outage["record"]["text"], in_outage.get("embed")), (&json!("quoting"), None));
}
