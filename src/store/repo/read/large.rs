//! Replies that are too large for a core's shared statements.
//!
//! Such a statement names the records and gives their sizes. They are fetched here by CID, once there is room for them,
//! so the reply shows the repository as that statement saw it.

use bytes::Bytes;
use codec::{Cid, car};
use futures_util::{StreamExt, stream::LocalBoxStream};

use super::spill::{self, Sender};
use crate::{
    base::{
        db::{AccountId, Db, column},
        error::{Error, Result},
        fair::{Hold, memory},
    },
    store::repo::{self, Repos},
};

/// A reply that is expected to be larger takes a turn on a thread of its own, and is streamed.
const IN_MEMORY_BYTES: usize = 512 * 1024;

const RECORDS: &str = "
    SELECT (SELECT block FROM records WHERE repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid
            UNION ALL
            SELECT block FROM record_versions WHERE repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid
            LIMIT 1) AS block
    FROM unnest($2::int8[], $3::bytea[]) WITH ORDINALITY k(cid_key, cid, n) ORDER BY n";

/// The body of the answer to a read.
pub enum Reply {
    Small(Vec<u8>),
    /// With the memory that was taken for it.
    Held(Vec<u8>, Hold),
    Streamed(LocalBoxStream<'static, Result<Bytes>>),
}

/// A record that a statement found and left out.
#[derive(Clone, Copy)]
pub(super) struct Deferred {
    pub cid: Cid,
    pub bytes: usize,
}

/// How records become a reply.
pub(super) trait Format: Send + 'static {
    /// Called for each record in turn.
    fn record(&mut self, out: &mut Vec<u8>, cid: &Cid, block: &[u8]) -> Result<()>;

    fn end(&self, _out: &mut Vec<u8>) {}
}

pub(super) struct CarBlocks;

impl Format for CarBlocks {
    fn record(&mut self, out: &mut Vec<u8>, cid: &Cid, block: &[u8]) -> Result<()> {
        car::write_block(out, cid, block);
        Ok(())
    }
}

/// The reply that begins with `start` and goes on with `records`.
pub(super) async fn reply(
    repos: &'static Repos,
    id: AccountId,
    mut start: Vec<u8>,
    records: Vec<Deferred>,
    mut format: impl Format,
) -> Result<Reply> {
    let bytes = start.len() + records.iter().map(|record| record.bytes).sum::<usize>();
    if bytes <= IN_MEMORY_BYTES {
        // The rows, and what is made of them.
        let mut room = memory::take(3 * bytes as u64).await?;
        each_block(repos.db, id, &records, |cid, block| {
            format.record(&mut start, cid, block)?;
            memory::fit(&mut room, start.len() as u64)
        })
        .await?;
        format.end(&mut start);
        return Ok(Reply::Held(start, room));
    }
    let mut waiting = memory::nothing();
    memory::fit(&mut waiting, start.len() as u64)?;
    streamed(repos, async move |out| {
        out.expect(bytes as u64)?;
        *out.buffer() = start;
        drop(waiting);
        each_block(repos.db, id, &records, |cid, block| {
            format.record(out.buffer(), cid, block)?;
            out.send_if_full()
        })
        .await?;
        format.end(out.buffer());
        Ok(())
    })
    .await
}

pub(super) async fn streamed(
    repos: &'static Repos,
    write: impl AsyncFnOnce(&mut Sender) -> Result<()> + Send + 'static,
) -> Result<Reply> {
    Ok(Reply::Streamed(spill::stream(repos, &repos.readers.scans, write).await?.boxed_local()))
}

async fn each_block(
    db: &Db,
    id: AccountId,
    records: &[Deferred],
    mut each: impl FnMut(&Cid, &[u8]) -> Result<()>,
) -> Result<()> {
    let keys = column(records, |record| repo::cid_key(&record.cid));
    let cids = column(records, |record| record.cid.as_bytes());
    let mut next = records.iter();
    let gone = || Error::unavailable("A record was removed while it was being read; try again");
    let conn = db.conn().await?;
    conn.each(RECORDS, &[&id, &keys, &cids], |row| {
        let (record, block) = next.next().zip(row.try_get::<_, Option<&[u8]>>("block")?).ok_or_else(gone)?;
        each(&record.cid, block)
    })
    .await
}
