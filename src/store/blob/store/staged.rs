//! Bytes on their way to a store: hashed and written to a file as they arrive, so that memory holds only a few chunks.

use std::{
    fs::File,
    io::{self, BufReader, Seek, Write},
    ops::Range,
    pin::pin,
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use codec::Cid;
use futures_util::{Stream, StreamExt, TryStreamExt, stream::FusedStream};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::time::{Instant, timeout_at};

use super::{Chunks, Medium, Store, disk, windows};
use crate::base::{
    error::{Error, Result},
    fair::{Hold, memory},
    runtime::{Pool, SpoolFile},
};

/// Enough for every signature that the sniffer knows.
const HEAD_BYTES: usize = 4096;
/// Chunks go to the pool in runs of up to this much, as each trip there costs two wake-ups.
const RUN_CHUNKS: usize = 16;
const RUN_BYTES: usize = 640 << 10;
/// A slow client's chunks go as they come, so that they do not lie in memory.
const RUN_WAIT: Duration = Duration::from_millis(5);

enum Sink {
    Spool(SpoolFile),
    /// A file in the disk store, which becomes the blob by a rename.
    Incoming(NamedTempFile, Hold),
}

/// Freeing a large file takes a while, so it is not done by whoever drops it.
struct Scratch(Option<Sink>);

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thousand uploads may be given up at once, and must not get a thread each.
        static DISCARDS: LazyLock<Pool> = LazyLock::new(|| Pool::new("discarded uploads", 2, 16_384));
        if let Some(sink) = self.0.take() {
            tokio::spawn(DISCARDS.run(move || {
                drop(sink);
                Ok(())
            }));
        }
    }
}

impl Scratch {
    fn append(&mut self, store: Store, bytes: &[u8]) -> Result<()> {
        let sink = match (self.0.take(), store.medium) {
            (Some(sink), _) => sink,
            (None, Medium::Disk(disk)) => Sink::Incoming(disk.incoming()?, store.blobs.spool.space.nothing()),
            (None, _) => Sink::Spool(store.blobs.spool.file()?),
        };
        match self.0.insert(sink) {
            Sink::Spool(file) => Ok(file.write_all(bytes)?),
            Sink::Incoming(file, room) => {
                let written = room.amount();
                room.grow_to(written + bytes.len() as u64)?;
                file.write_all(bytes)?;
                Ok(disk::start_flush(file.as_file(), written..room.amount())?)
            }
        }
    }

    fn file(&self) -> &File {
        match self.0.as_ref().expect("staging writes at least once") {
            Sink::Spool(file) => file.file(),
            Sink::Incoming(file, _) => file.as_file(),
        }
    }
}

pub struct Staged {
    pub cid: Cid,
    pub size: u64,
    /// The first bytes.
    pub head: Vec<u8>,
    scratch: Scratch,
}

impl Store {
    pub(in crate::store::blob) async fn stage(self, chunks: impl Stream<Item = Result<Bytes>>) -> Result<Staged> {
        let mut chunks = pin!(chunks.fuse());
        let mut scratch = Scratch(None);
        let mut hasher = Sha256::new();
        let mut head = Vec::new();
        let mut size = 0;
        // An empty blob needs its file too.
        let mut next = next_run(&mut chunks).await?.or_else(|| Some((vec![Bytes::new()], None)));
        while let Some((run, room)) = next {
            for chunk in &run {
                head.extend_from_slice(&chunk[..chunk.len().min(HEAD_BYTES - head.len())]);
                size += chunk.len() as u64;
            }
            let append = move || {
                run.iter().try_for_each(|chunk| scratch.append(self, chunk))?;
                // The disk is at work already.
                run.iter().for_each(|chunk| hasher.update(chunk));
                Ok((scratch, hasher))
            };
            (scratch, hasher) = self.blobs.writes.run(append).await?;
            drop(room);
            next = next_run(&mut chunks).await?;
        }
        Ok(Staged { cid: Cid::raw_from_digest(hasher.finalize().into()), size, head, scratch })
    }
}

/// The chunks for one trip to the pool and their memory, or `None` once there are no more.
async fn next_run(
    chunks: &mut (impl FusedStream<Item = Result<Bytes>> + Unpin),
) -> Result<Option<(Vec<Bytes>, Option<Hold>)>> {
    let Some(first) = chunks.try_next().await? else { return Ok(None) };
    let mut bytes = first.len();
    let mut run = vec![first];
    let room = memory::spare(RUN_BYTES as u64);
    let deadline = Instant::now() + RUN_WAIT;
    while room.is_some()
        && run.len() < RUN_CHUNKS
        && bytes < RUN_BYTES
        && let Some(chunk) = timeout_at(deadline, chunks.try_next()).await.unwrap_or(Ok(None))?
    {
        bytes += chunk.len();
        run.push(chunk);
    }
    Ok(Some((run, room)))
}

impl Staged {
    /// The content from its start. It blocks.
    pub fn contents(&self) -> io::Result<BufReader<&File>> {
        let mut file = self.scratch.file();
        file.rewind()?;
        Ok(BufReader::with_capacity(64 * 1024, file))
    }

    /// A way to read any part, any number of times.
    pub(super) fn reader(
        &self,
        pool: &'static Pool,
    ) -> Result<impl Fn(Range<u64>) -> Chunks + Clone + Send + Sync + use<>> {
        let file = Arc::new(self.scratch.file().try_clone()?);
        let size = self.size;
        Ok(move |range| windows::stream(pool, file.clone(), size, range))
    }

    pub(super) fn into_incoming(mut self) -> Result<NamedTempFile> {
        match self.scratch.0.take() {
            Some(Sink::Incoming(file, _)) => Ok(file),
            _ => Err(Error::internal("the blob was staged for another store")),
        }
    }
}
