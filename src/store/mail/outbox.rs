//! The durable queue. A letter leaves it when it is accepted, refused for good, or too old to matter.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::{
    Letter, Mailer, SmtpFailure,
    history::{self, MailStatus},
    smtp,
};
use crate::base::{
    db::{Conn, Db, Row, Tx, delete_expired},
    error::{Error, Result},
    vault::Vault,
};

pub const SEAL_CONTEXT: &str = "mail outbox";
/// Letters in one batch, each on a connection of its own.
pub const BATCH: u64 = 8;
/// How long other nodes leave a claimed letter alone. If this one dies, they take over after it.
pub const LEASE: Duration = smtp::TIMEOUT.saturating_mul(3);
const RETRY_MAX_SECONDS: u64 = 300;

/// Workers leave the letter alone until `delay` has passed.
pub(super) async fn push(vault: &Vault, tx: &Tx, letter: &Letter, lifetime: Duration, delay: Duration) -> Result<Row> {
    let sealed = vault.seal(&serde_json::to_vec(letter).map_err(Error::internal)?, SEAL_CONTEXT);
    let sql = "INSERT INTO mail_outbox (letter, expires_at, due_at) VALUES ($1, $2, now() + make_interval(secs => $3))
        RETURNING id, attempts, letter, true AS wanted";
    let row = tx.query_one(sql, &[&sealed, &(Timestamp::now() + lifetime), &delay.as_secs_f64()]).await?;
    if let Some((account, kind)) = letter.about {
        history::note(tx, row.get("id"), account, kind).await?;
    }
    Ok(row)
}

pub async fn backlog(conn: &Conn) -> Result<i64> {
    Ok(conn.query_one("SELECT count(*) FROM mail_outbox", &[]).await?.get(0))
}

/// Drops up to `limit` letters that are too old to matter.
pub async fn prune(db: &Db, limit: u32) -> Result<u64> {
    db.execute(delete_expired!("mail_outbox", "id"), &[&i64::from(limit)]).await
}

#[derive(Default)]
pub struct Report {
    pub sent: u64,
    pub failed: u64,
}

/// Tries one batch of the letters that are due.
pub async fn deliver_due(mailer: &Mailer) -> Result<Report> {
    let claim = "UPDATE mail_outbox SET attempts = attempts + 1, due_at = now() + make_interval(secs => $2)
        WHERE id = ANY(ARRAY(SELECT id FROM mail_outbox WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
        RETURNING id, attempts, letter, expires_at > now() AS wanted";
    let claimed = mailer.db.query(claim, &[&(BATCH as i64), &LEASE.as_secs_f64()]).await?;
    let mut report = Report::default();
    for handover in join_all(claimed.iter().map(|row| attempt(mailer, row))).await {
        if handover? == Handover::Accepted { report.sent += 1 } else { report.failed += 1 }
    }
    Ok(report)
}

/// What the mail server did with a letter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handover {
    Accepted,
    /// The letter stays in the queue.
    Waiting,
    Refused,
}

pub(super) async fn attempt(mailer: &Mailer, row: &Row) -> Result<Handover> {
    let (id, attempts): (i64, i32) = (row.get("id"), row.get("attempts"));
    let outcome = async { mailer.deliver(&open(mailer.vault, row)?).await }.await;
    match &outcome {
        Err(failure) if !failure.lasting => {
            let wait = 2u64.saturating_pow(attempts as u32).min(RETRY_MAX_SECONDS);
            tracing::warn!(letter = id, attempts, %failure, "mail was not sent; it is tried again in {wait} s");
            let sql =
                "UPDATE mail_outbox SET due_at = least(now() + make_interval(secs => $2), expires_at) WHERE id = $1";
            mailer.db.execute(sql, &[&id, &(wait as f64)]).await?;
            return Ok(Handover::Waiting);
        }
        Err(failure) => tracing::error!(letter = id, attempts, %failure, "mail was given up"),
        Ok(()) => {}
    }
    let end = match outcome {
        Ok(()) => MailStatus::Sent,
        Err(_) if row.get("wanted") => MailStatus::Refused,
        Err(_) => MailStatus::Expired,
    };
    let sql = "WITH done AS (DELETE FROM mail_outbox WHERE id = $1) UPDATE mail_history SET outcome = $2 WHERE id = $1";
    mailer.db.execute(sql, &[&id, &end.as_str()]).await?;
    Ok(if outcome.is_ok() { Handover::Accepted } else { Handover::Refused })
}

fn open(vault: &Vault, row: &Row) -> Result<Letter, SmtpFailure> {
    if !row.get::<_, bool>("wanted") {
        return Err(SmtpFailure::lasting("it expired before a mail server accepted it"));
    }
    // Another node may have sealed it under a key that this one is about to be given.
    let json = vault.open(row.get("letter"), SEAL_CONTEXT).map_err(SmtpFailure::passing)?;
    serde_json::from_slice(&json).map_err(SmtpFailure::lasting)
}
