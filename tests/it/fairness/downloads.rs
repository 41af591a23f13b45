//! Blobs on their way out of each store.

use super::{Crowd, MEMORY_MAX, Stage, crowd::ADDRESS};
use crate::{
    blobs::{self, s3::S3},
    harness::{Pds, Request},
};

fn download(stage: &Stage, size: usize) -> Request {
    let blob = blobs::publish(&stage.greedy, "large", &blobs::content(2, size));
    blobs::fetch(stage, &stage.greedy, &blob)
}

#[test]
#[ignore = "heavy"]
fn downloads_from_postgres_beside_a_limiter_that_counts_there() {
    let builder = Pds::builder().env("ATOLL_BLOB_STORAGE", "postgres").env("ATOLL_RATE_LIMIT_BACKEND", "postgres");
    // Only the other client's requests go through the limiter, and it refuses them if it has to wait.
    let stage = Stage::start(builder.env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", ADDRESS));
    assert!(stage.withstands(Crowd::of(2500, download(&stage, 300_000))).answered > 0);
}

#[test]
#[ignore = "heavy"]
fn slow_downloads_from_disk() {
    let stage = Stage::start(Pds::builder().env("ATOLL_BLOB_STORAGE", "disk"));
    assert_eq!(stage.withstands(Crowd::of(600, download(&stage, 6 << 20)).reading_slowly()).answered, 600);
    // The stage leaves out mapped files, which is what these downloads hold.
    let status = std::fs::read_to_string(format!("/proc/{}/status", stage.process().id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    assert!(peak.trim().parse::<u64>().unwrap() << 10 < MEMORY_MAX, "{peak} kB");
}

#[test]
#[ignore = "heavy"]
fn slow_downloads_from_s3() {
    let s3 = S3::start();
    // A small budget shows the same with fewer bytes to move.
    let builder = Pds::builder().env("ATOLL_BLOB_STORAGE", "s3").env("ATOLL_MEMORY_BUDGET_BYTES", 16 << 20);
    let stage = Stage::start(s3.configure(builder));
    let tally = stage.withstands(Crowd::of(600, download(&stage, 8 << 20)).reading_slowly());
    assert!(tally.answered > 0 && tally.refused > 0);
}
