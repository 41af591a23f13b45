//! Records of active accounts, written as the JSON of `getRecord` and `listRecords` straight from their stored bytes.

use codec::{AtIdentifier, Cid, Did, Nsid, RecordKey, json};

use super::{
    cid_at,
    page::{Page, packed},
    path,
};
use crate::{
    base::{
        db::{AccountId, Db, Lookup, Reads, Row},
        error::{Error, Result},
    },
    store::repo::{self, Repos},
};

/// A page of large records ends with the one that takes it past this size.
const LARGE_PAGE_BYTES: i64 = 16 << 20;
/// Roughly what a record's URI, CID and field names add to its value.
const ENVELOPE_BYTES: usize = 256;

/// One hot statement, in a version for each way to name an account.
struct ByAccount<K> {
    did: Lookup<K>,
    handle: Lookup<K>,
}

impl<K> ByAccount<K> {
    fn of(&self, repo: &AtIdentifier) -> &Lookup<K> {
        match repo {
            AtIdentifier::Did(_) => &self.did,
            AtIdentifier::Handle(_) => &self.handle,
        }
    }
}

/// Joins the active account that `k.repo` names, as `a`, between two parts of a statement.
macro_rules! by_account {
    ($before:expr, $after:expr) => {
        ByAccount { did: by_account!($before, "did", $after), handle: by_account!($before, "handle", $after) }
    };
    ($before:expr, $column:literal, $after:expr) => {
        Lookup::new(concat!(
            $before,
            " CROSS JOIN LATERAL (SELECT id, did FROM accounts WHERE ",
            $column,
            " = k.repo AND status = 'active' OFFSET 0) a ",
            $after
        ))
    };
}

pub enum Found {
    Record(Vec<u8>),
    /// The account has no such record, has another version of it, or has had it taken down.
    Absent {
        id: AccountId,
        did: Did,
    },
    /// No active account here has that name.
    Elsewhere,
}

/// The current version of a record, if it is the one `wanted`.
pub async fn record(
    reads: &'static Reads,
    repo: &AtIdentifier,
    collection: &Nsid,
    rkey: &RecordKey,
    wanted: Option<&Cid>,
) -> Result<Found> {
    static RECORD: ByAccount<(String, String)> = by_account!(
        "SELECT k.n, a.id, a.did, r.cid, r.block FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k(repo, path, n)",
        "LEFT JOIN record_row(a.id, k.path) r ON r.takedown_ref IS NULL"
    );
    let rows = reads.lookup(RECORD.of(repo), (repo.as_str().into(), path(collection, rkey))).await?;
    let Some(row) = rows.first() else { return Ok(Found::Elsewhere) };
    let did: &str = row.try_get(2)?;
    if let Some(block) = row.try_get(4)? {
        let cid = cid_at(row, 3)?;
        if wanted.is_none_or(|wanted| *wanted == cid) {
            return one_record(did, collection, rkey, &cid, block).map(Found::Record);
        }
    }
    Ok(Found::Absent { id: row.try_get(1)?, did: did.parse().map_err(Error::internal)? })
}

/// A replaced or deleted version that history still holds. It is only for the owner and the operator.
pub async fn old_version(
    db: &Db,
    (id, did): (AccountId, &Did),
    collection: &Nsid,
    rkey: &RecordKey,
    cid: &Cid,
) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT block FROM record_versions
               WHERE repo_id = $1 AND cid_key = $2 AND cid = $3 AND path = $4 AND NOT released LIMIT 1";
    let row = db.query_opt(sql, &[&id, &repo::cid_key(cid), &cid.as_bytes(), &path(collection, rkey)]).await?;
    row.map(|row| one_record(did.as_str(), collection, rkey, cid, row.try_get(0)?)).transpose()
}

fn one_record(did: &str, collection: &Nsid, rkey: &RecordKey, cid: &Cid, block: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(2 * block.len() + ENVELOPE_BYTES);
    write_record(&mut out, &[did, collection.as_str(), rkey.as_str()], cid, block).map(|()| out)
}

