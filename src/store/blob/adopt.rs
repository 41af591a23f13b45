//! Blobs that an account had on another server. No quota, size limit or validation applies.

use codec::Cid;

use super::{Blobs, Chunks, store::Store};
use crate::base::{
    db::{AccountId, Db, Tx, column},
    error::Result,
};

pub struct Blob {
    pub cid: Cid,
    pub mime_type: String,
    pub takedown_ref: Option<String>,
}

/// Makes the account's blobs between two CIDs those of `listed`, as far as it has them, and says which it has.
/// The range is of the CID's text, without its start. `None` leaves its end open.
pub async fn reconcile(
    db: &Db,
    account_id: AccountId,
    after: &str,
    last: Option<&str>,
    listed: &[&Blob],
) -> Result<Vec<Cid>> {
    let sql = "
        WITH listed AS (SELECT * FROM unnest($4::text[], $5::text[], $6::text[]) l (cid, mime_type, takedown_ref)),
        gone AS (
            DELETE FROM blobs WHERE account_id = $1 AND cid > $2 AND cid <= coalesce($3, '~') AND cid <> ALL ($4)
        ), changed AS (
            UPDATE blobs b SET mime_type = l.mime_type, takedown_ref = l.takedown_ref FROM listed l
            WHERE account_id = $1 AND b.cid = l.cid COLLATE \"C\"
                AND (b.mime_type, b.takedown_ref) IS DISTINCT FROM (l.mime_type, l.takedown_ref)
        )
        SELECT cid FROM blobs WHERE account_id = $1 AND cid = ANY ($4)";
    let cids = column(listed, |blob| blob.cid.to_string());
    let (types, takedowns) = (column(listed, |blob| &blob.mime_type), column(listed, |blob| &blob.takedown_ref));
    db.query(sql, &[&account_id, &after, &last, &cids, &types, &takedowns]).await?.iter().map(super::cid_of).collect()
}

/// For a repository that is stored anew: no record cites the account's blobs until then.
pub async fn forget_references(tx: &Tx, account_id: AccountId) -> Result<()> {
    let sql = "WITH refs AS (DELETE FROM blob_refs WHERE account_id = $1)
               UPDATE blobs SET cited = false, staged_at = now() WHERE account_id = $1";
    tx.execute(sql, &[&account_id]).await.map(drop)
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
