//! Blobs: who owns them, where their bytes are, and when those may go.
//!
//! Accounts share bytes by CID, so storing and deleting can meet. An upload takes a lease before it stores, the
//! collector commits a tombstone before it deletes, and neither is granted while the other stands.

pub mod adopt;
pub mod cleanup;
mod index;
pub mod inventory;
mod lease;
pub mod objects;
pub mod ownership;
pub mod relocate;
mod store;
mod transit;
mod upload;

pub use index::{
    Counts, Holding, Missing, Public, counts, describe, find, holdings, list, list_missing, near_quota, references,
    set_takedown, takedown, usage,
};
pub use store::{
    Blobs, Chunks, probe,
    s3::{Bucket, S3},
};
pub use upload::{Uploaded, upload};

pub use crate::base::config::blobs::Backend;
use crate::base::{
    config::Setting,
    db::Row,
    error::{Error, Result},
};

/// The SQL functions of this module, each after those that it calls.
pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/types.sql"),
    include_str!("functions/blob_fault.sql"),
    include_str!("functions/owned_blobs.sql"),
    include_str!("functions/replace_blob_refs.sql"),
    include_str!("functions/blob_refusal.sql"),
    include_str!("functions/blob_lock_key.sql"),
    include_str!("functions/lease_blob.sql"),
    include_str!("functions/end_blob_lease.sql"),
    include_str!("functions/own_blob.sql"),
];

pub const TRIGGERS: &[&str] = &[include_str!("functions/release_blobs.sql")];

/// The `cid` column of one of this module's tables.
fn cid_of(row: &Row) -> Result<codec::Cid> {
    row.get::<_, &str>("cid").parse().map_err(Error::internal)
}

fn backend_of(row: &Row) -> Result<Backend> {
    Backend::parse(row.get("backend")).map_err(Error::internal)
}