/// No identifier holds a character that JSON escapes.
fn write_record(out: &mut Vec<u8>, uri_parts: &[&str], cid: &Cid, block: &[u8]) -> Result<()> {
    out.extend_from_slice(br#"{"uri":"at:/"#);
    for part in uri_parts {
        out.push(b'/');
        out.extend_from_slice(part.as_bytes());
    }
    out.extend_from_slice(br#"","cid":""#);
    out.extend_from_slice(cid.text().as_bytes());
    out.extend_from_slice(br#"","value":"#);
    json::write_from_cbor(out, block).map_err(Error::internal)?;
    out.push(b'}');
    Ok(())
}

/// Which page of a collection to list.
pub struct Listing<'a> {
    pub collection: &'a Nsid,
    /// The last key of the page before.
    pub cursor: Option<&'a str>,
    pub ascending: bool,
    pub limit: i64,
}

impl Listing<'_> {
    /// The paths on either side of the page.
    fn bounds(&self) -> (String, String) {
        let cursor = self.cursor.map(|rkey| [self.collection.as_str(), "/", rkey].concat());
        // `0` is the character after `/`.
        let edge = |mark| [self.collection.as_str(), mark].concat();
        if self.ascending {
            (cursor.unwrap_or_else(|| edge("/")), edge("0"))
        } else {
            (edge("/"), cursor.unwrap_or_else(|| edge("0")))
        }
    }
}

/// The statements that list in one direction. The hot one leaves large records out, so that `limit` bounds its reply.
struct Direction {
    small: ByAccount<(String, String, String, i64)>,
    large: &'static str,
}

macro_rules! direction {
    ($order:literal) => {
        Direction {
            small: by_account!(
                "SELECT k.n, a.id, a.did, page.*
                 FROM unnest($1::text[], $2::text[], $3::text[], $4::int8[])
                      WITH ORDINALITY k(repo, above, below, most, n)",
                concat!(
                    "CROSS JOIN LATERAL (SELECT ",
                    packed!(),
                    " FROM (
                        SELECT path, cid, CASE WHEN octet_length(block) <= 8192 THEN block ELSE '' END AS block
                        FROM records WHERE repo_id = a.id AND path > k.above AND path < k.below AND takedown_ref IS NULL
                        ORDER BY path ",
                    $order,
                    " LIMIT k.most) r) page"
                )
            ),
            large: concat!(
                "SELECT ",
                packed!(),
                " FROM (
                    SELECT path, cid, block, sum(octet_length(block)) OVER (ORDER BY path ",
                $order,
                ") AS total
                    FROM records WHERE repo_id = $1 AND path > $2 AND path < $3 AND takedown_ref IS NULL
                    ORDER BY path ",
                $order,
                " LIMIT $4) r WHERE total - octet_length(block) < $5"
            ),
        }
    };
}

/// A page of records, or `None` if no active account here has that name.
pub async fn list_records(
    repos: &'static Repos,
    reads: &'static Reads,
    repo: &AtIdentifier,
    listing: Listing<'_>,
) -> Result<Option<Vec<u8>>> {
    static ASCENDING: Direction = direction!("ASC");
    static DESCENDING: Direction = direction!("DESC");
    let direction = if listing.ascending { &ASCENDING } else { &DESCENDING };

    let (above, below) = listing.bounds();
    let rows = reads.lookup(direction.small.of(repo), (repo.as_str().into(), above, below, listing.limit)).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    let page = Page::at(row, 3)?;
    if page.is_whole() {
        return write_page(row.try_get(2)?, page).map(Some);
    }
    Box::pin(list_large(repos, direction.large, row, listing)).await.map(Some)
}

/// Reads the page again, large records included, off the core and its connection.
async fn list_large(repos: &'static Repos, sql: &'static str, account: &Row, listing: Listing<'_>) -> Result<Vec<u8>> {
    let (id, did): (AccountId, String) = (account.try_get(1)?, account.try_get(2)?);
    let ((above, below), limit) = (listing.bounds(), listing.limit);
    let read = async move || {
        let tx = super::snapshot(repos.db).await?;
        let row = tx.query_one(sql, &[&id, &above, &below, &limit, &LARGE_PAGE_BYTES]).await?;
        tx.commit().await?;
        write_page(&did, Page::at(&row, 0)?)
    };
    repos.readers.scans.run_async(read).await
}

fn write_page(did: &str, page: Page<'_>) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(page.block_bytes() * 5 / 4 + (page.count() + 1) * ENVELOPE_BYTES);
    out.extend_from_slice(br#"{"records":["#);
    for (index, record) in page.records().enumerate() {
        let (path, cid, block) = record?;
        if index > 0 {
            out.push(b',');
        }
        write_record(&mut out, &[did, path], &cid, block)?;
    }
    out.push(b']');
    if let Some((_, rkey)) = page.paths.rsplit_once('/') {
        out.extend_from_slice(br#","cursor":"#);
        json::write_string(&mut out, rkey);
    }
    out.push(b'}');
    Ok(out)
}
