//! Whole blobs as the stores hold them, whoever owns them: for checks, backups and rewinds.

use bytes::Bytes;
use codec::Cid;
use futures_util::{Stream, TryFutureExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::{Backend, Blobs, backend_of, cid_of, store::Store, upload};
use crate::{
    base::{
        config::Config,
        db::{AccountId, Conn, Db, Row, Tx},
        error::{Error, Result},
    },
    store::account::Requester,
};

const PAGE: i64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Object {
    pub cid: Cid,
    pub size: u64,
    pub backend: Backend,
}

impl Object {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        Ok(Self { cid: cid_of(row)?, size: row.get::<_, i64>("size") as u64, backend: backend_of(row)? })
    }

    /// The bytes in order, and then an error unless they match the CID.
    pub fn read(self, blobs: &'static Blobs) -> impl Stream<Item = Result<Bytes>> {
        let chunks = async move { Store::of(blobs, self.backend)?.read(self.cid, self.size, 0..self.size).await };
        hashed(chunks.try_flatten_stream(), move |digest| matches(self.cid, Cid::raw_from_digest(digest)))
    }

    pub async fn check(self, blobs: &'static Blobs) -> Result<()> {
        self.read(blobs).try_for_each(async |_| Ok(())).await
    }
}

/// Passes chunks on, and ends as `judge` says of their SHA-256.
pub fn hashed<E>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    judge: impl FnOnce([u8; 32]) -> Result<(), E>,
) -> impl Stream<Item = Result<Bytes, E>> {
    stream::try_unfold((Box::pin(chunks), Sha256::new(), judge), async |(mut chunks, hasher, judge)| {
        match chunks.try_next().await? {
            Some(chunk) => Ok(Some((chunk.clone(), (chunks, hasher.chain_update(chunk), judge)))),
            None => judge(hasher.finalize().into()).map(|()| None),
        }
    })
}

fn matches(wanted: Cid, found: Cid) -> Result<()> {
    if wanted == found { Ok(()) } else { Err(Error::internal(format!("the bytes of blob {wanted} do not match it"))) }
}

/// Every blob that has an owner, once.
pub async fn each(conn: &Conn, mut each: impl FnMut(Object) -> Result<()>) -> Result<()> {
    let sql = "SELECT DISTINCT ON (cid) cid, size, backend FROM blobs ORDER BY cid";
    conn.each(sql, &[], |row| each(Object::from_row(row)?)).await
}

/// Reads every blob of an account, and reports each that is not whole. Returns how many it read.
pub async fn check(blobs: &'static Blobs, account: AccountId, mut damaged: impl FnMut(String)) -> Result<u64> {
    let sql = "SELECT cid, size, backend FROM blobs WHERE account_id = $1 AND cid > $2 ORDER BY cid LIMIT $3";
    let mut after = String::new();
    let mut count = 0;
    loop {
        let page = blobs.db.query(sql, &[&account, &after, &PAGE]).await?;
        for row in &page {
            let object = Object::from_row(row)?;
            // It may have been deleted or moved since it was listed.
            if let Err(error) = object.check(blobs).await
                && owned(blobs.db, account, object.cid).await? == Some(object)
            {
                damaged(format!("blob {} cannot be read: {error}", object.cid));
            }
            (after, count) = (row.get("cid"), count + 1);
        }
        if page.len() < PAGE as usize {
            return Ok(count);
        }
    }
}

async fn owned(db: &Db, account: AccountId, cid: Cid) -> Result<Option<Object>> {
    let sql = "SELECT cid, size, backend FROM blobs WHERE account_id = $1 AND cid = $2";
    db.query_opt(sql, &[&account, &cid.to_string()]).await?.as_ref().map(Object::from_row).transpose()
}

/// What the tables say of an account's blobs.
pub struct Books {
    pub usage_is_right: bool,
    /// A blob is public exactly if a record cites it.
    pub visibility_is_right: bool,
    /// Blobs that records cite and the account lacks, as after an import.
    pub missing: u64,
}

/// Recounts them, and hands over each reference as a record's path and a CID.
pub async fn recount(conn: &Conn, account: AccountId, mut reference: impl FnMut(&str, &str)) -> Result<Books> {
    conn.each("SELECT path, cid FROM blob_refs WHERE account_id = $1", &[&account], |row| {
        reference(row.get("path"), row.get("cid"));
        Ok(())
    })
    .await?;
    let row = conn.query_one(include_str!("recount.sql"), &[&account]).await?;
    Ok(Books {
        usage_is_right: row.get("usage_is_right"),
        visibility_is_right: row.get("visibility_is_right"),
        missing: row.get::<_, i64>("missing") as u64,
    })
}

/// Where an account stands with a blob that it once had.
#[derive(Clone, Copy)]
pub enum Remains {
    Owned,
    /// The bytes wait for the collector, or another account has them.
    Stored(Object),
    Gone,
}

/// `size` is what a record says of it. An imported record can cite any CID, so an owner gets only the bytes that the
/// account gave up itself, or that anyone can download.
pub async fn remains(
    blobs: &'static Blobs,
    account: AccountId,
    cid: Cid,
    size: Option<u64>,
    by: Requester<'_>,
) -> Result<Remains> {
    if owned(blobs.db, account, cid).await?.is_some() {
        return Ok(Remains::Owned);
    }
    let sql = "SELECT cid, size, backend FROM (
                   (SELECT cid, size, backend FROM blobs b
                    WHERE backend = ANY ($3) AND cid = $1 AND cited AND takedown_ref IS NULL
                        AND ($5 OR (SELECT status = 'active' FROM accounts WHERE id = b.account_id)) LIMIT 1)
                   UNION SELECT cid, $2::int8, backend FROM blob_cleanup WHERE cid = $1 AND ($5 OR account_id = $4)
               ) copies WHERE size IS NOT NULL AND NOT EXISTS (SELECT FROM blocked_blobs WHERE cid = $1)";
    let (size, is_operator) = (size.map(u64::cast_signed), matches!(by, Requester::Operator(_)));
    let backends = Backend::ALL.map(Backend::as_str);
    for row in blobs.db.query(sql, &[&cid.to_string(), &size, &&backends[..], &account, &is_operator]).await? {
        let object = Object::from_row(&row)?;
        if object.check(blobs).await.is_ok() {
            return Ok(Remains::Stored(object));
        }
    }
    Ok(Remains::Gone)
}

/// Gives the account bytes that are still stored, as if it had uploaded them again.
pub async fn reclaim(blobs: &'static Blobs, account: AccountId, object: Object, mime_type: &str) -> Result<()> {
    let chunks = Store::of(blobs, object.backend)?.read(object.cid, object.size, 0..object.size).await?;
    matches(object.cid, upload(blobs, account, mime_type, chunks, None).await?.cid)
}

/// Makes the rows of a restored database name the store for new blobs, and drops those whose bytes are `lost`.
pub async fn adopt_all(config: &Config, tx: &Tx, lost: &[Cid]) -> Result<()> {
    let backend = config.blobs.storage.as_str();
    let lost = Vec::from_iter(lost.iter().map(Cid::to_string));
    tx.execute("DELETE FROM blobs WHERE cid = ANY ($1)", &[&lost]).await?;
    tx.execute("UPDATE blobs SET backend = $1 WHERE backend <> $1", &[&backend]).await?;
    tx.execute("DELETE FROM blob_cleanup WHERE backend <> $1", &[&backend]).await.map(drop)
}
