//! Blobs: who owns them, where their bytes are, and when those may go.
//!
//! Accounts share bytes by CID, so storing and deleting can meet. An upload takes a lease before it stores, the
//! collector commits a tombstone before it deletes, and neither is granted while the other stands.

pub mod adopt;
pub mod awaited;
pub mod block;
pub mod cleanup;
mod index;
pub mod inventory;
mod lease;
pub mod objects;
pub mod ownership;
mod put;
pub mod relocate;
mod store;
mod upload;

pub use index::{
    Counts, Holding, Missing, Public, Usage, counts, describe, find, holdings, list, list_missing, near_quota,
    owned_after, references, set_takedown, takedown, usage,
};
pub use put::probe;
use store::Disk;
pub use store::{Chunks, s3::S3, s3_client::Bucket};
pub use upload::{Uploaded, upload};

pub use crate::base::config::blobs::Backend;
use crate::base::{
    config::{Config, Setting},
    db::{Db, Row},
    error::{Error, Result},
    runtime::{Pool, Spool},
};

/// The SQL functions of this module, each after those that it calls.
pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/types.sql"),
    include_str!("functions/blob_fault.sql"),
    include_str!("functions/count_blob.sql"),
    include_str!("functions/is_cited.sql"),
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

/// A node's access to the backends that its settings describe.
pub struct Blobs {
    pub config: &'static Config,
    pub db: &'static Db,
    pub spool: &'static Spool,
    disk: Option<Disk>,
    s3: Option<S3>,
    /// Apart from `reads`, so that waiting for flushes never holds up a download.
    writes: Pool,
    reads: Pool,
    ownership: ownership::Memory,
}

impl Blobs {
    pub fn new(config: &'static Config, db: &'static Db, spool: &'static Spool) -> Self {
        let in_data_folder = || Some(config.server.data_directory.as_ref()?.join("blobs"));
        Self {
            config,
            db,
            spool,
            disk: config.blobs.directory.clone().or_else(in_data_folder).map(Disk::new),
            s3: S3::new(&config.blobs),
            writes: Pool::new("uploads", 42, 4096),
            reads: Pool::new("downloads", 42, 4096),
            ownership: ownership::Memory::default(),
        }
    }

    /// Removes what crashed nodes left of uploads to disk.
    async fn sweep(&'static self) -> Result<()> {
        let Some(disk) = &self.disk else { return Ok(()) };
        self.writes.run(move || Ok(disk.sweep()?)).await
    }
}
