//! What an account owns and cites.

use std::ops::Range;

use bytes::Bytes;
use codec::{Cid, Did, Tid};
use foldhash::HashMap;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::{Backend, Blobs, backend_of, cid_of, store::Store};
use crate::{
    base::{
        config::Config,
        db::{AccountId, Conn, Db, Lookup, Reads, Row},
        error::{Error, Kind, Result},
    },
    store::account::{Lock, Status},
};

/// A blob that no takedown or block hides.
pub struct Public {
    pub cid: Cid,
    pub mime_type: String,
    pub size: u64,
    backend: Backend,
}

impl Public {
    fn from_row(cid: Cid, row: &Row) -> Result<Self> {
        let size = row.get::<_, i64>("size") as u64;
        Ok(Self { cid, mime_type: row.get("mime_type"), size, backend: backend_of(row)? })
    }

    /// Reads the first chunk before it returns, so that a failing store is an error and not a broken response.
    pub async fn read(
        &self,
        blobs: &'static Blobs,
        range: Range<u64>,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let store = Store::of(blobs, self.backend)?;
        let begin = |range| async move {
            let mut chunks = store.download(self.cid, self.size, range).await?;
            Ok::<_, Error>((chunks.try_next().await?, chunks))
        };
        let (first, chunks) = match begin(range.clone()).await {
            // The bytes are missing, and a restore may be about to bring them.
            Err(error) if error.kind() == Kind::Internal => {
                Box::pin(super::awaited::wait_for(blobs.db, self.cid)).await?;
                Box::pin(begin(range)).await?
            }
            begun => begun?,
        };
        Ok(stream::iter(first.map(Ok)).chain(chunks))
    }
}

static FIND: Lookup<(String, String)> = Lookup::new(
    "SELECT k.n, a.status, b.backend, b.mime_type, b.size
     FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k(did, cid, n)
     CROSS JOIN LATERAL (SELECT id, status FROM accounts WHERE did = k.did OFFSET 0) a
     LEFT JOIN LATERAL (SELECT * FROM blobs WHERE account_id = a.id AND cid = k.cid OFFSET 0) b
         ON b.cited AND b.takedown_ref IS NULL AND (SELECT true FROM blocked_blobs WHERE cid = k.cid) IS NULL",
);

/// The account's status and its blob, if there are such, in one probe.
pub async fn find(reads: &'static Reads, did: &Did, cid: Cid) -> Result<(Option<Status>, Option<Public>)> {
    let rows = reads.lookup(&FIND, (did.to_string(), cid.to_string())).await?;
    let Some(row) = rows.first() else { return Ok((None, None)) };
    let blob = row.get::<_, Option<&str>>("mime_type").map(|_| Public::from_row(cid, row));
    Ok((row.get("status"), blob.transpose()?))
}

/// The account's next blobs in order of CID, but for those that are taken down or blocked. Each comes with the path
/// of a record that cites it, if one does.
pub async fn owned_after(db: &Db, account_id: AccountId, after: &str) -> Result<Vec<(Public, Option<String>)>> {
    let sql = "SELECT cid, backend, mime_type, size,
                   (SELECT path FROM blob_refs WHERE account_id = $1 AND cid = b.cid LIMIT 1) AS path
               FROM blobs b WHERE account_id = $1 AND cid > $2 AND takedown_ref IS NULL
                   AND (SELECT true FROM blocked_blobs WHERE cid = b.cid) IS NULL
               ORDER BY cid LIMIT 50";
    let rows = db.query(sql, &[&account_id, &after]).await?;
    rows.iter().map(|row| Ok((Public::from_row(cid_of(row)?, row)?, row.get("path")))).collect()
}

/// The type and size of a blob that the account may cite.
pub async fn describe(conn: &Conn, account_id: AccountId, cid: &Cid) -> Result<Option<(String, u64)>> {
    let sql = "SELECT mime_type, size FROM blobs WHERE account_id = $1 AND cid = $2 AND takedown_ref IS NULL
        AND NOT EXISTS (SELECT FROM blocked_blobs WHERE cid = $2)";
    let row = conn.query_opt(sql, &[&account_id, &cid.to_string()]).await?;
    Ok(row.map(|row| (row.get("mime_type"), row.get::<_, i64>("size") as u64)))
}

/// The CIDs that records cite, in order, whether or not their blobs have arrived.
pub async fn list(db: &Db, account_id: AccountId, since: Option<Tid>, after: &str, limit: i64) -> Result<Vec<Cid>> {
    let since = since.map_or(-1, |rev| u64::from(rev).try_into().unwrap_or(i64::MAX));
    let sql =
        "SELECT DISTINCT cid FROM blob_refs WHERE account_id = $1 AND cid > $2 AND rev > $3 ORDER BY cid LIMIT $4";
    db.query(sql, &[&account_id, &after, &since, &limit]).await?.iter().map(cid_of).collect()
}

