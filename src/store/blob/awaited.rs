//! Blobs whose bytes a restore has yet to fetch, while the nodes serve already.
//!
//! Only the restoring command holds the key to the backup. So a node that is asked for such a blob marks it as wanted,
//! and waits for the command to fetch it first.

use std::time::{Duration, Instant};

use bytes::Bytes;
use codec::Cid;
use futures_util::Stream;

use super::{Blobs, objects::Object, store::Store};
use crate::base::{
    db::{Conn, Db, Tx},
    error::{Error, Result},
};

pub const POLL: Duration = Duration::from_millis(50);
const WAIT_MAX: Duration = Duration::from_secs(10);
const PAGE: i64 = 1000;

/// Awaits every blob that has an owner. Without `in_postgres`, those in the database are taken to be there.
pub async fn expect_all(tx: &Tx, in_postgres: bool) -> Result<()> {
    tx.execute("DELETE FROM awaited_blobs", &[]).await?;
    let sql = "INSERT INTO awaited_blobs (cid, size, backend)
               SELECT DISTINCT ON (cid) cid, size, backend FROM blobs WHERE $1 OR backend <> 'postgres' ORDER BY cid";
    tx.execute(sql, &[&in_postgres]).await.map(drop)
}

pub async fn count(conn: &Conn) -> Result<u64> {
    Ok(conn.query_one("SELECT count(*) FROM awaited_blobs", &[]).await?.get::<_, i64>("count") as u64)
}

/// The next ones by the text of their CID.
pub async fn after(db: &Db, cid: &str) -> Result<Vec<Object>> {
    let sql = "SELECT cid, size, backend FROM awaited_blobs WHERE cid > $1 ORDER BY cid LIMIT $2";
    db.query(sql, &[&cid, &PAGE]).await?.iter().map(Object::from_row).collect()
}

/// Those that requests have asked for since the last call.
pub async fn take_wanted(db: &Db) -> Result<Vec<Object>> {
    let sql = "UPDATE awaited_blobs SET wanted = false WHERE wanted RETURNING cid, size, backend";
    db.query(sql, &[]).await?.iter().map(Object::from_row).collect()
}

/// False once it has arrived, or has lost its last owner.
pub async fn is_needed(db: &Db, Object { cid, backend, .. }: Object) -> Result<bool> {
    let sql = "SELECT FROM awaited_blobs WHERE cid = $1 AND EXISTS (SELECT FROM blobs WHERE backend = $2 AND cid = $1)";
    Ok(db.query_opt(sql, &[&cid.to_string(), &backend.as_str()]).await?.is_some())
}

/// Stores bytes that the caller checks against the CID. Should the owner have gone meanwhile, they are collected.
pub async fn deliver(blobs: &'static Blobs, object: Object, chunks: impl Stream<Item = Result<Bytes>>) -> Result<()> {
    let store = Store::of(blobs, object.backend)?;
    let lease = store.put_leased(store.stage(chunks).await?).await?;
    lease.end(&blobs.db.conn().await?).await
}

pub async fn settle(db: &Db, cid: Cid) -> Result<()> {
    db.execute("DELETE FROM awaited_blobs WHERE cid = $1", &[&cid.to_string()]).await.map(drop)
}

/// Its owners find it in `listMissingBlobs` from now on.
pub async fn give_up(db: &Db, cid: Cid) -> Result<()> {
    let sql = "WITH settled AS (DELETE FROM awaited_blobs WHERE cid = $1 RETURNING backend)
               DELETE FROM blobs WHERE backend = (SELECT backend FROM settled) AND cid = $1";
    db.execute(sql, &[&cid.to_string()]).await.map(drop)
}

/// For a blob that its store could not give. Returns once no restore owes it.
pub(super) async fn wait_for(db: &Db, cid: Cid) -> Result<()> {
    let (cid, started) = (cid.to_string(), Instant::now());
    let is_awaited = async || db.query_opt("SELECT FROM awaited_blobs WHERE cid = $1", &[&cid]).await;
    if is_awaited().await?.is_none() {
        return Ok(());
    }
    db.execute("UPDATE awaited_blobs SET wanted = true WHERE cid = $1 AND NOT wanted", &[&cid]).await?;
    while started.elapsed() < WAIT_MAX {
        tokio::time::sleep(POLL).await;
        if is_awaited().await?.is_none() {
            return Ok(());
        }
    }
    Err(Error::unavailable("This blob is being restored from a backup; try again shortly").retry_after(30))
}
