//! Each account's recent refusals. A request notes one in memory, and a worker writes them down.

use codec::Did;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::Accounts;
use crate::base::{
    db::{AccountId, Conn, Db},
    error::Result,
};

/// For each account, in memory and in the table.
const KEPT_MAX: usize = 20;
const KEPT_DAYS: i32 = 7;
const UNWRITTEN_ACCOUNTS_MAX: usize = 1000;

/// One error of one method. All but the count describe its latest time.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    pub method: String,
    pub error: String,
    pub reason: Option<String>,
    pub count: i64,
    pub last_at: Timestamp,
    pub request_id: String,
}

/// Each account's list has its newest last.
#[derive(Default)]
pub struct Unwritten(Mutex<foldhash::HashMap<Did, Vec<Refusal>>>);

impl Unwritten {
    /// When too many accounts are waiting, the refusal is left to the log.
    pub fn note(&self, did: Did, mut refusal: Refusal) {
        let mut accounts = self.0.lock();
        if accounts.len() >= UNWRITTEN_ACCOUNTS_MAX && !accounts.contains_key(&did) {
            return;
        }
        let list = accounts.entry(did).or_default();
        if let Some(same) = list.iter().position(|old| old.method == refusal.method && old.error == refusal.error) {
            refusal.count += list.remove(same).count;
        } else if list.len() == KEPT_MAX {
            list.remove(0);
        }
        list.push(refusal);
    }
}

/// Writes what this node has noted, and returns how many rows that made or changed. A failure loses the notes.
pub async fn write(accounts: &Accounts) -> Result<u64> {
    let noted = std::mem::take(&mut *accounts.refusals.0.lock());
    if noted.is_empty() {
        return Ok(0);
    }
    let (dids, all): (Vec<&str>, Vec<&Refusal>) =
        noted.iter().flat_map(|(did, list)| list.iter().map(move |refusal| (did.as_str(), refusal))).unzip();
    let methods: Vec<_> = all.iter().map(|refusal| &refusal.method).collect();
    let errors: Vec<_> = all.iter().map(|refusal| &refusal.error).collect();
    let counts: Vec<_> = all.iter().map(|refusal| refusal.count).collect();
    let times: Vec<_> = all.iter().map(|refusal| refusal.last_at).collect();
    let ids: Vec<_> = all.iter().map(|refusal| &refusal.request_id).collect();
    let reasons: Vec<_> = all.iter().map(|refusal| &refusal.reason).collect();
    // Rows go in sorted, so that two nodes cannot deadlock. An account that is being deleted is passed over.
    let sql = "INSERT INTO account_refusals AS old (account_id, method, error, times, last_at, request_id, reason)
        SELECT a.id, n.method, n.error, n.times, n.last_at, n.request_id, n.reason
        FROM unnest($1::text[], $2::text[], $3::text[], $4::int8[], $5::timestamptz[], $6::text[], $7::text[])
                n (did, method, error, times, last_at, request_id, reason),
            LATERAL (SELECT id FROM accounts WHERE did = n.did FOR KEY SHARE SKIP LOCKED) a
        ORDER BY a.id, n.method, n.error
        ON CONFLICT (account_id, method, error) DO UPDATE SET times = old.times + excluded.times,
            last_at = excluded.last_at, request_id = excluded.request_id, reason = excluded.reason
        RETURNING account_id";
    let conn = accounts.db.conn().await?;
    let rows = conn.query(sql, &[&dids, &methods, &errors, &counts, &times, &ids, &reasons]).await?;
    let touched: Vec<AccountId> = rows.iter().map(|row| row.get("account_id")).collect();
    let sql = "DELETE FROM account_refusals WHERE ctid = ANY (ARRAY(
        SELECT surplus.ctid FROM (SELECT DISTINCT unnest($1::int8[]) AS id) a, LATERAL (
            SELECT ctid FROM account_refusals WHERE account_id = a.id ORDER BY last_at DESC OFFSET $2
            FOR UPDATE SKIP LOCKED
        ) surplus))";
    conn.execute(sql, &[&touched, &(KEPT_MAX as i64)]).await?;
    Ok(touched.len() as u64)
}

/// Newest first.
pub async fn recent(conn: &Conn, account_id: AccountId) -> Result<Vec<Refusal>> {
    let sql = "SELECT method, error, reason, times, last_at, request_id FROM account_refusals
        WHERE account_id = $1 AND last_at > now() - make_interval(days => $2) ORDER BY last_at DESC LIMIT $3";
    let rows = conn.query(sql, &[&account_id, &KEPT_DAYS, &(KEPT_MAX as i64)]).await?;
    let refusals = rows.iter().map(|row| Refusal {
        method: row.get("method"),
        error: row.get("error"),
        reason: row.get("reason"),
        count: row.get("times"),
        last_at: row.get("last_at"),
        request_id: row.get("request_id"),
    });
    Ok(refusals.collect())
}

/// Deletes up to `limit` that have not recurred for a week.
pub async fn expire(db: &Db, limit: u32) -> Result<u64> {
    let sql = "DELETE FROM account_refusals WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM account_refusals WHERE last_at <= now() - make_interval(days => $1)
        ORDER BY last_at LIMIT $2 FOR UPDATE SKIP LOCKED))";
    db.execute(sql, &[&KEPT_DAYS, &i64::from(limit)]).await
}
