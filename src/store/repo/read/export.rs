//! A whole repository, or what changed in it, as a CAR file in streamable order.
//!
//! That order is the commit, then each node before its children and records, left to right. A node is stored under the
//! key just left of its subtree, so it is the order of keys, with a record before the nodes under its key and higher
//! nodes before lower. No node has to be decoded.

use std::{cmp::Reverse, mem, pin::pin, time::Duration};

use bytes::Bytes;
use codec::{Cid, Did, Tid, car};
use futures_util::{Stream, TryStreamExt};
use tokio::sync::mpsc;
use tokio_postgres::{
    binary_copy::{BinaryCopyOutRow, BinaryCopyOutStream},
    types::Type,
};

use super::{
    changes::Changes,
    cid_at, not_found, snapshot,
    spill::{self, Sender},
};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::{Error, Result},
    },
    store::repo::Repos,
};

/// How long reading a whole repository may take, and how long the database may be silent meanwhile.
const TIME_LIMIT: Duration = Duration::from_secs(600);
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const BATCH_BYTES: usize = 128 * 1024;

/// `since` is the revision that blocks must be newer than. One that history no longer has, or never had, says nothing
/// about what the client holds, so it gets everything. `most_bytes` allows each block 40 for its CID and length.
const COMMIT: &str = "
    SELECT head, commit, root_layer,
           CASE WHEN $2 >= rev OR EXISTS (SELECT FROM commits WHERE repo_id = $1 AND rev = $2) THEN $2 END AS since,
           used_bytes + 40 * used_blocks AS most_bytes
    FROM repo_row($1)";

/// The columns of [`copy_statement`]. The key is only compared, so it is read as bytes.
const COLUMNS: [Type; 4] = [Type::BYTEA, Type::INT2, Type::BYTEA, Type::BYTEA];
const KEY: usize = 0;
const HEIGHT: usize = 1;
const CID: usize = 2;
const BLOCK: usize = 3;

/// Starts to read one snapshot of the repository `id`, as fast as the database allows and whatever the client's pace.
/// An error before the first bytes is returned here; a later one ends the stream.
pub async fn export(
    repos: &'static Repos,
    id: AccountId,
    did: Did,
    since: Option<Tid>,
) -> Result<impl Stream<Item = Result<Bytes>> + 'static> {
    spill::stream(repos, &repos.readers.exports, async move |out| {
        let tx = snapshot(repos.db).await?;
        // Stored revisions are never in the upper half of the range.
        let since = since.map(|since| i64::try_from(u64::from(since)).unwrap_or(i64::MAX));
        let commit = tx.query_opt(COMMIT, &[&id, &since]).await?.ok_or_else(|| not_found(&did))?;
        let head = cid_at(&commit, 0)?;
        car::write_header(out.buffer(), Some(&head));
        car::write_block(out.buffer(), &head, commit.try_get(1)?);

        let root_layer = commit.try_get(2)?;
        let since = commit.try_get(3)?;
        if let Some(since) = since
            && let Some(changes) = Changes::if_few(&tx, id, root_layer, since).await?
        {
            changes.write(&tx, out).await?;
        } else {
            out.expect(commit.try_get::<_, i64>("most_bytes")? as u64)?;
            // Closing the connection is the quickest way to stop a `COPY`.
            write_blocks(&tx, &copy_statement(id, root_layer, since), out).await.inspect_err(|_| tx.discard())?;
        }
        tx.commit().await
    })
    .await
}

/// Records and nodes in the order of their keys. An index has the records in that order, and each layer's nodes, so
/// PostgreSQL merges them as it reads and sorts nothing. `COPY` takes no parameters, and these are all numbers.
fn copy_statement(id: AccountId, root_layer: i16, since: Option<i64>) -> String {
    let wanted = format!("repo_id = {id}{}", since.map_or_else(String::new, |since| format!(" AND rev > {since}")));
    let records =
        format!("(SELECT path AS key, {}::int2, cid, block FROM records WHERE {wanted} ORDER BY path)", i16::MAX);
    let nodes = (0..=root_layer).map(|layer| {
        format!("(SELECT left_key, layer, NULL::bytea, block FROM nodes WHERE {wanted} AND layer = {layer} ORDER BY left_key)")
    });
    let sources: Vec<_> = [records].into_iter().chain(nodes).collect();
    format!("COPY (SELECT * FROM ({}) blocks ORDER BY key) TO STDOUT (FORMAT binary)", sources.join(" UNION ALL "))
}

async fn write_blocks(tx: &Tx, statement: &str, out: &mut Sender) -> Result<()> {
    tx.batch(&format!("SET LOCAL statement_timeout = {}", TIME_LIMIT.as_millis())).await?;
    let copy = unless_silent(tx.raw().copy_out(statement)).await??;
    let (sender, mut batches) = mpsc::channel(2);
    let gathering = tokio::spawn(gather(BinaryCopyOutStream::new(copy, &COLUMNS), sender));

    // The rows that share a key, which come in no particular order: at most a record and a node of each layer.
    let mut tied = Vec::<BinaryCopyOutRow>::new();
    while let Some(batch) = unless_silent(batches.recv()).await? {
        for row in batch {
            if tied.last().is_some_and(|last| last.get::<&[u8]>(KEY) != row.get::<&[u8]>(KEY)) {
                write_tied(&mut tied, out)?;
            }
            tied.push(row);
        }
    }
    gathering.await.map_err(Error::internal)??;
    write_tied(&mut tied, out)
}

/// The connection yields a few kilobytes at a time. This runs beside it, so that the export's thread is woken seldom.
async fn gather(rows: BinaryCopyOutStream, batches: mpsc::Sender<Vec<BinaryCopyOutRow>>) -> Result<()> {
    let mut rows = pin!(rows);
    let mut batch = Vec::new();
    let mut bytes = 0;
    while let Some(row) = rows.try_next().await? {
        bytes += Cid::LEN + row.try_get::<&[u8]>(BLOCK)?.len();
        batch.push(row);
        if bytes >= BATCH_BYTES {
            batches.send(mem::take(&mut batch)).await.map_err(|_| spill::abandoned())?;
            bytes = 0;
        }
    }
    batches.send(batch).await.map_err(|_| spill::abandoned())
}

fn write_tied(tied: &mut Vec<BinaryCopyOutRow>, out: &mut Sender) -> Result<()> {
    tied.sort_unstable_by_key(|row| Reverse(row.get::<i16>(HEIGHT)));
    for row in tied.drain(..) {
        let block = row.try_get(BLOCK)?;
        let cid = row.try_get::<Option<_>>(CID)?.map_or_else(|| Ok(Cid::of_cbor(block)), Cid::from_bytes);
        car::write_block(out.buffer(), &cid.map_err(Error::internal)?, block);
    }
    out.send_if_full()
}

async fn unless_silent<T>(work: impl Future<Output = T>) -> Result<T> {
    let silent = |_| Error::unavailable("The database did not answer in time; try again shortly");
    tokio::time::timeout(SILENCE_LIMIT, work).await.map_err(silent)
}
