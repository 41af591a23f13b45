//! The three places where bytes can be. A store knows nothing of accounts.

mod disk;
mod postgres;
pub(super) mod s3;
mod shelf;
mod staged;
mod windows;

use std::ops::Range;

use bytes::Bytes;
use codec::Cid;
use disk::Disk;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use protocol::crypto::random;
use s3::S3;
pub(super) use shelf::{MARK, NOTES, Shelf};
pub(super) use staged::Staged;

use super::{
    Backend,
    lease::Lease,
    ownership::{self, Outside},
    transit::Transit,
};
use crate::base::{
    config::Config,
    db::Db,
    error::{Error, Result},
    runtime::{Pool, Spool},
};

pub type Chunks = BoxStream<'static, Result<Bytes>>;

/// A node's access to the backends that its settings describe.
pub struct Blobs {
    pub config: &'static Config,
    pub db: &'static Db,
    pub spool: &'static Spool,
    disk: Option<Disk>,
    pub(super) s3: Option<S3>,
    /// Apart from `reads`, so that waiting for flushes never holds up a download.
    pub(super) writes: Pool,
    reads: Pool,
    pub(super) transit: Transit,
    pub(super) ownership: ownership::Memory,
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
            writes: Pool::new("uploads", 32, 4096),
            reads: Pool::new("downloads", 32, 4096),
            transit: Transit::new(config),
            ownership: ownership::Memory::default(),
        }
    }

    /// Removes what crashed nodes left of uploads to disk.
    pub(super) async fn sweep(&'static self) -> Result<()> {
        let Some(disk) = &self.disk else { return Ok(()) };
        self.writes.run(move || Ok(disk.sweep()?)).await
    }
}

#[derive(Clone, Copy)]
enum Medium {
    Postgres(&'static Db),
    S3(&'static S3),
    Disk(&'static Disk),
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    blobs: &'static Blobs,
    backend: Backend,
    medium: Medium,
}

impl Store {
    pub fn of(blobs: &'static Blobs, backend: Backend) -> Result<Self> {
        let medium = match backend {
            Backend::Postgres => Some(Medium::Postgres(blobs.db)),
            Backend::S3 => blobs.s3.as_ref().map(Medium::S3),
            Backend::Disk => blobs.disk.as_ref().map(Medium::Disk),
        };
        let unset = || Error::unavailable(format!("This node has no settings for the {} blob store", backend.as_str()));
        Ok(Self { blobs, backend, medium: medium.ok_or_else(unset)? })
    }

    /// Returns once the bytes are durable. The lease protects them until the caller has given them an owner.
    pub async fn put_leased(self, staged: Staged) -> Result<Lease> {
        self.put_under(Lease::take(self.blobs.db, staged.cid, self.backend).await?, staged).await
    }

    pub(in crate::store::blob) async fn put_under(self, lease: Lease, staged: Staged) -> Result<Lease> {
        match self.put(staged).await {
            Ok(()) => Ok(lease),
            Err(error) => {
                lease.abandon(self.blobs.db).await;
                Err(error)
            }
        }
    }

    /// Without a lease, the bytes must have their owner already.
    pub async fn put(self, staged: Staged) -> Result<()> {
        let (stores, cid, size) = (&self.blobs, staged.cid, staged.size);
        if let Some(outside) = Outside::of(self.blobs, self.backend) {
            Box::pin(outside.before_put(cid)).await?;
        }
        match self.medium {
            Medium::Postgres(db) => postgres::put(db, &cid, staged.reader(&stores.reads)?(0..size)).await,
            Medium::S3(s3) => Box::pin(s3.put(&cid, size, staged.reader(&stores.reads)?)).await,
            Medium::Disk(disk) => stores.writes.run(move || Ok(disk.put(&cid, staged.into_incoming()?)?)).await,
        }
    }

    /// A part of a blob of `size` bytes.
    pub async fn read(self, cid: Cid, size: u64, range: Range<u64>) -> Result<Chunks> {
        let reads = &self.blobs.reads;
        match self.medium {
            _ if range.is_empty() => Ok(futures_util::stream::empty().boxed()),
            Medium::Postgres(db) => Ok(postgres::read(db, cid, size, range)),
            Medium::S3(s3) => Box::pin(s3.read(&cid, size, range)).await,
            Medium::Disk(disk) => Ok(windows::stream(reads, disk.open(reads, &cid, size).await?.into(), size, range)),
        }
    }

    /// As `read`, for a client's connection, which would queue several of PostgreSQL's pieces while it is stalled.
    pub async fn download(self, cid: Cid, size: u64, range: Range<u64>) -> Result<Chunks> {
        let chunks = self.read(cid, size, range).await?;
        Ok(if self.backend == Backend::Postgres { postgres::one_at_a_time(chunks) } else { chunks })
    }

    /// Succeeds if the bytes are gone already. Bytes that another database may know go through a `Permit`.
    pub async fn delete(self, cid: Cid) -> Result<()> {
        match self.medium {
            Medium::Postgres(db) => postgres::delete(db, &cid).await,
            Medium::S3(s3) => Box::pin(s3.delete(&cid)).await,
            Medium::Disk(disk) => self.blobs.writes.run(move || Ok(disk.delete(&cid)?)).await,
        }
    }
}

/// Writes, reads back and deletes a few random bytes in the store that takes new blobs.
pub async fn probe(blobs: &'static Blobs) -> Result<()> {
    let (store, bytes) = (Store::of(blobs, blobs.config.blobs.storage)?, Bytes::from(random::bytes::<32>().to_vec()));
    let staged = store.stage(futures_util::stream::iter([Ok(bytes.clone())])).await?;
    let (cid, size) = (staged.cid, staged.size);
    let lease = store.put_leased(staged).await?;
    let round_trip = async {
        let read: Vec<Bytes> = store.read(cid, size, 0..size).await?.try_collect().await?;
        // Nobody else can know this CID, so the delete needs neither a tombstone nor a permit.
        store.delete(cid).await?;
        if read.concat() == bytes { Ok(()) } else { Err(damaged(&cid)) }
    };
    let outcome = round_trip.await;
    lease.abandon(blobs.db).await;
    outcome
}

fn damaged(cid: &Cid) -> Error {
    Error::internal(format!("the bytes of blob {cid} are missing from their store, or damaged"))
}
