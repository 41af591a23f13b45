//! An account's latest records: those that the AppView may not have indexed yet, and those that staff look at.

use codec::{Cid, Tid};

use crate::base::{
    db::{
        AccountId, Conn, Lookup, Reads, Row,
        columns::{cid_at, rev_at, stored},
    },
    error::Result,
};

pub const PROFILE_PATH: &str = "app.bsky.actor.profile/self";

static RECENT: Lookup<(AccountId, i64)> = Lookup::of_up_to(11 * 64 * 1024, include_str!("recent.sql"));

pub struct Record {
    pub path: String,
    pub cid: Cid,
    pub rev: Tid,
    pub block: Vec<u8>,
}

/// The newest ten that the last thirty commits after `since` wrote, in no order. If there are any, the profile comes
/// with them even if it is older. There are none if `since` is before every revision that is kept here.
pub async fn posts_and_profile(reads: &'static Reads, repo_id: AccountId, since: Tid) -> Result<Vec<Record>> {
    let record =
        |row: &Row| Ok(Record { path: row.get(1), cid: cid_at(row, 2)?, rev: rev_at(row, 3)?, block: row.get(4) });
    reads.lookup(&RECENT, (repo_id, stored(since))).await?.iter().map(record).collect()
}

/// A record as a moderator sees it, whether or not it is public.
pub struct Latest {
    pub path: String,
    pub rev: Tid,
    /// `None` if it is too large to show.
    pub block: Option<Vec<u8>>,
    pub is_taken_down: bool,
    /// The CID of each of its first blobs, and the type of those that are served.
    pub blobs: Vec<(String, Option<String>)>,
}

/// The newest first, and at most eight of one collection, so that likes do not crowd out posts.
pub async fn latest(conn: &Conn, repo_id: AccountId, limit: i64) -> Result<Vec<Latest>> {
    let sql = "SELECT r.*, coalesce(b.cids, '{}') AS cids, coalesce(b.types, '{}') AS types FROM (
            SELECT last.* FROM (SELECT collection FROM repo_collections WHERE repo_id = $1 ORDER BY 1 LIMIT 100) c,
            LATERAL (
                SELECT path, rev, CASE WHEN octet_length(block) <= 16384 THEN block END AS block,
                    takedown_ref IS NOT NULL AS is_taken_down
                FROM records WHERE repo_id = $1 AND path > c.collection || '/' AND path < c.collection || '0'
                ORDER BY path DESC LIMIT 8
            ) last ORDER BY rev DESC, path DESC LIMIT $2
        ) r, LATERAL (
            SELECT array_agg(f.cid) AS cids, array_agg((
                SELECT mime_type FROM blobs WHERE account_id = $1 AND cid = f.cid AND takedown_ref IS NULL
                    AND NOT EXISTS (SELECT FROM blocked_blobs WHERE cid = f.cid))) AS types
            FROM (SELECT cid FROM blob_refs WHERE account_id = $1 AND path = r.path LIMIT 8) f
        ) b ORDER BY r.rev DESC, r.path DESC";
    let record = |row: &Row| {
        Ok(Latest {
            path: row.get("path"),
            rev: rev_at(row, "rev")?,
            block: row.get("block"),
            is_taken_down: row.get("is_taken_down"),
            blobs: row.get::<_, Vec<_>>("cids").into_iter().zip(row.get::<_, Vec<_>>("types")).collect(),
        })
    };
    conn.query(sql, &[&repo_id, &limit]).await?.iter().map(record).collect()
}
