//! The audit log. A person's entry commits with the change that it describes, or neither does. A worker writes one
//! after each run, which names no account and expires.

use std::{fmt, time::Duration};

use codec::Did;
use serde_json::Value;

use crate::base::{
    db::{Db, Tx, column},
    error::{Error, Result},
};

/// True of an entry about what a person did to an account, its content or its invites. The rest is upkeep.
macro_rules! is_moderation {
    () => {
        "(actor <> 'worker' AND split_part(operation, '.', 2) IN ('accounts', 'records', 'blobs', 'invites', 'staff'))"
    };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    /// The command line.
    Operator,
    /// An endpoint, under the admin password.
    Admin,
    /// An endpoint, under this moderation service's token.
    Service(Did),
    /// The console, in the session of this account. `staff::permit` says what it may do.
    Staff(Did),
    Worker,
}

impl Actor {
    /// Whether a batch of upkeep gets an entry of its own. A worker's batches share the entry of their run.
    pub fn records_each_batch(&self) -> bool {
        *self != Self::Worker
    }
}

/// As the log names it.
impl fmt::Display for Actor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Operator => out.write_str("operator"),
            Self::Admin => out.write_str("admin"),
            Self::Service(did) | Self::Staff(did) => out.write_str(did.as_str()),
            Self::Worker => out.write_str("worker"),
        }
    }
}

/// The note that staff give with a change, or `None` for a blank one.
pub fn note(text: Option<&str>) -> Result<Option<&str>> {
    const MAX_BYTES: usize = 1000;
    match text.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.len() > MAX_BYTES || text.contains('\0') => {
            Err(Error::invalid(format!("A note is text of at most {MAX_BYTES} bytes")))
        }
        note => Ok(note),
    }
}

/// Returns the entry's id. Without a `did` the entry is server-wide. `details` holds no secret and no content.
pub async fn record(tx: &Tx, actor: &Actor, operation: &str, did: Option<&Did>, details: Value) -> Result<i64> {
    let sql = "INSERT INTO audit_log (actor, operation, did, details) VALUES ($1, $2, $3, $4) RETURNING id";
    Ok(tx.query_one(sql, &[&actor.to_string(), &operation, &did.map(Did::as_str), &details]).await?.get(0))
}

/// An entry for each of several accounts, with its details.
pub async fn record_each(tx: &Tx, actor: &Actor, operation: &str, entries: &[(&Did, Value)]) -> Result<()> {
    let sql = "INSERT INTO audit_log (actor, operation, did, details)
        SELECT $1, $2, did, details FROM unnest($3::text[], $4::json[]) entry (did, details)";
    let (dids, details) = (column(entries, |(did, _)| did.as_str()), column(entries, |(_, details)| details));
    tx.execute(sql, &[&actor.to_string(), &operation, &dids, &details]).await.map(drop)
}

/// A server-wide entry that commits by itself, for work that no transaction can hold.
pub async fn record_alone(db: &Db, actor: &Actor, operation: &str, details: Value) -> Result<i64> {
    let tx = db.begin().await?;
    let id = record(&tx, actor, operation, None, details).await?;
    tx.commit().await.map(|()| id)
}

/// Deletes up to `limit` of the workers' entries that are older than `retention`.
pub async fn expire(db: &Db, limit: u32, retention: Duration) -> Result<u64> {
    let tx = db.begin_batch().await?;
    let sql = "DELETE FROM audit_log WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM audit_log WHERE actor = 'worker' AND created_at < now() - make_interval(secs => $2)
        ORDER BY created_at LIMIT $1 FOR UPDATE SKIP LOCKED))";
    let deleted = tx.execute(sql, &[&i64::from(limit), &retention.as_secs_f64()]).await?;
    tx.commit().await.map(|()| deleted)
}

/// Leaves only what moderators did to a deleted account. Upkeep entries would tell when it wrote.
pub async fn forget(tx: &Tx, did: &str) -> Result<()> {
    tx.execute(concat!("DELETE FROM audit_log WHERE did = $1 AND NOT ", is_moderation!()), &[&did]).await.map(drop)
}

/// Up to `limit` deleted accounts that `forget` has yet to be called for. It reads the whole log.
pub async fn unforgotten(tx: &Tx, limit: u32) -> Result<Vec<String>> {
    let sql = concat!(
        "SELECT DISTINCT did FROM audit_log l WHERE did IS NOT NULL AND NOT ",
        is_moderation!(),
        " AND NOT EXISTS (SELECT FROM accounts WHERE did = l.did) LIMIT $1"
    );
    Ok(tx.query(sql, &[&i64::from(limit)]).await?.iter().map(|row| row.get(0)).collect())
}
