//! How far the round of announcements has come that `note_lost_commits` opens. It goes through the DIDs in order.

use codec::Did;

use crate::base::{
    db::{Db, Tx},
    error::Result,
};

/// How many may go out without a pause, which is all of them on a small host.
const BURST: f64 = 100.0;

/// The last DID that was dealt with, if the next is due.
pub async fn due_after(db: &Db) -> Result<Option<String>> {
    let sql = "SELECT after_did FROM owed_announcements WHERE due_at <= now()";
    Ok(db.query_opt(sql, &[]).await?.map(|row| row.get("after_did")))
}

/// False if another node has the round, or has moved it on from `after`.
pub async fn claim(tx: &Tx, after: &str) -> Result<bool> {
    let sql = "SELECT FROM owed_announcements WHERE after_did = $1 FOR UPDATE SKIP LOCKED";
    Ok(tx.query_opt(sql, &[&after]).await?.is_some())
}

pub async fn pass(tx: &Tx, did: &Did) -> Result<()> {
    let sql = "UPDATE owed_announcements SET after_did = $1, due_at = greatest(due_at, now() - $2 * spacing) + spacing";
    tx.execute(sql, &[&did.as_str(), &BURST]).await.map(drop)
}

pub async fn close(tx: &Tx) -> Result<()> {
    tx.execute("DELETE FROM owed_announcements", &[]).await.map(drop)
}

/// A command signs `did` again, which follows `last`. If the round has come as far, it need not repeat that.
/// Like the round, call this before the account is locked.
pub async fn settle(tx: &Tx, last: &str, did: &Did) -> Result<()> {
    let sql = "UPDATE owed_announcements SET after_did = $2 WHERE after_did >= $1 AND after_did < $2";
    tx.execute(sql, &[&last, &did.as_str()]).await.map(drop)
}
