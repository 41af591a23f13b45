//! Large request bodies, slow or all at once.

use super::{Crowd, Stage, crowd::ADDRESS};
use crate::{
    blobs::{self, NOTE},
    harness::{Pds, Request, json},
};

pub fn large_write(stage: &Stage) -> Request {
    stage.greedy.create(json!({ "$type": NOTE, "text": "x".repeat(990_000) }))
}

pub fn large_upload(stage: &Stage) -> Request {
    stage.greedy.upload("application/octet-stream", blobs::content(2, 1_000_000))
}

#[test]
#[ignore = "heavy"]
fn writes_that_finish_slowly() {
    let stage = Stage::start(Pds::builder());
    let tally = stage.withstands(Crowd::of(1500, large_write(&stage)).sending_slowly());
    assert!(tally.answered > 0);
}

#[test]
#[ignore = "heavy"]
fn slow_writes_and_uploads_over_http2() {
    let stage = Stage::start(Pds::builder().env("ATOLL_BLOB_STORAGE", "disk"));
    assert!(stage.withstands(Crowd::of(1000, large_upload(&stage)).sending_slowly().over_http2(100)).answered > 0);
    // With a connection each, they can send the most ahead.
    assert!(stage.withstands(Crowd::of(1500, large_write(&stage)).sending_slowly().over_http2(1)).answered > 0);
}

#[test]
#[ignore = "heavy"]
fn slow_uploads() {
    let stage = Stage::start(Pds::builder().env("ATOLL_BLOB_STORAGE", "disk"));
    let tally = stage.withstands(Crowd::of(1000, large_upload(&stage)).sending_slowly());
    assert!(tally.answered > 0);
}

#[test]
#[ignore = "heavy"]
fn whole_writes_from_an_exempt_address() {
    let stage = Stage::start(Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", format!("{ADDRESS}/32")));
    let tally = stage.withstands(Crowd::of(1000, large_write(&stage)));
    assert!(tally.answered > 0);
    assert_eq!(stage.sql().count("records WHERE length(block) > 990000"), tally.answered as i64);
}
