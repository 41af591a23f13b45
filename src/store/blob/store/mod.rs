//! The three places where bytes can be. A store knows nothing of accounts.

mod disk;
mod pieces;
mod postgres;
pub(super) mod s3;
pub(super) mod s3_client;
mod s3_idle;
mod shelf;
mod staged;
mod windows;

use std::ops::Range;

use bytes::Bytes;
use codec::Cid;
pub(super) use disk::Disk;
use futures_util::{StreamExt, stream::BoxStream};
use s3::S3;
pub(super) use shelf::{MARK, NOTES, Shelf};
pub(super) use staged::Staged;

use super::{Backend, Blobs};
use crate::base::{
    db::Db,
    error::{Error, Result},
    fair::memory,
};

/// What the S3 client buffers of a download, whatever its reader's pace, and the chunk that is being sent on.
const S3_DOWNLOAD_BYTES: u64 = 1 << 20;

pub type Chunks = BoxStream<'static, Result<Bytes>>;

#[derive(Clone, Copy)]
enum Medium {
    Postgres(&'static Db),
    S3(&'static S3),
    Disk(&'static Disk),
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub blobs: &'static Blobs,
    pub backend: Backend,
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

    /// Only stores the bytes. `put` also tells the store's owner of them.
    pub async fn write(self, staged: Staged) -> Result<()> {
        let Staged { cid, size, .. } = staged;
        let stores = self.blobs;
        // The disk takes the file as it is. The others are sent it through two windows.
        let _room = memory::take(if self.backend == Backend::Disk { 0 } else { size.min(2 * windows::WINDOW) }).await?;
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
            Medium::S3(s3) => {
                let room = memory::take((range.end - range.start).min(S3_DOWNLOAD_BYTES)).await?;
                Ok(pieces::holding(Box::pin(s3.read(&cid, size, range)).await?, room))
            }
            Medium::Disk(disk) => Ok(windows::counted(reads, disk.open(reads, &cid, size).await?.into(), size, range)),
        }
    }

    /// As `read`, for a client's connection, which would queue several pieces while it is stalled.
    pub async fn download(self, cid: Cid, size: u64, range: Range<u64>) -> Result<Chunks> {
        let chunks = self.read(cid, size, range).await?;
        Ok(if self.backend == Backend::S3 { chunks } else { pieces::one_at_a_time(chunks) })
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

pub(super) fn damaged(cid: &Cid) -> Error {
    Error::internal(format!("the bytes of blob {cid} are missing from their store, or damaged"))
}
