//! Replies with a `Content-Encoding`.

use std::io::Read;

use crate::{blobs, harness::*};

/// Checks that the reply came in `coding` and is the smaller for it, and decodes it.
#[track_caller]
pub fn decoded(request: Request, coding: &str) -> Vec<u8> {
    let reply = request.header("accept-encoding", coding).send().expect(200);
    assert_eq!(reply.header("content-encoding"), Some(coding));
    assert!(reply.headers.get_all("vary").iter().any(|name| name == "Accept-Encoding"));
    let mut plain = Vec::with_capacity(4 << 20);
    if coding == "gzip" {
        flate2::read::GzDecoder::new(&reply.body[..]).read_to_end(&mut plain).unwrap();
    } else {
        // Some clients stop after the first frame.
        assert_eq!(zstd_safe::find_frame_compressed_size(&reply.body), Ok(reply.body.len()));
        zstd_safe::decompress(&mut plain, &reply.body).unwrap();
    }
    assert!(reply.body.len() < plain.len());
    plain
}

#[track_caller]
fn stays_plain(request: Request, min_bytes: usize) {
    let reply = request.header("accept-encoding", "zstd, gzip").send();
    assert!(reply.status < 300 && reply.body.len() >= min_bytes, "{reply:?}");
    assert_eq!(reply.header("content-encoding"), None, "{reply:?}");
}

#[test]
fn json_pages_and_archives_are_compressed_for_clients_that_ask() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let export = pds.query("com.atproto.sync.getRepo", &[("did", &alice.did)]);
    stays_plain(export.clone(), 100);

    let put = |rkey: &str, seed, bytes| {
        let text = data_encoding::HEXLOWER.encode(&blobs::content(seed, bytes));
        alice.put(rkey, json!({ "$type": blobs::NOTE, "text": text })).ok();
    };
    put("first", 0, 1000);
    let record = alice.get_record(blobs::NOTE, "first");
    let list = pds.query("com.atproto.repo.listRecords", &[("repo", &alice.did), ("collection", blobs::NOTE)]);
    let style = pds.get("/account/assets/style.css");
    let check_all = || {
        for request in [&record, &list, &export, &style] {
            let plain = request.bytes();
            assert!(["zstd", "gzip"].iter().all(|coding| decoded(request.clone(), coding) == plain), "{request:?}");
        }
    };
    check_all();
    // The list and the export now take several pieces, off the core.
    (1..=12).for_each(|seed| put(&format!("large{seed}"), seed, 40_000));
    check_all();

    for (offer, chosen) in [
        ("gzip, deflate, br, zstd", Some("zstd")),
        ("zstd;q=0.5, GZIP ; Q=0.8", Some("gzip")),
        ("zstd;q=0, *", Some("gzip")),
        ("identity;q=0, zstd;q=0.001", Some("zstd")),
        ("gzip;q=0.5, identity", None),
        ("gzip;q=0.0, zstd;q=NaN", None),
        ("*;q=0", None),
        ("br, ;,", None),
        ("", None),
    ] {
        let reply = record.clone().header("accept-encoding", offer).send().expect(200);
        assert_eq!(
            (reply.header("content-encoding"), reply.header("vary")),
            (chosen, Some("Accept-Encoding")),
            "{offer}"
        );
    }
    let head = pds.request("HEAD", "/account/assets/style.css").header("accept-encoding", "gzip").send().expect(200);
    assert_eq!(head.header("content-length"), Some(&*style.bytes().len().to_string()));
}

#[test]
fn small_replies_blobs_and_secrets_are_not_compressed() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    stays_plain(pds.query("com.atproto.server.describeServer", &[]), 10);

    let blob = alice.upload("application/json", json!(vec![0; 4000]).to_string()).ok()["blob"].take();
    assert_eq!(blob["mimeType"], "application/json");
    alice.put("kept", json!({ "$type": blobs::NOTE, "file": blob })).ok();
    let download = pds.query("com.atproto.sync.getBlob", &[("did", &alice.did), ("cid", &blobs::cid(&blob))]);
    stays_plain(download.clone(), 8000);
    stays_plain(download.header("range", "bytes=0-1999"), 2000);

    let codes = json!({ "codeCount": 60, "useCount": 1, "forAccounts": [alice.did] });
    stays_plain(pds.admin().procedure("com.atproto.server.createInviteCodes", codes), 1024);
    stays_plain(pds.admin().query("com.atproto.admin.getInviteCodes", &[]), 1024);
    stays_plain(pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", &alice.did)]), 1024);
    stays_plain(alice.query("com.atproto.server.getAccountInviteCodes", &[]), 1024);
    stays_plain(pds.get("/account/login"), 1024);
}
