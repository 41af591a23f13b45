//! Request bodies with a `Content-Encoding`.

use std::io::Read;

use flate2::{
    Compression,
    read::{GzEncoder, ZlibEncoder},
};

use crate::{blobs, harness::*};

const CODINGS: [&str; 2] = ["gzip", "deflate"];
const SIGN_IN: &str = "/xrpc/com.atproto.server.createSession";

fn compress(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    match coding {
        "gzip" => GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed).unwrap(),
        _ => ZlibEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed).unwrap(),
    };
    compressed
}

fn compressed(request: Request, content_type: &str, coding: &str, bytes: &[u8]) -> Request {
    request.body(content_type, compress(coding, bytes)).header("content-encoding", coding)
}

#[test]
fn json_blobs_and_archives_are_decoded() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    for (seed, coding) in (1..).zip(CODINGS) {
        let credentials = json!({ "identifier": "alice.test", "password": PASSWORD }).to_string();
        assert_eq!(
            compressed(pds.post(SIGN_IN), "application/json", coding, credentials.as_bytes()).ok()["did"],
            alice.did
        );

        // One part arrives in many pieces, and the other is decoded in many.
        let content = [blobs::content(seed, 1_500_000), vec![0; 1_500_000]].concat();
        let upload = alice.post("/xrpc/com.atproto.repo.uploadBlob");
        let blob = compressed(upload, "application/octet-stream", coding, &content).ok()["blob"].take();
        assert_eq!(blobs::cid(&blob), codec::Cid::of_raw(&content).to_string());

        alice.put("kept", blobs::note(&[])).ok();
        let archive = pds.query("com.atproto.sync.getRepo", &[("did", &alice.did)]).bytes();
        alice.delete(blobs::NOTE, "kept").ok();
        let import = alice.post("/xrpc/com.atproto.repo.importRepo");
        compressed(import, "application/vnd.ipld.car", coding, &archive).send().expect(200);
        alice.get_record(blobs::NOTE, "kept").ok();
    }
}

#[test]
fn limits_count_decoded_bytes_and_damage_is_refused() {
    let pds = Pds::builder().env("ATOLL_BLOB_MAX_BYTES", 300_000).start();
    let alice = pds.sign_up("alice.test");
    let upload = || alice.post("/xrpc/com.atproto.repo.uploadBlob");
    for coding in CODINGS {
        compressed(pds.post(SIGN_IN), "application/json", coding, &[b' '; 200_000]).fails(413, "PayloadTooLarge");
        compressed(upload(), "text/plain", coding, &[b'x'; 300_001]).fails(413, "PayloadTooLarge");
        assert_eq!(compressed(upload(), "text/plain", coding, &[b'x'; 300_000]).ok()["blob"]["size"], 300_000);

        let whole = compress(coding, &blobs::content(1, 10_000));
        let wrong_checksum = [&whole[..whole.len() - 4], b"oops"].concat();
        for damaged in [&whole[..whole.len() / 2], &whole[..whole.len() - 1], &wrong_checksum, b"plain", b""] {
            let request = upload().body("text/plain", damaged).header("content-encoding", coding);
            request.fails(400, "InvalidRequest").mentions("does not decode");
        }
    }
    let twice = compressed(upload(), "text/plain", "gzip", &compress("gzip", b"x"));
    twice.append_header("content-encoding", "gzip").fails(400, "InvalidRequest").mentions("must be one of");
    assert_eq!(pds.sql().count("blobs"), 1);
}
