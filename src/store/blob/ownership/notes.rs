//! How a host asks the owner of a store to keep a blob: with an empty file named `shared/<cid>.<origin>`.

use bytes::Bytes;
use codec::Cid;

use super::{Outside, mark::origin};
use crate::{base::error::Result, store::blob::store::NOTES};

const BATCH: i64 = 100;
const MISSING_BATCH: i64 = 200;

pub(super) async fn leave(store: Outside, cid: Cid) -> Result<()> {
    let cid = cid.to_string();
    remember(store, &cid).await?;
    write(store, &cid).await
}

/// Leaves a batch of notes for blobs that were stored while the store had no owner or another one. True if more remain.
pub(super) async fn leave_missing(store: Outside) -> Result<bool> {
    let sql = "SELECT DISTINCT cid FROM blobs b WHERE backend = $1
                   AND NOT EXISTS (SELECT FROM blob_store_notes WHERE backend = b.backend AND cid = b.cid)
               LIMIT $2";
    let rows = store.blobs.db.query(sql, &[&store.backend.as_str(), &MISSING_BATCH]).await?;
    for row in &rows {
        // The file comes first, so that one which could not be written is tried again.
        write(store, row.get("cid")).await?;
        remember(store, row.get("cid")).await?;
    }
    Ok(rows.len() as i64 == MISSING_BATCH)
}

async fn remember(store: Outside, cid: &str) -> Result<()> {
    let sql = "INSERT INTO blob_store_notes VALUES ($1, $2, current_lineage())
               ON CONFLICT (backend, cid) DO UPDATE SET lineage = excluded.lineage";
    store.blobs.db.execute(sql, &[&store.backend.as_str(), &cid]).await.map(drop)
}

async fn write(store: Outside, cid: &str) -> Result<()> {
    store.shelf.write(format!("{NOTES}/{cid}.{}", origin(store.blobs.db).await?), Bytes::new()).await
}

/// Whether another host has a note for the blob.
pub(super) async fn is_wanted(store: Outside, cid: Cid) -> Result<bool> {
    let own = format!("{cid}.{}", origin(store.blobs.db).await?);
    Ok(store.shelf.notes(cid.to_string()).await?.iter().any(|name| *name != own))
}

/// Takes back a batch of the notes for blobs that this database no longer has. A copy leaves the original's alone.
pub(super) async fn withdraw_unneeded(store: Outside) -> Result<()> {
    let db = store.blobs.db;
    let backend = store.backend.as_str();
    let sql = "SELECT cid FROM blob_store_notes n WHERE backend = $1 AND lineage = (SELECT current_lineage())
                   AND NOT EXISTS (SELECT FROM blobs WHERE backend = n.backend AND cid = n.cid)
                   AND NOT EXISTS (SELECT FROM blob_leases WHERE backend = n.backend AND cid = n.cid)
               LIMIT $2";
    for row in db.query(sql, &[&backend, &BATCH]).await? {
        let cid: &str = row.get(0);
        store.shelf.remove(format!("{NOTES}/{cid}.{}", origin(store.blobs.db).await?)).await?;
        db.execute("DELETE FROM blob_store_notes WHERE backend = $1 AND cid = $2", &[&backend, &cid]).await?;
    }
    Ok(())
}
