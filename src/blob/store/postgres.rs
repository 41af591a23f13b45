//! Blobs as rows of chunks. Each is a statement of its own, so that no transfer holds a connection or a snapshot.

use std::ops::Range;

use bytes::Bytes;
use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Chunks, damaged};
use crate::{db::Db, error::Result};

/// Part of the stored format.
const CHUNK: u64 = 256 * 1024;

/// Each of `windows` but the last is a whole number of chunks.
pub(super) async fn put(db: &Db, cid: &Cid, mut windows: Chunks) -> Result<()> {
    // An update that changes nothing would still write the chunk again.
    let sql = "INSERT INTO blob_chunks AS c VALUES ($1, $2, $3)
               ON CONFLICT (cid, position) DO UPDATE SET bytes = excluded.bytes WHERE c.bytes <> excluded.bytes";
    let (cid, mut position) = (cid.to_string(), 0_i32);
    while let Some(window) = windows.try_next().await? {
        for chunk in window.chunks(CHUNK as usize) {
            db.execute(sql, &[&cid, &position, &chunk]).await?;
            position += 1;
        }
    }
    Ok(())
}

pub(super) fn read(db: &'static Db, cid: Cid, size: u64, range: Range<u64>) -> Chunks {
    let Range { start, end } = range;
    let fetch = move |position: u64| async move {
        let sql = "SELECT bytes FROM blob_chunks WHERE cid = $1 AND position = $2";
        let row = db.query_opt(sql, &[&cid.to_string(), &(position as i32)]).await?;
        let offset = position * CHUNK;
        let chunk = row.as_ref().map(|row| row.get::<_, &[u8]>(0));
        let chunk =
            chunk.filter(|chunk| chunk.len() as u64 == CHUNK.min(size - offset)).ok_or_else(|| damaged(&cid))?;
        // A copy, as the row would pin a receive buffer of twice its size for as long as a slow client holds it.
        let wanted = start.saturating_sub(offset) as usize..(end - offset).min(CHUNK) as usize;
        Ok(Bytes::copy_from_slice(&chunk[wanted]))
    };
    stream::iter(start / CHUNK..end.div_ceil(CHUNK)).then(fetch).boxed()
}

pub(super) async fn delete(db: &Db, cid: &Cid) -> Result<()> {
    db.execute("DELETE FROM blob_chunks WHERE cid = $1", &[&cid.to_string()]).await.map(drop)
}
