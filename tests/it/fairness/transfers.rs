//! Exports, imports and proxied replies.

use std::{collections::BTreeMap, thread};

use bytes::Bytes;
use codec::{Cid, json::to_cbor};

use super::{Crowd, Stage};
use crate::{
    blobs::{self, NOTE},
    harness::{Account, Pds, Reply, Request, Value, eventually, json, post},
    proxy::add_appview,
    repos::import::{archive, blocks, import, notes},
};

fn import_of(account: &Account, records: impl Iterator<Item = Vec<u8>>) -> Request {
    let records: BTreeMap<_, _> = records.enumerate().map(|(n, block)| (format!("{NOTE}/k{n:07}"), block)).collect();
    let mut blocks = blocks(&records);
    blocks.dedup();
    import(account, archive(&blocks))
}

/// Fills a new account, and gives the anonymous request for its export.
pub fn large_export(stage: &Stage, megabytes: usize) -> Request {
    let owner = stage.sign_up("large.test");
    let record = |n| json!({ "$type": NOTE, "number": n, "text": "x".repeat(1_000_000) });
    import_of(&owner, (0..megabytes).map(|n| to_cbor(&record(n).to_string()).unwrap())).ok();
    stage.query("com.atproto.sync.getRepo", &[("did", &owner.did)])
}

pub fn small_import(account: &Account) -> Request {
    import(account, archive(&blocks(&notes(1000))))
}

#[test]
#[ignore = "heavy"]
fn slow_exports_and_many_exports() {
    let stage = Stage::start(Pds::builder().env("ATOLL_SPOOL_MAX_BYTES", 1 << 30));
    let export = large_export(&stage, 60);
    let slow = Crowd::of(26, export.clone()).reading_slowly();
    for crowd in [slow.clone(), slow.over_http2(26)] {
        let tally = stage.withstands(crowd);
        assert!(tally.answered > 0 && tally.refused > 0);
    }
    assert!(stage.withstands(Crowd::of(100, export)).answered > 0);
}

#[test]
fn trickled_imports_by_one_account() {
    let mut stage = Stage::start(Pds::builder());
    let newcomer = stage.sign_up("newcomer.test");
    stage.errands.push(import(&newcomer, archive(&blocks(&notes(3)))));
    assert!(stage.withstands(Crowd::of(16, small_import(&stage.greedy)).sending_slowly()).answered > 0);
}

#[test]
#[ignore = "heavy"]
fn an_import_of_many_blob_references_with_uploads_and_a_takedown_beside_it() {
    let stage = Stage::start(Pds::builder());
    let cite = |n: u32| {
        let link = json!({ "$link": Cid::of_raw(&n.to_be_bytes()) });
        json!({ "$type": "blob", "ref": link, "mimeType": "text/plain", "size": 4 })
    };
    let album = json!({ "$type": NOTE, "files": Value::from_iter((0..1000).map(cite)) });
    let import = import_of(&stage.greedy, std::iter::repeat_n(to_cbor(&album.to_string()).unwrap(), 900));
    let subject = json!({ "$type": "com.atproto.admin.defs#repoRef", "did": stage.greedy.did });
    let takedown = json!({ "subject": subject, "takedown": { "applied": true } });
    let storing = "pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'atoll import%'
        AND query LIKE '%replace_blob_refs%'";
    stage.withstands_while(|| {
        thread::scope(|scope| {
            let importing = scope.spawn(|| import.send());
            let sql = stage.sql();
            eventually("the references to be stored", || sql.count(storing) > 0 || importing.is_finished());
            let upload = stage.greedy.upload("application/octet-stream", blobs::content(2, 1000));
            assert_eq!(Crowd::of(15, upload).send(&stage).answered, 15);
            stage.admin().procedure("com.atproto.admin.updateSubjectStatus", takedown).ok();
            let imported = importing.join().unwrap();
            assert!(imported.status == 200 || imported.json()["error"] == "AccountTakedown", "{imported:?}");
        });
    });
}

#[test]
#[ignore = "heavy"]
fn slow_readers_of_proxied_replies() {
    const TIMELINE: &str = "app.bsky.feed.getTimeline";
    let (builder, appview) = add_appview(Pds::builder());
    let large = Bytes::from(json!({ "feed": [], "cursor": "x".repeat(8_000_000) }).to_string());
    appview.answer(move |request| {
        let body = if request.param("cursor").is_some() { large.clone() } else { Bytes::from(r#"{"feed":[]}"#) };
        // It trails, so a timeline is read whole in order to add the account's own post.
        let reply = Reply::status(200).header("atproto-repo-rev", request.param("rev").unwrap_or_default());
        reply.header("content-type", "application/json").shared(body)
    });
    let mut stage = Stage::start(builder);
    stage.errands.push(stage.other.query(TIMELINE, &[]));
    let rev = crate::harness::text(&stage.greedy.create(post("seen")).ok()["commit"]["rev"]);
    stage.greedy.create(post("not seen yet")).ok();
    for method in ["app.bsky.graph.getMutes", TIMELINE] {
        let request = stage.greedy.query(method, &[("cursor", "large"), ("rev", &rev)]);
        assert!(stage.withstands(Crowd::of(150, request).reading_slowly()).answered > 0);
    }
}
