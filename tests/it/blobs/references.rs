//! Uploading, citing, listing and serving.

use std::thread;

use super::{BINARY, NOTE, assert_hidden, cid, content, fetch, media, missing, note, publish, upload};
use crate::harness::{Account, Pds, Value, json, pluck, text};

fn listed(account: &Account, since: Option<&str>) -> Vec<String> {
    let (mut cids, mut cursor) = (Vec::new(), None);
    loop {
        let given =
            [("did", Some(&*account.did)), ("limit", Some("3")), ("since", since), ("cursor", cursor.as_deref())];
        let params: Vec<_> = given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let page = account.query("com.atproto.sync.listBlobs", &params).ok();
        cids.extend(page["cids"].as_array().unwrap().iter().map(text));
        let Some(next) = page.get("cursor") else { return cids };
        cursor = Some(text(next));
    }
}

fn sorted(blobs: &[Value]) -> Vec<String> {
    blobs.iter().map(cid).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[test]
fn a_blob_is_public_from_its_first_reference_to_its_last() {
    let pds = Pds::start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let blob = upload(&alice, b"shared");
    assert_hidden(&pds, &alice, &blob);
    bob.put("a", note(&[&blob])).fails(400, "BlobNotFound");
    for (field, lie, error) in [("mimeType", json!("image/png"), "InvalidMimeType"), ("size", json!(7), "InvalidSize")]
    {
        let mut blob = blob.clone();
        blob[field] = lie;
        alice.put("a", note(&[&blob])).fails(400, error);
    }

    publish(&bob, "a", b"shared");
    alice.put("a", note(&[&blob])).ok();
    alice.put("a", note(&[&blob, &blob])).ok();
    let write = |action: &str, rkey: &str| json!({ "$type": format!("com.atproto.repo.applyWrites#{action}"), "collection": NOTE, "rkey": rkey, "value": note(&[&blob]) });
    alice.apply_writes([write("delete", "a"), write("create", "b"), write("create", "c")]).ok();
    alice.delete(NOTE, "b").ok();
    assert_eq!(fetch(&pds, &alice, &blob).bytes(), b"shared");
    alice.put("c", note(&[])).ok();
    assert_hidden(&pds, &alice, &blob);
    alice.put("c", note(&[&blob])).fails(400, "BlobNotFound");

    assert_eq!(pds.cli(&["blobs", "collect"]).ok(), json!({ "deleted": 0, "retained": 1, "failed": 0, "held": false }));
    assert_eq!(fetch(&pds, &bob, &blob).bytes(), b"shared");
}

#[test]
fn listing_pages_in_order_and_since_a_revision() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let blobs: Vec<_> = (0..20).map(|seed| upload(&alice, &content(seed, 20))).collect();
    let (older, newer) = (Vec::from_iter(&blobs[..15]), Vec::from_iter(&blobs[15..19]));
    alice.put("a", note(&older)).ok();
    let rev = text(&alice.put("b", note(&older)).ok()["commit"]["rev"]);
    alice.put("c", note(&newer)).ok();
    assert_eq!(listed(&alice, None), sorted(&blobs[..19]));
    assert_eq!(listed(&alice, Some(&rev)), sorted(&blobs[15..19]));
    for (name, value) in [("limit", "1001"), ("since", "yesterday")] {
        pds.query("com.atproto.sync.listBlobs", &[("did", &alice.did), (name, value)]).fails(400, "InvalidRequest");
    }
    pds.query("com.atproto.sync.listBlobs", &[("did", "did:web:nobody.example.com")]).fails(400, "RepoNotFound");
}

