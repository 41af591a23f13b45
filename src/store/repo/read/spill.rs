//! A stream whose writer never waits for its reader. Chunks pass through memory while the reader keeps up, and through
//! the spool when it does not.

use std::{fs::File, io::Write, mem, os::unix::fs::FileExt, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::{
    base::{
        error::{Error, Result},
        fair::{Client, Hold, memory},
        runtime::{Pool, SpoolFile},
    },
    store::repo::Repos,
};

const CHUNK_BYTES: usize = 256 * 1024;
/// Lets the write that fills a chunk fit in it, as a rule.
const CHUNK_SLACK_BYTES: usize = 16 * 1024;
/// How far a reader may fall behind before the spool is used, while the node has memory to spare.
const STREAM_MEMORY_BYTES: usize = 4 << 20;
/// What a writer works with: the rows that it has been sent, and the chunk that it is filling.
const WRITER_BYTES: u64 = 1 << 20;

enum Chunk {
    Memory { bytes: Bytes, _lead: Option<OwnedSemaphorePermit> },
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
    // The memory budget and the spool's bound what the channel holds.
    let (chunks, mut received) = mpsc::unbounded_channel();
    let mut sender = Sender {
        repos,
        chunks: chunks.clone(),
        buffer: Vec::new(),
        lead: Arc::new(Semaphore::new(STREAM_MEMORY_BYTES)),
        memory: memory::nothing(),
        space: repos.spool.space.nothing(),
        overflow: None,
    };
    let task = async move || {
        sender.require_receiver()?;
        write(&mut sender).await?;
        sender.finish()
    };
    tokio::spawn(Client::current().scope(async move {
        tokio::select! {
            outcome = pool.run_async(task) => if let Err(error) = outcome {
                // With the reader gone, there is nobody to tell.
                let _ = chunks.send(Err(error));
            },
            // A reader that leaves gives up its place in the queue.
            () = chunks.closed() => {}
        }
    }));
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
                    overflow.reader.read_exact_at(&mut bytes, offset).map(|()| bytes)
                };
                Ok(admitted(tokio::task::spawn_blocking(read).await.map_err(Error::internal)??))
            }
        }
    }
}

/// Counts a chunk that has to be in memory for its stream to go on.
fn admitted(bytes: Vec<u8>) -> Bytes {
    let room = memory::force(bytes.capacity() as u64);
    memory::attach(bytes.into(), room)
}

/// The writing end. It blocks on the disk, so it stays on its pool's thread.
pub(super) struct Sender {
    repos: &'static Repos,
    chunks: mpsc::UnboundedSender<Result<Chunk>>,
    buffer: Vec<u8>,
    lead: Arc<Semaphore>,
    memory: Hold,
    /// Set aside in the spool, until `overflow` takes it.
    space: Hold,
    overflow: Option<Arc<Overflow>>,
}

impl Sender {
    /// Sets aside room for a stream of about `bytes`. Before the first chunk, a refusal is still a whole answer.
    pub fn expect(&mut self, bytes: u64) -> Result<()> {
        if bytes < CHUNK_BYTES as u64 {
            return Ok(());
        }
        self.memory.grow_to(WRITER_BYTES)?;
        // A stream that the spool could never hold still works for a reader that keeps up.
        self.space.grow_to(bytes.min(self.repos.spool.space.total() / 2))
    }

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
        let size = self.buffer.capacity();
        if size as u64 > WRITER_BYTES {
            self.memory.force_to(size as u64);
        }
        let lead = self.lead.clone().try_acquire_many_owned(u32::try_from(size).unwrap_or(u32::MAX)).ok();
        let Some(room) = lead.as_ref().and_then(|_| memory::spare(size as u64)) else { return self.spool() };
        let bytes = memory::attach(mem::take(&mut self.buffer).into(), room);
        self.pass(Chunk::Memory { bytes, _lead: lead })
    }

    /// The last chunk stays in memory, so that a small stream never depends on the spool.
    fn finish(mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.buffer.shrink_to_fit();
        let bytes = admitted(mem::take(&mut self.buffer));
        self.pass(Chunk::Memory { bytes, _lead: None })
    }

    fn pass(&self, chunk: Chunk) -> Result<()> {
        self.chunks.send(Ok(chunk)).map_err(|_| abandoned())
    }

    fn spool(&mut self) -> Result<()> {
        let overflow = match &self.overflow {
            Some(overflow) => overflow.clone(),
            None => {
                let spool = self.repos.spool;
                let file = spool.file_in(mem::replace(&mut self.space, spool.space.nothing()))?;
                let overflow = Overflow { reader: file.file().try_clone()?, writer: Mutex::new(file) };
                self.overflow.insert(Arc::new(overflow)).clone()
            }
        };
        // A large record comes back in pieces, so that a slow reader keeps little in memory.
        for piece in self.buffer.chunks(CHUNK_BYTES + CHUNK_SLACK_BYTES) {
            let offset = overflow.writer.lock().size();
            overflow.writer.lock().write_all(piece)?;
            self.pass(Chunk::Spooled { overflow: overflow.clone(), offset, len: piece.len() })?;
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if let Some(overflow) = &self.overflow {
            overflow.writer.lock().trim();
        }
    }
}

pub(super) fn abandoned() -> Error {
    Error::unavailable("The client has left")
}
