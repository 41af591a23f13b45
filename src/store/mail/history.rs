//! What became of the mail to an account. It tells the kind of a letter, and never its text.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::base::{
    db::{AccountId, Conn, Db, Tx, delete_expired},
    error::Result,
};

const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const RECENT: i64 = 20;

protocol::words! {
    #[derive(postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum MailStatus {
        Waiting = "waiting",
        /// The mail server accepted it.
        Sent = "sent",
        Refused = "refused",
        /// No mail server accepted it in time.
        Expired = "expired",
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mailed {
    pub kind: String,
    pub queued_at: Timestamp,
    pub outcome: MailStatus,
}

pub(super) async fn note(tx: &Tx, letter: i64, account: AccountId, kind: &str) -> Result<()> {
    let sql = "INSERT INTO mail_history (id, account_id, kind, expires_at) VALUES ($1, $2, $3, $4)";
    tx.execute(sql, &[&letter, &account, &kind, &(Timestamp::now() + KEPT_FOR)]).await.map(drop)
}

/// The newest first.
pub async fn recent(conn: &Conn, account: AccountId) -> Result<Vec<Mailed>> {
    // A letter that left the outbox without an outcome was pruned.
    let sql = "SELECT kind, queued_at,
            coalesce(outcome, (SELECT 'waiting' FROM mail_outbox WHERE id = h.id), 'expired') AS outcome
        FROM mail_history h WHERE account_id = $1 ORDER BY id DESC LIMIT $2";
    let rows = conn.query(sql, &[&account, &RECENT]).await?;
    let letters = rows.iter().map(|row| Mailed {
        kind: row.get("kind"),
        queued_at: row.get("queued_at"),
        outcome: row.get("outcome"),
    });
    Ok(letters.collect())
}

pub async fn prune(db: &Db, limit: u32) -> Result<u64> {
    db.execute(delete_expired!("mail_history", "id"), &[&i64::from(limit)]).await
}
