mod blocking;
mod cleanup;
mod inventory;
mod media;
mod moving;
mod ownership;
mod references;
pub mod s3;
mod services;
mod stores;
mod video;

use codec::Cid;

use self::s3::S3;
use crate::harness::{Account, Builder, Client, Pds, Request, Value, json, pluck, text};

pub const NOTE: &str = "com.example.note";
const BINARY: &str = "application/octet-stream";

/// A server on one backend, with the settings of all three.
struct Host {
    pds: Pds,
    s3: S3,
}

impl Host {
    fn on(backend: &str) -> Self {
        Self::with(S3::start(), Pds::builder().env("ATOLL_BLOB_STORAGE", backend))
    }

    fn with(s3: S3, builder: Builder) -> Self {
        Self { pds: s3.configure(builder).start(), s3 }
    }

    fn file(&self, blob: &Value) -> std::path::PathBuf {
        let cid: Cid = cid(blob).parse().unwrap();
        self.pds.dir.join(format!("blobs/{:02x}/{cid}", cid.digest()[0]))
    }

    /// The backends that hold the bytes.
    fn copies(&self, blob: &Value) -> Vec<&'static str> {
        let chunks = self.pds.sql().count(&format!("blob_chunks WHERE cid = '{}'", cid(blob)));
        let held =
            [("postgres", chunks > 0), ("s3", self.s3.object(&cid(blob)).exists()), ("disk", self.file(blob).exists())];
        held.into_iter().filter(|&(_, held)| held).map(|(backend, _)| backend).collect()
    }

    fn collect(&self) -> Value {
        self.pds.cli(&["blobs", "collect", "--limit", "1000"]).ok()
    }
}

/// Bytes of no known format, in which no two offsets look alike.
pub fn content(seed: u32, size: usize) -> Vec<u8> {
    let mut page = b"data".to_vec();
    page.extend((0..16_001_u32).flat_map(|n| (n ^ seed << 14).wrapping_mul(2_654_435_761).to_le_bytes()));
    let mut bytes = page.repeat(size.div_ceil(page.len()));
    bytes.truncate(size);
    bytes
}

pub fn cid(blob: &Value) -> String {
    text(&blob["ref"]["$link"])
}

pub fn note(blobs: &[&Value]) -> Value {
    json!({ "$type": NOTE, "files": blobs })
}

#[track_caller]
pub fn upload(account: &Account, bytes: &[u8]) -> Value {
    account.upload(BINARY, bytes).ok()["blob"].take()
}

/// Uploads a blob and cites it from the note `rkey`.
#[track_caller]
pub fn publish(account: &Account, rkey: &str, bytes: &[u8]) -> Value {
    let blob = upload(account, bytes);
    account.put(rkey, note(&[&blob])).ok();
    blob
}

pub fn fetch(client: &Client, owner: &Account, blob: &Value) -> Request {
    client.query("com.atproto.sync.getBlob", &[("did", &owner.did), ("cid", &cid(blob))])
}

#[track_caller]
pub fn assert_hidden(client: &Client, owner: &Account, blob: &Value) {
    fetch(client, owner, blob).fails(400, "InvalidRequest").mentions("Blob not found");
}

fn missing(account: &Account) -> Vec<Value> {
    pluck(&account.query("com.atproto.repo.listMissingBlobs", &[]).ok()["blobs"], "cid")
}
