//! The columns of a record that are worked out from it, and its takedown.

use codec::{Cid, cbor::Reader};
use sha2::{Digest, Sha256};

use crate::{
    base::{
        db::{AccountId, Conn, columns::cid_at},
        error::Result,
    },
    store::account::Lock,
};

/// What a like, repost, follow or block is of, hashed with its collection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subject([u8; 16]);

impl Subject {
    pub fn of(collection: &str, record: &[u8]) -> Option<Self> {
        let subject = || Reader::lenient(record).field("subject");
        let mut subject = match collection {
            "app.bsky.graph.follow" | "app.bsky.graph.block" => subject()?,
            "app.bsky.feed.like" | "app.bsky.feed.repost" => subject()?.field("uri")?,
            _ => return None,
        };
        let hash = Sha256::new().chain_update(collection).chain_update(" ").chain_update(subject.text_bytes().ok()?);
        hash.finalize().first_chunk().copied().map(Self)
    }

    /// As its column holds it.
    pub fn stored(self, repo: AccountId) -> Vec<u8> {
        [&repo.0.to_be_bytes()[..], &self.0].concat()
    }
}

/// What the indexes hold of a CID. Other CIDs may share it, so compare the whole too.
pub fn cid_key(cid: &Cid) -> i64 {
    i64::from_be_bytes(*cid.digest().first_chunk().expect("a digest has 32 bytes"))
}

/// A record's CID and the reference of its takedown, if the record exists.
pub async fn record_takedown(conn: &Conn, repo: AccountId, path: &str) -> Result<Option<(Cid, Option<String>)>> {
    let sql = "SELECT cid, takedown_ref FROM record_row($1, $2)";
    let Some(row) = conn.query_opt(sql, &[&repo, &path]).await? else { return Ok(None) };
    Ok(Some((cid_at(&row, "cid")?, row.get("takedown_ref"))))
}

/// Takes a record down, or restores it, and says whether it exists. A takedown outlasts updates of the record.
/// It needs the lock because a batch of writes passes over a locked repository, but would wait for a locked record.
pub async fn set_record_takedown(lock: Lock<'_>, path: &str, reference: Option<&str>) -> Result<bool> {
    let sql = "UPDATE records SET takedown_ref = $3 WHERE repo_id = $1 AND path = $2";
    Ok(lock.tx().execute(sql, &[&lock.id(), &path, &reference]).await? > 0)
}
