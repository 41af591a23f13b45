//! Records of active accounts, written as the JSON of `getRecord` and `listRecords` straight from their stored bytes.

use codec::{AtIdentifier, Cid, Did, Nsid, RecordKey, json};

use super::{
    cid_at,
    large::{self, Deferred, Format, Reply},
    page::{PAGE_BYTES, Page, packed},
    path,
};
use crate::{
    base::{
        db::{AccountId, Lookup, Reads, Row},
        error::{Error, Result},
    },
    store::repo::{self, Repos},
};

/// A page of large records ends with the one that takes it past this size, as blocks or as JSON.
const LARGE_PAGE_BYTES: usize = 16 << 20;
const PAGE_START: &[u8] = br#"{"records":["#;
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

/// Joins the active account that `k.repo` names, as `a`, between two parts of a statement that gives up to `$bytes`.
macro_rules! by_account {
    ($bytes:expr, $before:expr, $after:expr) => {
        ByAccount {
            did: by_account!($bytes, $before, "did", $after),
            handle: by_account!($bytes, $before, "handle", $after),
        }
    };
    ($bytes:expr, $before:expr, $column:literal, $after:expr) => {
        Lookup::of_up_to(
            $bytes,
            concat!(
                $before,
                " CROSS JOIN LATERAL (SELECT id, did FROM accounts WHERE ",
                $column,
                " = k.repo AND status = 'active' OFFSET 0) a ",
                $after
            ),
        )
    };
}

pub enum Found {
    Record(Reply),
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
    repos: &'static Repos,
    reads: &'static Reads,
    repo: &AtIdentifier,
    collection: &Nsid,
    rkey: &RecordKey,
    wanted: Option<&Cid>,
) -> Result<Found> {
    static RECORD: ByAccount<(String, String)> = by_account!(
        32_768,
        "SELECT k.n, a.id, a.did, r.cid, CASE WHEN octet_length(r.block) <= 32768 THEN r.block END, octet_length(r.block)
         FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k(repo, path, n)",
        "LEFT JOIN record_row(a.id, k.path) r ON r.takedown_ref IS NULL"
    );
    let rows = reads.lookup(RECORD.of(repo), (repo.as_str().into(), path(collection, rkey))).await?;
    let Some(row) = rows.first() else { return Ok(Found::Elsewhere) };
    let did: &str = row.try_get(2)?;
    if let Some(bytes) = row.try_get::<_, Option<i32>>(5)?
        && let cid = cid_at(row, 3)?
        && wanted.is_none_or(|wanted| *wanted == cid)
    {
        let uri = [did, collection.as_str(), rkey.as_str()];
        if let Some(block) = row.try_get::<_, Option<&[u8]>>(4)? {
            let mut out = Vec::with_capacity(2 * block.len() + ENVELOPE_BYTES);
            return write_record(&mut out, &uri, &cid, block).map(|()| Found::Record(Reply::Small(out)));
        }
        let (id, format) = (row.try_get(1)?, OneRecord(uri.join("/")));
        // A row keeps the answers to its whole batch in memory.
        drop(rows);
        let record = Deferred { cid, bytes: bytes as usize };
        return Box::pin(large::reply(repos, id, Vec::new(), vec![record], format)).await.map(Found::Record);
    }
    Ok(Found::Absent { id: row.try_get(1)?, did: did.parse().map_err(Error::internal)? })
}

/// A replaced or deleted version that history still holds. It is only for the owner and the operator.
pub async fn old_version(
    repos: &'static Repos,
    (id, did): (AccountId, &Did),
    collection: &Nsid,
    rkey: &RecordKey,
    cid: &Cid,
) -> Result<Option<Reply>> {
    let sql = "SELECT octet_length(block) AS bytes FROM record_versions
               WHERE repo_id = $1 AND cid_key = $2 AND cid = $3 AND path = $4 AND NOT released LIMIT 1";
    let path = path(collection, rkey);
    let row = repos.db.query_opt(sql, &[&id, &repo::cid_key(cid), &cid.as_bytes(), &path]).await?;
    let Some(bytes) = row.map(|row| row.get::<_, i32>("bytes") as usize) else { return Ok(None) };
    let format = OneRecord(format!("{did}/{path}"));
    large::reply(repos, id, Vec::new(), vec![Deferred { cid: *cid, bytes }], format).await.map(Some)
}

/// The JSON of the record with this DID and path.
struct OneRecord(String);

