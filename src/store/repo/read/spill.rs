//! A stream whose writer never waits for its reader. Chunks pass through memory while the reader keeps up, and through
//! the spool when it does not.

use std::{fs::File, io::Write, os::unix::fs::FileExt, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc};

use crate::{
    base::{
        error::{Error, Result},
        runtime::{Pool, SpoolFile},
    },
    store::repo::Repos,
};

const CHUNK_BYTES: usize = 256 * 1024;
/// Lets the write that fills a chunk fit in it, as a rule.
const CHUNK_SLACK_BYTES: usize = 16 * 1024;
const STREAM_MEMORY_BYTES: usize = 4 << 20;
pub(super) const NODE_MEMORY_BYTES: usize = 32 << 20;

enum Chunk {
    Memory { bytes: Bytes, _permits: (OwnedSemaphorePermit, SemaphorePermit<'static>) },
    Spooled { overflow: Arc<Overflow>, offset: u64, len: usize },
}

/// The file lives, and is charged to the spool, until its last chunk has been read.
struct Overflow {
    writer: Mutex<SpoolFile>,
    reader: File,
}

/// Runs `write` in `pool`, and waits for its first chunk, so that an early failure is still a whole error.
pub(super) async fn stream(
    repos: &'static Repos,
    pool: &'static Pool,
    write: impl AsyncFnOnce(&mut Sender) -> Result<()> + Send + 'static,
) -> Result<impl Stream<Item = Result<Bytes>> + 'static> {
    // The two memory budgets and the spool's bound what the channel holds.
    let (chunks, mut received) = mpsc::unbounded_channel();
    let memory = Arc::new(Semaphore::new(STREAM_MEMORY_BYTES));
    let mut sender = Sender { repos, chunks: chunks.clone(), buffer: Vec::new(), memory, overflow: None };
    let task = async move || {
        sender.require_receiver()?;
        write(&mut sender).await?;
        sender.send()
    };
    tokio::spawn(async move {
        if let Err(error) = pool.run_async(task).await {
            // With the reader gone, there is nobody to tell.
            let _ = chunks.send(Err(error));
        }
    });
    let first = received.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| received.poll_recv(context));
    Ok(stream::iter(first.map(Ok)).chain(rest).then(async |chunk| chunk?.read().await))
}

impl Chunk {
    async fn read(self) -> Result<Bytes> {
        match self {
            Self::Memory { bytes, .. } => Ok(bytes),
            Self::Spooled { overflow, offset, len } => {
                let read = move || {
                    let mut bytes = vec![0; len];
                    overflow.reader.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
                };
                Ok(tokio::task::spawn_blocking(read).await.map_err(Error::internal)??)
            }
        }
    }
}

/// The writing end. It blocks on the disk, so it stays on its pool's thread.
pub(super) struct Sender {
    repos: &'static Repos,
    chunks: mpsc::UnboundedSender<Result<Chunk>>,
    buffer: Vec<u8>,
    memory: Arc<Semaphore>,
    overflow: Option<Arc<Overflow>>,
}

impl Sender {
    /// Where to append. Follow each write with [`Self::send_if_full`].
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    pub fn send_if_full(&mut self) -> Result<()> {
        if self.buffer.len() >= CHUNK_BYTES {
            self.send()?;
            self.buffer.reserve(CHUNK_BYTES + CHUNK_SLACK_BYTES);
        }
        Ok(())
    }

    fn require_receiver(&self) -> Result<()> {
        if self.chunks.is_closed() { Err(abandoned()) } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let size = u32::try_from(self.buffer.capacity()).unwrap_or(u32::MAX);
        let own = self.memory.clone().try_acquire_many_owned(size).ok();
        let chunk = match own.zip(self.repos.readers.memory.try_acquire_many(size).ok()) {
            Some(_permits) => Chunk::Memory { bytes: std::mem::take(&mut self.buffer).into(), _permits },
            None => self.spool()?,
        };
        self.chunks.send(Ok(chunk)).map_err(|_| abandoned())
    }

    fn spool(&mut self) -> Result<Chunk> {
        let overflow = match &self.overflow {
            Some(overflow) => overflow.clone(),
            None => {
                let file = self.repos.spool.file()?;
                let overflow = Overflow { reader: file.file().try_clone()?, writer: Mutex::new(file) };
                self.overflow.insert(Arc::new(overflow)).clone()
            }
        };
        let (offset, len) = (overflow.writer.lock().size(), self.buffer.len());
        overflow.writer.lock().write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(Chunk::Spooled { overflow, offset, len })
    }
}

pub(super) fn abandoned() -> Error {
    Error::unavailable("The client has left")
}
