//! Blobs as rows of chunks. Each is a statement of its own, so that no transfer holds a connection or a snapshot.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Mutex, Semaphore};

use super::{Chunks, damaged};
use crate::base::{db::Db, error::Result};

/// Part of the stored format.
const CHUNK: u64 = 256 * 1024;
/// Whole chunks that a node's readers may hold: 32 MiB.
static WHOLE_CHUNKS: Semaphore = Semaphore::const_new(128);
/// When those are taken, a reader goes on in pieces of this size. Waiting instead would let stalled clients stop the rest.
const SLIVER: u64 = 32 * 1024;

/// Bytes that a reader holds, and a claim that ends when it lets go of them.
struct Piece<C> {
    bytes: Bytes,
    _claim: C,
}

impl<C> AsRef<[u8]> for Piece<C> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Each of `windows` but the last is a whole number of chunks.
pub(super) async fn put(db: &Db, cid: &Cid, mut windows: Chunks) -> Result<()> {
    // An update that changes nothing would still write the chunk again.
    let sql = "INSERT INTO blob_chunks AS c (cid, position, bytes) VALUES ($1, $2, $3)
               ON CONFLICT (cid, position) DO UPDATE SET bytes = excluded.bytes WHERE c.bytes <> excluded.bytes";
    let cid = cid.to_string();
    let mut position = 0_i32;
    while let Some(window) = windows.try_next().await? {
        for chunk in window.chunks(CHUNK as usize) {
            db.execute(sql, &[&cid, &position, &chunk]).await?;
            position += 1;
        }
    }
    Ok(())
}

pub(super) fn read(db: &'static Db, cid: Cid, size: u64, range: Range<u64>) -> Chunks {
    let next = move |range: Range<u64>| async move {
        if range.is_empty() {
            return Ok(None);
        }
        let room = WHOLE_CHUNKS.try_acquire().ok();
        let position = range.start / CHUNK;
        let skipped = range.start % CHUNK;
        let length = (CHUNK - skipped).min(range.end - range.start).min(if room.is_some() { CHUNK } else { SLIVER });
        let sql = "SELECT substr(bytes, $3::int + 1, $4) FROM blob_chunks
                   WHERE cid = $1 AND position = $2 AND octet_length(bytes) = $5";
        let whole = CHUNK.min(size - position * CHUNK);
        let [position, skipped, wanted, whole] = [position, skipped, length, whole].map(|number| number as i32);
        let row = db.query_opt(sql, &[&cid.to_string(), &position, &skipped, &wanted, &whole]).await?;
        // A copy, as the row would pin a receive buffer of twice its size for as long as a slow client holds it.
        let bytes = Bytes::copy_from_slice(row.ok_or_else(|| damaged(&cid))?.get(0));
        Ok(Some((Bytes::from_owner(Piece { bytes, _claim: room }), range.start + length..range.end)))
    };
    stream::try_unfold(range, next).boxed()
}

/// Fetches each piece only once the last has been dropped, so a reader that gathers several would wait for ever.
pub(super) fn one_at_a_time(pieces: Chunks) -> Chunks {
    let next = |(turns, mut pieces): (Arc<Mutex<()>>, Chunks)| async move {
        let turn = turns.clone().lock_owned().await;
        let bytes = pieces.try_next().await?;
        Ok(bytes.map(|bytes| (Bytes::from_owner(Piece { bytes, _claim: turn }), (turns, pieces))))
    };
    stream::try_unfold((Arc::default(), pieces), next).boxed()
}

pub(super) async fn delete(db: &Db, cid: &Cid) -> Result<()> {
    db.execute("DELETE FROM blob_chunks WHERE cid = $1", &[&cid.to_string()]).await.map(drop)
}
