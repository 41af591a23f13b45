//! Blocks on disk, found by CID. Memory holds sixteen bytes for each.

use std::{
    io::{self, BufRead, BufWriter, Read, Write},
    os::unix::fs::FileExt,
};

use bytes::{Buf, Bytes};
use codec::{Cid, car};
use tokio::sync::mpsc;

use super::{failure::malformed, fit::Contents};
use crate::{
    base::{
        error::{Error, Result},
        fair::{Hold, memory},
        runtime::SpoolFile,
    },
    store::{
        account::quota::{Quota, Quotas},
        repo::{Repos, cid_key, quota},
    },
};

/// Twice the largest record that can be written here, as other hosts have been laxer.
const BLOCK_BYTES_MAX: usize = 2_000_000;
/// An archive may repeat blocks or hold some that no record needs, so it may have this many or twice the quota.
const BLOCKS_ALLOWED: u64 = 2_000_000;
const LENGTH_BITS: u32 = 22;
const _: () = assert!(Cid::LEN + BLOCK_BYTES_MAX < 1 << LENGTH_BITS);

pub struct Archive {
    /// Each block after its CID.
    file: BufWriter<SpoolFile>,
    len: u64,
    /// The key of each CID, with the offset and then the length of its part of the file.
    places: Vec<(i64, u64)>,
    /// The memory of `places`.
    room: Hold,
    pub contents: Contents,
}

const PLACE_BYTES: u64 = size_of::<(i64, u64)>() as u64;
const ROOM_STEP_BYTES: u64 = 1 << 20;

fn blocks_max(quotas: &Quotas) -> u64 {
    BLOCKS_ALLOWED.max(2 * quotas.get(Quota::RepoBlocks))
}

impl Archive {
    /// Spools a CAR file, checking each block against its CID, and gives its root.
    pub fn read(repos: &'static Repos, quotas: &Quotas, input: impl BufRead) -> Result<(Self, Cid)> {
        let mut car = car::StreamReader::new(input, BLOCK_BYTES_MAX).map_err(malformed)?;
        let &[root] = car.roots() else { return Err(malformed("it must have exactly one root").into()) };
        let file = BufWriter::with_capacity(256 << 10, repos.spool.file()?);
        let room = memory::nothing();
        let mut archive = Self { file, len: 0, places: vec![], room, contents: Contents::default() };
        while let Some((cid, block)) = car.next_block().map_err(malformed)? {
            if archive.places.len() as u64 == blocks_max(quotas) {
                return Err(quota::too_many_blocks(quotas));
            }
            let index_bytes = (archive.places.len() as u64 + 1) * PLACE_BYTES;
            archive.room.grow_to(index_bytes.next_multiple_of(ROOM_STEP_BYTES))?;
            archive.contents.add(block);
            archive.add(&cid, block)?;
        }
        archive.index()?;
        Ok((archive, root))
    }

    /// The block can be found after the next `index`.
    pub fn add(&mut self, cid: &Cid, block: &[u8]) -> Result<()> {
        self.file.write_all(cid.as_bytes())?;
        self.file.write_all(block)?;
        let len = (Cid::LEN + block.len()) as u64;
        self.places.push((cid_key(cid), self.len << LENGTH_BITS | len));
        self.len += len;
        Ok(())
    }

    pub fn index(&mut self) -> Result<()> {
        self.places.sort_unstable();
        self.file.flush().map_err(Error::from)
    }

    pub fn get(&self, cid: &Cid) -> Result<Option<Bytes>> {
        let key = cid_key(cid);
        let first = self.places.partition_point(|(other, _)| *other < key);
        // Only a few CIDs can be made to share a key, but one of them can be repeated without end.
        for (_, place) in self.places[first..].iter().take_while(|(other, _)| *other == key).take(16) {
            let mut part = vec![0; (place % (1 << LENGTH_BITS)) as usize];
            self.file.get_ref().file().read_exact_at(&mut part, place >> LENGTH_BITS)?;
            if part.starts_with(cid.as_bytes()) {
                let mut block = Bytes::from(part);
                block.advance(Cid::LEN);
                return Ok(Some(block));
            }
        }
        Ok(None)
    }
}

/// A request's body, for a thread that may block.
pub struct Incoming {
    chunks: mpsc::Receiver<Bytes>,
    chunk: Bytes,
}

impl Incoming {
    pub fn new(chunks: mpsc::Receiver<Bytes>) -> Self {
        Self { chunks, chunk: Bytes::new() }
    }
}

impl BufRead for Incoming {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty()
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.chunk = chunk;
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