impl Format for OneRecord {
    fn record(&mut self, out: &mut Vec<u8>, cid: &Cid, block: &[u8]) -> Result<()> {
        write_record(out, &[&self.0], cid, block)
    }
}

/// No identifier holds a character that JSON escapes.
pub(super) fn write_record(out: &mut Vec<u8>, uri_parts: &[&str], cid: &Cid, block: &[u8]) -> Result<()> {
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

/// The statement that lists in one direction.
type Direction = ByAccount<(String, String, String, i64)>;

macro_rules! direction {
    ($order:literal) => {
        by_account!(
            PAGE_BYTES,
            "SELECT k.n, a.id, a.did, page.*
             FROM unnest($1::text[], $2::text[], $3::text[], $4::int8[]) WITH ORDINALITY k(repo, above, below, most, n)",
            concat!(
                "CROSS JOIN LATERAL (SELECT ",
                packed!(),
                " FROM (
                    SELECT path, cid, block
                    FROM records WHERE repo_id = a.id AND path > k.above AND path < k.below AND takedown_ref IS NULL
                    ORDER BY path ",
                $order,
                " LIMIT k.most) r) page"
            )
        )
    };
}

/// A page of records, or `None` if no active account here has that name.
pub async fn list_records(
    repos: &'static Repos,
    reads: &'static Reads,
    repo: &AtIdentifier,
    listing: Listing<'_>,
) -> Result<Option<Reply>> {
    static ASCENDING: Direction = direction!("ASC");
    static DESCENDING: Direction = direction!("DESC");
    let direction = if listing.ascending { &ASCENDING } else { &DESCENDING };

    let (above, below) = listing.bounds();
    let rows = reads.lookup(direction.of(repo), (repo.as_str().into(), above, below, listing.limit)).await?;
    let Some(row) = rows.into_iter().next() else { return Ok(None) };
    let page = Page::at(&row, 3)?;
    if !page.is_whole() {
        return Box::pin(list_large(repos, row)).await.map(Some);
    }
    let did = row.try_get(2)?;
    let mut out = Vec::with_capacity(page.block_bytes() * 5 / 4 + (page.count() + 1) * ENVELOPE_BYTES);
    out.extend_from_slice(PAGE_START);
    for (index, (record, path)) in page.records().zip(page.paths.split(' ')).enumerate() {
        let (cid, block) = record?;
        if index > 0 {
            out.push(b',');
        }
        write_record(&mut out, &[did, path], &cid, block)?;
    }
    end_page(&mut out, page.paths);
    Ok(Some(Reply::Small(out)))
}

/// `paths` are those of the records that were written.
fn end_page(out: &mut Vec<u8>, paths: &str) {
    out.push(b']');
    if let Some((_, rkey)) = paths.rsplit_once('/') {
        out.extend_from_slice(br#","cursor":"#);
        json::write_string(out, rkey);
    }
    out.push(b'}');
}

async fn list_large(repos: &'static Repos, row: Row) -> Result<Reply> {
    let (id, page) = (row.try_get(1)?, Page::at(&row, 3)?);
    let mut records: Vec<_> = page.entries().collect::<Result<_>>()?;
    let mut bytes = 0;
    records.retain(|record| {
        bytes += record.bytes;
        bytes - record.bytes < LARGE_PAGE_BYTES
    });
    let format = LargePage { did: row.try_get(2)?, paths: page.paths.into(), paths_done: 0, json_bytes: 0 };
    drop(row);
    large::reply(repos, id, PAGE_START.into(), records, format).await
}

struct LargePage {
    did: String,
    paths: String,
    /// Where the path of the last record that was written ends.
    paths_done: usize,
    json_bytes: usize,
}

impl Format for LargePage {
    fn record(&mut self, out: &mut Vec<u8>, cid: &Cid, block: &[u8]) -> Result<()> {
        if self.json_bytes >= LARGE_PAGE_BYTES {
            return Ok(());
        }
        let before = out.len();
        if self.paths_done > 0 {
            out.push(b',');
            self.paths_done += 1;
        }
        let path = self.paths[self.paths_done..].split(' ').next().unwrap_or_default();
        write_record(out, &[&self.did, path], cid, block)?;
        self.paths_done += path.len();
        self.json_bytes += out.len() - before;
        Ok(())
    }

    fn end(&self, out: &mut Vec<u8>) {
        end_page(out, &self.paths[..self.paths_done]);
    }
}
