//! Blobs that an account had on another server. No quota, size limit or validation applies.

use codec::Cid;

use super::{Blobs, Chunks, store::Store};
use crate::base::{
    db::{AccountId, Db},
    error::Result,
};

pub struct Blob {
    pub cid: Cid,
    pub mime_type: String,
    pub takedown_ref: Option<String>,
}

/// Which of these CIDs the account has.
pub async fn owned(db: &Db, account_id: AccountId, cids: &[String]) -> Result<Vec<Cid>> {
    let sql = "SELECT cid FROM blobs WHERE account_id = $1 AND cid = ANY ($2)";
    db.query(sql, &[&account_id, &cids]).await?.iter().map(super::cid_of).collect()
}

/// Stores nothing and returns false if the bytes do not match the CID. The account's records must be here.
pub async fn store(blobs: &'static Blobs, account_id: AccountId, blob: &Blob, bytes: Chunks) -> Result<bool> {
    let backend = blobs.config.blobs.storage;
    let store = Store::of(blobs, backend)?;
    let staged = store.stage(bytes).await?;
    if staged.cid != blob.cid {
        return Ok(false);
    }
    let size = staged.size as i64;
    let lease = store.put_leased(staged).await?;
    // Ending the lease flushes this too.
    let sql = "
        WITH owned AS (
            INSERT INTO blobs (account_id, cid, backend, mime_type, size, takedown_ref, cited, staged_at)
            SELECT $1, $2::text, $3::text, $4, $5, $6, cited, CASE WHEN NOT cited THEN now() END
            FROM (SELECT EXISTS (SELECT FROM blob_refs WHERE account_id = $1 AND cid = $2 COLLATE \"C\")) r (cited),
                set_config('synchronous_commit', 'off', true)
        )
        SELECT count_blob($1, $5)";
    let conn = blobs.db.conn().await?;
    conn.execute(sql, &[&account_id, &lease.cid, &backend.as_str(), &blob.mime_type, &size, &blob.takedown_ref])
        .await?;
    lease.end(&conn).await.map(|()| true)
}