/// A blob that has not arrived, and one record that cites it.
pub struct Missing {
    pub cid: Cid,
    pub path: String,
}

pub async fn list_missing(db: &Db, account_id: AccountId, after: &str, limit: i64) -> Result<Vec<Missing>> {
    // As a join, this is planned for the average account's few blobs, and compares each reference with all of them.
    let sql = "
        SELECT * FROM (SELECT DISTINCT ON (cid) cid, path FROM blob_refs WHERE account_id = $1 AND cid > $2 ORDER BY cid) r
        WHERE (SELECT true FROM blobs WHERE account_id = $1 AND cid = r.cid) IS NULL ORDER BY cid LIMIT $3";
    let rows = db.query(sql, &[&account_id, &after, &limit]).await?;
    rows.iter().map(|row| Ok(Missing { cid: cid_of(row)?, path: row.get("path") })).collect()
}

pub struct Counts {
    /// Blobs that records cite.
    pub expected: i64,
    /// Those of them that have arrived.
    pub imported: i64,
}

pub async fn counts(conn: &Conn, account_id: AccountId) -> Result<Counts> {
    let sql = "SELECT (SELECT count(DISTINCT cid) FROM blob_refs WHERE account_id = $1) AS expected,
                      (SELECT count(*) FROM blobs WHERE account_id = $1 AND cited) AS imported";
    let row = conn.query_one(sql, &[&account_id]).await?;
    Ok(Counts { expected: row.get("expected"), imported: row.get("imported") })
}

/// What counts toward an account's quota.
#[derive(Default, serde::Serialize)]
pub struct Usage {
    pub count: i64,
    pub bytes: i64,
}

pub async fn usage(conn: &Conn, account_id: AccountId) -> Result<Usage> {
    let row = conn
        .query_opt(
            "SELECT count, bytes FROM blob_usage WHERE account_id = $1 ORDER BY generation DESC LIMIT 1",
            &[&account_id],
        )
        .await?;
    Ok(row.map(|row| Usage { count: row.get("count"), bytes: row.get("bytes") }).unwrap_or_default())
}

/// A blob that counts toward an account's quota.
pub struct Holding {
    pub size: u64,
    /// It stays when no record cites it, as a recent upload or for its takedown.
    pub outlives_records: bool,
}

pub async fn holdings(conn: &Conn, account_id: AccountId) -> Result<HashMap<Cid, Holding>> {
    let sql = "SELECT cid, size, staged_at IS NOT NULL OR takedown_ref IS NOT NULL AS outlives_records
               FROM blobs WHERE account_id = $1";
    let mut holdings = HashMap::default();
    conn.each(sql, &[&account_id], |row| {
        holdings.insert(
            cid_of(row)?,
            Holding { size: row.get::<_, i64>("size") as u64, outlives_records: row.get("outlives_records") },
        );
        Ok(())
    })
    .await?;
    Ok(holdings)
}

/// The blobs that each record cites, by its path.
pub async fn references(conn: &Conn, account_id: AccountId) -> Result<HashMap<String, Vec<Cid>>> {
    let mut references = HashMap::<String, Vec<Cid>>::default();
    conn.each("SELECT path, cid FROM blob_refs WHERE account_id = $1", &[&account_id], |row| {
        references.entry(row.get("path")).or_default().push(cid_of(row)?);
        Ok(())
    })
    .await?;
    Ok(references)
}

/// How many accounts have used nine tenths of either blob quota.
pub async fn near_quota(config: &Config, conn: &Conn) -> Result<i64> {
    let settings = &config.blobs;
    let [count, bytes] = [settings.max_account_count, settings.max_account_bytes].map(|quota| quota as f64);
    let sql = "SELECT count(*) FROM blob_usage JOIN accounts ON id = account_id
        WHERE count >= coalesce(quota_blob_count, $1::float8) * 0.9 OR bytes >= coalesce(quota_blob_bytes, $2::float8) * 0.9";
    Ok(conn.query_one(sql, &[&count, &bytes]).await?.get(0))
}

/// The reference of a blob's takedown, if it has one. The outer `None` means that the account has no such blob.
pub async fn takedown(conn: &Conn, account_id: AccountId, cid: &Cid) -> Result<Option<Option<String>>> {
    let sql = "SELECT takedown_ref FROM blobs WHERE account_id = $1 AND cid = $2";
    Ok(conn.query_opt(sql, &[&account_id, &cid.to_string()]).await?.map(|row| row.get(0)))
}

pub async fn set_takedown(lock: Lock<'_>, cid: &Cid, reference: Option<&str>) -> Result<()> {
    let sql = "UPDATE blobs SET takedown_ref = $3 WHERE account_id = $1 AND cid = $2";
    lock.tx().execute(sql, &[&lock.id(), &cid.to_string(), &reference]).await.map(drop)
}
