//! Reads of large records and of many collections.

use std::{collections::BTreeMap, time::Duration};

use codec::{Cid, cbor::Writer};

use super::{Crowd, Stage};
use crate::{
    blobs::NOTE,
    harness::{Account, Pds, Reply, Request, eventually, json, pluck},
    identity::stage::Plc,
    repos::import::{archive, blocks, import},
};

fn note(text: &str) -> Vec<u8> {
    let mut block = Vec::new();
    Writer::new(&mut block).map(2).text("text").text(text).text("$type").text(NOTE);
    block
}

/// Imports the notes `k0`, `k1` and so on, and gives their CIDs.
fn import_notes(account: &Account, count: usize, text: &str) -> Vec<Cid> {
    let records: BTreeMap<_, _> = (0..count).map(|n| (format!("{NOTE}/k{n}"), note(&format!("{n}{text}")))).collect();
    import(account, archive(&blocks(&records))).ok();
    records.values().map(|block| Cid::of_cbor(block)).collect()
}

fn listing(stage: &Stage, account: &Account) -> Request {
    stage.query("com.atproto.repo.listRecords", &[("repo", &account.did), ("collection", NOTE)])
}

fn description(pds: &Pds, did: &str) -> Request {
    pds.query("com.atproto.repo.describeRepo", &[("repo", did)])
}

/// A node on which the other client also lists a page with a long-form record in it.
fn start() -> Stage {
    let mut stage = Stage::start(Pds::builder());
    stage.other.put("long", json!({ "$type": NOTE, "text": "x".repeat(9000) })).ok();
    stage.errands.extend([listing(&stage, &stage.other), description(&stage, &stage.other.did)]);
    stage
}

#[test]
#[ignore = "heavy"]
fn slow_and_many_readers_of_large_records() {
    let stage = start();
    let did = &*stage.greedy.did;
    let cids = import_notes(&stage.greedy, 33, &"x".repeat(999_000));
    let blocks = stage.query("com.atproto.sync.getBlocks", &[("did", did)]);
    let blocks = cids.iter().fold(blocks, |request, cid| request.param("cids", cid));
    for request in [listing(&stage, &stage.greedy), blocks] {
        assert!(stage.withstands(Crowd::of(50, request).reading_slowly()).answered > 0);
    }
    for (method, account) in [("com.atproto.repo.getRecord", "repo"), ("com.atproto.sync.getRecord", "did")] {
        let request = stage.query(method, &[(account, did), ("collection", NOTE), ("rkey", "k0")]);
        assert!(stage.withstands(Crowd::of(1000, request)).answered > 0);
    }
}

#[test]
#[ignore = "heavy"]
fn readers_of_records_that_are_far_larger_as_json() {
    let stage = start();
    import_notes(&stage.greedy, 9, &"\x01".repeat(1_999_000));
    let request = listing(&stage, &stage.greedy);
    assert!(stage.withstands(Crowd::of(20, request.clone()).reading_slowly()).answered > 0);

    let page = request.ok();
    assert_eq!((pluck(&page["records"], "uri").len(), &page["cursor"]), (2, &json!("k7")));
}

#[test]
#[ignore = "heavy"]
fn descriptions_of_a_repository_with_many_collections() {
    let stage = start();
    let names: Vec<_> = (0..100_000).map(|n| format!("com.{0}.{0}.{0}.{0}.c{n:06}", "x".repeat(60))).collect();
    let mut blocks = blocks(&names.iter().map(|name| (format!("{name}/self"), note(""))).collect());
    blocks.dedup();
    import(&stage.greedy, archive(&blocks)).ok();
    let request = description(&stage, &stage.greedy.did);
    assert!(stage.withstands(Crowd::of(40, request.clone())).answered > 0);
    assert!(request.ok()["collections"] == json!(names));
}

#[test]
fn a_hundred_clients_list_a_page_with_a_long_record_and_none_is_refused() {
    let stage = start();
    let crowd = Crowd::of(100, listing(&stage, &stage.other));
    assert_eq!(stage.withstands_while(|| (0..20).map(|_| crowd.send(&stage).answered).sum::<usize>()), 2000);
}

#[test]
fn a_description_does_not_wait_for_a_slow_directory_and_still_gets_its_answer_later() {
    let plc = Plc::start();
    let pds = plc.pds().env("ATOLL_DID_CACHE_TTL_SECONDS", 1).start();
    let did = pds.sign_up("alice.test").did;
    let document = || description(&pds, &did).ok()["didDoc"].take();
    let old = document();
    let mut new = old.clone();
    new["alsoKnownAs"] = json!(["at://alicia.test"]);
    let answer = new.clone();
    plc.mock.answer(move |_| Reply::json(200, answer.clone()).after(Duration::from_secs(3)));

    let asked = plc.lookups(&did);
    eventually("the document to expire", || {
        assert_eq!(document(), old);
        plc.lookups(&did) > asked
    });
    eventually("the new document", || document() == new);
}
