//! An account that moves brings all its media, or is told at the import that it cannot.

use codec::{Cid, json::to_cbor};

use super::{BINARY, NOTE, content, fetch, missing, note, publish, upload};
use crate::{
    harness::{Account, Pds, Request, Value, json},
    repos::import::{archive, blocks, import, notes},
};

fn blob(seed: u32, size: u64) -> Value {
    let cid = Cid::of_raw(&content(seed, 20));
    json!({ "$type": "blob", "ref": { "$link": cid }, "mimeType": BINARY, "size": size })
}

/// Imports one note for each of the blobs, which are given by their seed and their stated size.
fn import_citing(account: &Account, blobs: impl IntoIterator<Item = (u32, u64)>) -> Request {
    let record =
        |(n, (seed, size))| (format!("{NOTE}/k{n}"), to_cbor(&note(&[&blob(seed, size)]).to_string()).unwrap());
    import(account, archive(&blocks(&blobs.into_iter().enumerate().map(record).collect())))
}

fn small(seeds: std::ops::Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    seeds.map(|seed| (seed, 20))
}

#[test]
fn an_import_that_cannot_fit_is_refused_with_its_limit_before_it_is_loaded() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_ACCOUNT_COUNT", 3).env("ATOLL_BLOB_MAX_ACCOUNT_BYTES", 100);
    let pds = pds.env("ATOLL_BLOB_MAX_BYTES", 60).env("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", 100);
    let pds = pds.env("ATOLL_REPO_MAX_ACCOUNT_BYTES", 50_000).start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    publish(&alice, "replaced", b"released by the import");
    let long = [(format!("{NOTE}/long"), to_cbor(&json!({ "text": "x".repeat(50_000) }).to_string()).unwrap())];

    // Loading would wait for this.
    sql.execute("BEGIN; LOCK repo_collections, records IN SHARE MODE");
    for (request, error, limit) in [
        (import_citing(&alice, small(0..4)), "BlobQuotaExceeded", "ATOLL_BLOB_MAX_ACCOUNT_COUNT"),
        (import_citing(&alice, [(0, 60), (1, 41)]), "BlobQuotaExceeded", "ATOLL_BLOB_MAX_ACCOUNT_BYTES"),
        (import_citing(&alice, [(0, 61)]), "BlobQuotaExceeded", "ATOLL_BLOB_MAX_BYTES"),
        (import(&alice, archive(&blocks(&notes(100)))), "RepoQuotaExceeded", "ATOLL_REPO_MAX_ACCOUNT_BLOCKS"),
        (import(&alice, archive(&blocks(&long.into()))), "RepoQuotaExceeded", "ATOLL_REPO_MAX_ACCOUNT_BYTES"),
    ] {
        request.fails(400, error).mentions(limit);
    }
    sql.execute("COMMIT");

    // A blob counts once, however many records cite it and whether or not it has arrived.
    import_citing(&alice, small(0..2).chain(small(0..2))).ok();
    upload(&alice, &content(0, 20));
    import_citing(&alice, small(0..4)).fails(400, "BlobQuotaExceeded").mentions("4 blobs");
    import_citing(&alice, small(0..2).chain([(2, 60)])).ok();
    assert_eq!(missing(&alice).len(), 2);
    upload(&alice, b"no record cites this");
    import_citing(&alice, small(5..8)).fails(400, "BlobQuotaExceeded");
}

#[test]
fn the_defaults_take_fifteen_thousand_images_and_name_the_limit_that_a_long_video_passes() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let image = |n: u32| json!({ "$type": "blob", "ref": { "$link": Cid::of_raw(&n.to_le_bytes()) }, "mimeType": BINARY, "size": 1_000_000 });
    let album = |n: u32| {
        let files = Vec::from_iter((n * 1000..(n + 1) * 1000).map(image).chain([blob(0, 100 << 20)]));
        (format!("{NOTE}/k{n}"), to_cbor(&note(&Vec::from_iter(&files)).to_string()).unwrap())
    };
    import_citing(&alice, [(0, (100 << 20) + 1)]).fails(400, "BlobQuotaExceeded").mentions("ATOLL_BLOB_MAX_BYTES");
    import(&alice, archive(&blocks(&(0..15).map(album).collect()))).ok();
    pds.sql().execute("INSERT INTO blob_usage SELECT id, 15000, 15000000000 FROM accounts");
    upload(&alice, &content(0, 20));
}

fn limited() -> Pds {
    Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_BLOB_UPLOAD_RATE_LIMIT", 10).start()
}

#[test]
fn a_move_that_starts_its_uploads_again_is_not_limited() {
    let pds = limited();
    let alice = pds.sign_up("alice.test");
    import_citing(&alice, small(0..100)).ok();
    (0..70).chain(0..100).chain(0..20).for_each(|seed| drop(upload(&alice, &content(seed, 20))));
    assert!(missing(&alice).is_empty());
}

#[test]
fn a_move_goes_on_when_others_at_its_address_have_spent_the_budget() {
    let pds = limited();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).bytes();
    import_citing(&alice, small(0..20)).ok();
    (0..10).for_each(|seed| drop(upload(&bob, &content(seed, 30))));

    (0..20).for_each(|seed| drop(upload(&alice, &content(seed, 20))));
    assert!(missing(&alice).is_empty());
    for account in [&alice, &bob] {
        account.upload(BINARY, "no record cites this").fails(429, "RateLimitExceeded");
    }
}

#[test]
fn an_account_that_moves_away_can_download_all_its_blobs() {
    let pds = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_XRPC_RATE_LIMIT", 10).start();
    let alice = pds.sign_up("alice.test");
    let blob = publish(&alice, "a", b"mine");
    (0..20).for_each(|_| assert_eq!(fetch(&alice, &alice, &blob).bytes(), b"mine"));
    assert!((0..20).any(|_| fetch(&pds, &alice, &blob).send().status == 429));
}
