//! Blobs as rows of chunks. Each is a statement of its own, so that no transfer holds a connection or a snapshot.

use std::ops::Range;

use bytes::Bytes;
use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Chunks, damaged};
use crate::base::{db::Db, error::Result, fair::memory};

/// Part of the stored format.
const CHUNK: u64 = 256 * 1024;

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
        let position = range.start / CHUNK;
        let skipped = range.start % CHUNK;
        let (length, room) = memory::piece((CHUNK - skipped).min(range.end - range.start));
        let sql = "SELECT substr(bytes, $3::int + 1, $4) FROM blob_chunks
                   WHERE cid = $1 AND position = $2 AND octet_length(bytes) = $5";
        let whole = CHUNK.min(size - position * CHUNK);
        let [position, skipped, wanted, whole] = [position, skipped, length, whole].map(|number| number as i32);
        let row = db.query_opt(sql, &[&cid.to_string(), &position, &skipped, &wanted, &whole]).await?;
        // A copy, as the row would pin a receive buffer of twice its size for as long as a slow client holds it.
        let bytes = Bytes::copy_from_slice(row.ok_or_else(|| damaged(&cid))?.get(0));
        Ok(Some((memory::attach(bytes, room), range.start + length..range.end)))
    };
    stream::try_unfold(range, next).boxed()
}

pub(super) async fn delete(db: &Db, cid: &Cid) -> Result<()> {
    db.execute("DELETE FROM blob_chunks WHERE cid = $1", &[&cid.to_string()]).await.map(drop)
}