#[test]
fn downloads_honour_ranges_and_validators_and_are_safe_in_a_browser() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let blob = publish(&alice, "a", b"0123456789");
    let (get, etag) = (|| fetch(&pds, &alice, &blob), format!("\"{}\"", cid(&blob)));
    let head = pds.request("HEAD", "/xrpc/com.atproto.sync.getBlob").param("did", &alice.did).param("cid", cid(&blob));
    let expected = [
        ("content-type", BINARY),
        ("content-length", "10"),
        ("etag", &etag),
        ("accept-ranges", "bytes"),
        ("x-content-type-options", "nosniff"),
        ("content-security-policy", "default-src 'none'; sandbox"),
        ("content-disposition", &format!("attachment; filename={etag}")),
    ];
    for response in [get().send(), head.send()] {
        expected.iter().for_each(|&(name, value)| assert_eq!(response.header(name), Some(value), "{name}"));
    }

    let parts =
        [("2-4", "234", "2-4"), ("7-", "789", "7-9"), ("-2", "89", "8-9"), ("8-99999999999999999999", "89", "8-9")];
    for (range, body, served) in parts {
        let part = get().header("range", format!("bytes={range}")).header("if-range", &etag).send().expect(206);
        assert_eq!((&*part.text(), part.header("content-range")), (body, Some(&*format!("bytes {served}/10"))));
    }
    for ignored in ["bytes=4-2", "bytes=0-1,4-5", "lines=1-2", "bytes=-", "bytes=a-b"] {
        assert_eq!(get().header("range", ignored).bytes(), b"0123456789");
    }
    assert_eq!(get().header("range", "bytes=2-4").header("if-range", "\"other\"").bytes(), b"0123456789");
    for beyond in ["bytes=10-", "bytes=-0"] {
        let refusal = get().header("range", beyond).fails(416, "RangeNotSatisfiable");
        assert_eq!(refusal.header("content-range"), Some("bytes */10"));
    }

    let conditional = get().header("if-none-match", format!("\"other\", W/{etag}"));
    assert_eq!(conditional.send().expect(304).header("etag"), Some(&*etag));
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    conditional.fails(400, "RepoDeactivated");
    assert_eq!(fetch(&alice, &alice, &blob).bytes(), b"0123456789");
}

#[test]
fn the_stored_type_is_sniffed_then_declared_and_never_a_wildcard() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_BYTES", 1000).start();
    let alice = pds.sign_up("alice.test");
    let cases: [(&str, &[u8], &str); 7] = [
        ("*/*", b"\0\0\0\x18ftypXAVC\0\0\0\0XAVCmp42", "video/mp4"),
        ("*/*", b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video/mp4"),
        ("*/*", b"<html><script>alert(1)</script></html>", BINARY),
        ("application/json", b"{ \"kept\" : 1.50 }", "application/json"),
        ("Text/Plain; charset=utf-8", b"words", "text/plain"),
        ("image/svg+xml", b"<?xml version=\"1.0\"?><svg/>", "image/svg+xml"),
        ("image/jpeg", &media::png(1, 1)[..20], "image/png"),
    ];
    for (declared, bytes, stored) in cases {
        let blob = alice.upload(declared, bytes).ok()["blob"].take();
        alice.put("a", note(&[&blob])).ok();
        let served = fetch(&pds, &alice, &blob).send();
        assert_eq!(
            (&blob["mimeType"], served.header("content-type"), &*served.body),
            (&json!(stored), Some(stored), bytes)
        );
    }
    alice.upload("", "x").fails(400, "InvalidRequest").mentions("Content-Type");
    alice.upload("a picture", "x").fails(400, "InvalidRequest").mentions("Content-Type");
    alice.upload(BINARY, "x").header("content-encoding", "gzip").fails(400, "InvalidRequest");
    alice.upload(BINARY, content(1, 1001)).fails(413, "PayloadTooLarge");
    upload(&alice, &content(1, 1000));
}

#[test]
fn quotas_hold_under_concurrent_uploads_and_are_given_back() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 3).env("ATOLL_BLOB_MAX_ACCOUNT_BYTES", 100).start();
    let (alice, bob) = (&pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let accepted = thread::scope(|scope| {
        let uploads =
            Vec::from_iter((0..10).map(|seed| scope.spawn(move || alice.upload(BINARY, content(seed, 10)).send())));
        uploads.into_iter().map(|upload| upload.join().unwrap()).filter(|response| response.status == 200).count()
    });
    assert_eq!(accepted, 3);

    publish(&bob, "a", &content(1, 100));
    bob.upload(BINARY, "x").fails(400, "BlobQuotaExceeded").mentions("100 bytes");
    publish(&bob, "a", &content(1, 100));
    bob.put("b", note(&[&upload(&bob, &content(1, 100))])).ok();
    ["a", "b"].into_iter().for_each(|rkey| drop(bob.delete(NOTE, rkey).ok()));
    upload(&bob, &content(2, 100));
}

