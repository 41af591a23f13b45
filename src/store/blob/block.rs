//! One blob across the host: who has it, shutting it out, and removing its bytes.
//!
//! A block is a row of its own, which serving, citing and uploading each look for. So it needs no owner, and lifting
//! it leaves the takedowns of single accounts as they were.

use codec::Cid;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Backend, Blobs, cleanup};
use crate::{
    base::{
        audit::{self, Actor},
        db::{AccountId, Conn, Db, Row},
        error::{Error, Result},
    },
    store::account::{
        Lock, Status,
        staff::{self, Power},
    },
};

const PURGE_BATCH: u32 = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    #[serde(skip)]
    pub id: AccountId,
    pub did: String,
    pub handle: String,
    pub status: Status,
    pub mime_type: String,
    pub size: i64,
    /// Whether this account's copy has a takedown of its own.
    pub taken_down: bool,
    /// The paths of up to ten records that cite it.
    pub records: Vec<String>,
}

/// Up to `limit` accounts that hold the blob, in order of DID from `after` on.
pub async fn owners(conn: &Conn, cid: &Cid, after: &str, limit: u32) -> Result<Vec<Owner>> {
    let sql = "SELECT a.id, a.did, a.handle, a.status, b.mime_type, b.size, b.takedown_ref IS NOT NULL AS taken_down,
            ARRAY(SELECT path FROM blob_refs WHERE account_id = a.id AND cid = b.cid LIMIT 10) AS records
        FROM blobs b, LATERAL (SELECT id, did, handle, status FROM accounts WHERE id = b.account_id OFFSET 0) a
        WHERE b.backend = ANY ($2) AND b.cid = $1 AND a.did > $3 ORDER BY a.did LIMIT $4";
    let backends = Backend::ALL.map(Backend::as_str);
    let rows = conn.query(sql, &[&cid.to_string(), &&backends[..], &after, &i64::from(limit)]).await?;
    let owners = rows.iter().map(|row| Owner {
        id: row.get("id"),
        did: row.get("did"),
        handle: row.get("handle"),
        status: row.get("status"),
        mime_type: row.get("mime_type"),
        size: row.get("size"),
        taken_down: row.get("taken_down"),
        records: row.get("records"),
    });
    Ok(owners.collect())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocked {
    pub cid: String,
    pub note: Option<String>,
    pub blocked_at: Timestamp,
    /// When its bytes had left every backend.
    pub purged_at: Option<Timestamp>,
}

impl Blocked {
    fn from_row(row: &Row) -> Self {
        let (blocked_at, purged_at) = (row.get("blocked_at"), row.get("purged_at"));
        Self { cid: row.get("cid"), note: row.get("note"), blocked_at, purged_at }
    }
}

pub async fn find(conn: &Conn, cid: &Cid) -> Result<Option<Blocked>> {
    let sql = "SELECT cid, note, blocked_at, purged_at FROM blocked_blobs WHERE cid = $1";
    Ok(conn.query_opt(sql, &[&cid.to_string()]).await?.as_ref().map(Blocked::from_row))
}

/// Up to `limit` blocks, in order of CID from `after` on.
pub async fn list(conn: &Conn, after: &str, limit: u32) -> Result<Vec<Blocked>> {
    let sql = "SELECT cid, note, blocked_at, purged_at FROM blocked_blobs WHERE cid > $1 ORDER BY cid LIMIT $2";
    Ok(conn.query(sql, &[&after, &i64::from(limit)]).await?.iter().map(Blocked::from_row).collect())
}

/// Nobody can fetch, cite or upload the blob from now on. Its bytes stay while it has an owner.
pub async fn block(db: &Db, cid: &Cid, note: Option<&str>, actor: &Actor) -> Result<Blocked> {
    if !cid.is_raw() {
        return Err(Error::invalid("This is the CID of a record or tree node; that of a blob starts with bafkrei"));
    }
    let note = audit::note(note)?;
    let tx = db.begin().await?;
    staff::permit(&tx, actor, Power::Block, None).await?;
    let sql = "INSERT INTO blocked_blobs AS b (cid, note) VALUES ($1, $2)
        ON CONFLICT (cid) DO UPDATE SET note = coalesce($2, b.note) RETURNING cid, note, blocked_at, purged_at";
    let blocked = Blocked::from_row(&tx.query_one(sql, &[&cid.to_string(), &note]).await?);
    audit::record(&tx, actor, "atoll.blobs.block", None, json!({ "cid": cid, "note": note })).await?;
    tx.commit().await.map(|()| blocked)
}

pub async fn unblock(db: &Db, cid: &Cid, actor: &Actor) -> Result<()> {
    let tx = db.begin().await?;
    staff::permit(&tx, actor, Power::Block, None).await?;
    if tx.execute("DELETE FROM blocked_blobs WHERE cid = $1", &[&cid.to_string()]).await? == 0 {
        return Err(Error::invalid("This blob is not blocked"));
    }
    audit::record(&tx, actor, "atoll.blobs.unblock", None, json!({ "cid": cid })).await?;
    tx.commit().await
}

#[derive(Serialize)]
pub struct Purged {
    /// How many accounts lost it. The log names each.
    pub owners: u64,
    /// Why bytes may remain, a sentence for each such backend. If there is none, they are gone.
    pub problems: Vec<String>,
}

/// Blocks the blob, takes it from its owners and deletes its bytes without the usual delay. It can be repeated.
pub async fn purge(blobs: &'static Blobs, cid: &Cid, actor: &Actor) -> Result<Purged> {
    let (db, name) = (blobs.db, cid.to_string());
    staff::permit(&db.conn().await?, actor, Power::Manage, None).await?;
    block(db, cid, None, actor).await?;
    let mut count = 0;
    loop {
        let batch = owners(&db.conn().await?, cid, "", PURGE_BATCH).await?;
        for owner in &batch {
            let tx = db.begin().await?;
            Lock::take(&tx, owner.id).await?;
            count += tx.execute("DELETE FROM blobs WHERE account_id = $1 AND cid = $2", &[&owner.id, &name]).await?;
            let did = owner.did.parse().map_err(Error::internal)?;
            audit::record(&tx, actor, "atoll.blobs.purge", Some(&did), json!({ "cid": cid })).await?;
            tx.commit().await?;
        }
        if batch.len() < PURGE_BATCH as usize {
            break;
        }
    }
    audit::record_alone(db, actor, "atoll.blobs.purge", json!({ "cid": cid, "owners": count })).await?;
    let problems = cleanup::delete_now(blobs, &name).await?;
    if problems.is_empty() {
        db.execute("UPDATE blocked_blobs SET purged_at = now() WHERE cid = $1", &[&name]).await?;
    }
    Ok(Purged { owners: count, problems })
}