#[test]
fn blobs_that_an_import_awaits_are_public_at_once_and_cost_no_budget() {
    let old = Pds::start();
    let leaving = old.sign_up("alice.test");
    let contents: Vec<_> = (0..5).map(|seed| content(seed, 20)).collect();
    let blobs: Vec<_> = contents.iter().map(|bytes| upload(&leaving, bytes)).collect();
    leaving.put("a", note(&Vec::from_iter(&blobs))).ok();
    let car = old.query("com.atproto.sync.getRepo", &[("did", &leaving.did)]).bytes();

    let new = Pds::builder().env("ATOLL_PLC_DIRECTORY_URL", old.plc_url());
    let new = new.env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_BLOB_UPLOAD_RATE_LIMIT", 2).start();
    let general = || new.get("/xrpc/com.atproto.server.describeServer").send();
    let general_left = || general().header("ratelimit-remaining").unwrap().parse::<u32>().unwrap();
    let audience = text(&new.query("com.atproto.server.describeServer", &[]).ok()["did"]);
    let params = [("aud", &*audience), ("lxm", "com.atproto.server.createAccount")];
    let token = text(&leaving.query("com.atproto.server.getServiceAuth", &params).ok()["token"]);
    let alice =
        Account::from_session(&new, &new.sign_up_request("alice.test").with("did", &leaving.did).bearer(&token).ok());
    alice.post("/xrpc/com.atproto.repo.importRepo").body("application/vnd.ipld.car", car).bytes();

    assert_eq!(missing(&alice), sorted(&blobs));
    let page = alice.query("com.atproto.repo.listMissingBlobs", &[("limit", "4")]).ok();
    assert_eq!(page["blobs"][0]["recordUri"], format!("at://{}/{NOTE}/a", alice.did));
    let rest = alice.query("com.atproto.repo.listMissingBlobs", &[("cursor", &text(&page["cursor"]))]).ok();
    assert_eq!(pluck(&rest["blobs"], "cid"), sorted(&blobs)[4..]);

    upload(&alice, b"not awaited");
    for (bytes, blob) in contents.iter().zip(&blobs) {
        let before = general_left();
        upload(&alice, bytes);
        assert_eq!(general_left(), before - 1, "only looking costs anything");
        assert_eq!(fetch(&alice, &alice, blob).bytes(), *bytes);
    }
    assert!(missing(&alice).is_empty());
    let status = alice.query("com.atproto.server.checkAccountStatus", &[]).ok();
    assert_eq!([&status["expectedBlobs"], &status["importedBlobs"]], [5, 5]);
    upload(&alice, &contents[0]);
    upload(&alice, b"not awaited");
    alice.upload(BINARY, "not awaited").fails(429, "RateLimitExceeded");
}

#[test]
fn references_stay_probes_when_their_plans_were_made_on_empty_tables() {
    let pds = Pds::start();
    let (_alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let own = |first: u32, last: u32| {
        sql.execute(&format!(
            "INSERT INTO blobs SELECT 1, n, 'disk', 'a/b', 1, false, now() FROM generate_series({first}, {last}) n"
        ));
    };
    let cite_and_drop = "SELECT replace_blob_refs('{}', '{}', '{1}', '{a}', '{0}', '{1}');
                         SELECT replace_blob_refs('{1}', '{a}', '{}', '{}', '{}', '{}')";
    sql.execute("SET plan_cache_mode = force_generic_plan");
    sql.execute(
        "ALTER TABLE blobs SET (autovacuum_enabled = off); ALTER TABLE blob_refs SET (autovacuum_enabled = off)",
    );
    sql.execute("VACUUM ANALYZE blobs, blob_refs");
    own(0, 0);
    sql.execute(cite_and_drop);

    own(0, 20_000);
    sql.execute("INSERT INTO blob_refs SELECT 1, n, n, 1 FROM generate_series(1, 20000) n");
    let pages = || -> i64 {
        let statement =
            "SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int8 FROM pg_class WHERE relname LIKE 'blob%'";
        sql.value(statement, &[])
    };
    sql.execute("BEGIN");
    let before = pages();
    sql.execute(cite_and_drop);
    let read = pages() - before;
    assert!((1..100).contains(&read), "{read} pages were read");
    assert_eq!(sql.count("blob_cleanup"), 2);
}
