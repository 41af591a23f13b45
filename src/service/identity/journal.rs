//! PLC operations on their way to the directory, at most one for each account.
//!
//! An operation is stored with its local effect, then sent. The effect is applied only when the directory is known to
//! have the operation, by whoever learns it first: the request, a later one, or a worker on any node.

use std::time::Duration;

use codec::{Did, Handle};
use protocol::plc::Operation;

use super::{Identities, effect::Effect};
use crate::{
    base::{
        db::{AccountId, Conn, Db, Tx},
        error::{Error, Result},
    },
    resolve::plc::{
        self, Reply,
        failure::{Failure, Outage},
    },
    store::{
        account::{self, Account, Lock},
        firehose,
    },
};

pub enum Publication {
    /// The directory has the operation, or there was none.
    Published,
    /// The operation is gone for this reason, and with it a sign-up's account.
    Dropped(String),
    /// The operation stays in the journal.
    Unknown(Outage),
}

pub(super) async fn store(tx: &Tx, account_id: AccountId, operation: &Operation, effect: &Effect) -> Result<()> {
    let sql =
        "INSERT INTO plc_operations (account_id, operation, effect, handle, signing_key) VALUES ($1, $2, $3, $4, $5)";
    let text = serde_json::to_string(operation).map_err(Error::internal)?;
    let (name, handle, sealed_key) = effect.to_columns();
    let stored = tx.execute(sql, &[&account_id, &text, &name, &handle.map(Handle::as_str), &sealed_key]).await;
    stored.map(drop).map_err(|error| match (error.constraint(), handle) {
        (Some("plc_operations_pkey"), _) => Error::unavailable("Another change to this identity is under way"),
        (Some("plc_operations_handle_key"), Some(handle)) => account::handle_taken(handle),
        _ => error,
    })
}

/// Refuses a handle that an unsettled change is waiting to take.
pub async fn ensure_unclaimed(conn: &Conn, handle: &Handle) -> Result<()> {
    match conn.query_opt("SELECT FROM plc_operations WHERE handle = $1", &[&handle.as_str()]).await? {
        Some(_) => Err(account::handle_taken(handle)),
        None => Ok(()),
    }
}

/// The handle that the account takes once the directory has its operation.
pub async fn pending_handle(conn: &Conn, account_id: AccountId) -> Result<Option<String>> {
    let row = conn.query_opt("SELECT handle FROM plc_operations WHERE account_id = $1", &[&account_id]).await?;
    Ok(row.and_then(|row| row.get("handle")))
}

/// Whether a change of the account's signing key waits for the directory.
pub(super) async fn holds_signing_key(db: &Db, account_id: AccountId) -> Result<bool> {
    let sql = "SELECT FROM plc_operations WHERE account_id = $1 AND signing_key IS NOT NULL";
    Ok(db.query_opt(sql, &[&account_id]).await?.is_some())
}

/// Whether an operation of the account waits for the directory.
pub async fn is_pending(conn: &Conn, account_id: AccountId) -> Result<bool> {
    Ok(conn.query_opt("SELECT FROM plc_operations WHERE account_id = $1", &[&account_id]).await?.is_some())
}

/// Sends the account's stored operation, if it has one, and fails unless the directory then has it.
///
/// It is safe to repeat, also on two nodes at once.
pub async fn settle(identities: &'static Identities, account_id: AccountId) -> Result<()> {
    Ok(send(identities, account_id).await?)
}

/// As [`settle`], for a caller that acts on the kind of failure.
pub(super) async fn send(identities: &'static Identities, account_id: AccountId) -> Result<(), Failure> {
    match attempt(identities, account_id, None).await? {
        Publication::Published => Ok(()),
        Publication::Dropped(why) => Err(Failure::Refused(why)),
        Publication::Unknown(outage) => Err(Failure::Unconfirmed(outage)),
    }
}

/// As [`settle`]. A sign-up older than `signup_age_max` is not sent again, and is dropped unless the directory has it.
pub async fn attempt(
    identities: &'static Identities,
    account_id: AccountId,
    signup_age_max: Option<Duration>,
) -> Result<Publication> {
    let signup_age_max = signup_age_max.map(|age| age.as_secs_f64());
    let Some(row) =
        identities.db.query_opt(include_str!("journal_attempt.sql"), &[&account_id, &signup_age_max]).await?
    else {
        return Ok(Publication::Published);
    };
    let pending = JournalEntry {
        account_id,
        did: row.get::<_, &str>("did").parse().map_err(Error::internal)?,
        text: row.get("operation"),
        expired: row.get("expired"),
        effect: Effect::from_columns(row.get("effect"), row.get("handle"), row.get("signing_key"))?,
    };
    let operation: Operation = serde_json::from_str(pending.text).map_err(Error::internal)?;
    let reply = match pending.expired {
        true => Reply::Refused("it was not taken in time".into()),
        false => plc::submit(identities.resolver, &pending.did, &operation).await,
    };
    let reply = match reply {
        Reply::Accepted => return pending.complete(identities).await,
        Reply::Unclear(outage) if outage.retry_after.is_some() => return pending.postpone(identities.db, outage).await,
        reply => reply,
    };
    // The directory also refuses an operation that it already has, so even a refusal is checked against the log.
    match (plc::has(identities.resolver, &pending.did, operation.cid).await, reply) {
        (Ok(false), Reply::Refused(why)) => pending.abandon(identities.db, &why).await,
        (Ok(false), Reply::Unclear(outage)) | (Err(outage), _) => pending.postpone(identities.db, outage).await,
        (Ok(_), _) => pending.complete(identities).await,
    }
}

struct JournalEntry<'a> {
    account_id: AccountId,
    did: Did,
    text: &'a str,
    expired: bool,
    effect: Effect,
}

impl JournalEntry<'_> {
    async fn complete(self, identities: &'static Identities) -> Result<Publication> {
        identities.resolver.forget(&self.did);
        let tx = identities.db.begin().await?;
        if let Some((lock, account)) = self.remove(&tx).await? {
            let events = self.effect.apply(identities, lock, &account).await?;
            firehose::commit(identities.firehose, tx, &events).await?;
        }
        Ok(Publication::Published)
    }

    async fn abandon(self, db: &Db, why: &str) -> Result<Publication> {
        let tx = db.begin().await?;
        if let Some((lock, _)) = self.remove(&tx).await? {
            if matches!(self.effect, Effect::SignUp(_)) {
                account::creation::abandon(lock).await?;
            }
            tx.commit().await?;
            tracing::warn!(did = %self.did, why, "dropped a PLC operation");
        }
        Ok(Publication::Dropped(why.to_owned()))
    }

    /// Keeps the worker off the operation for as long as the directory asks, up to an hour.
    async fn postpone(self, db: &Db, outage: Outage) -> Result<Publication> {
        if let Some(wait) = outage.retry_after {
            let sql = "UPDATE plc_operations SET due_at = greatest(due_at, now() + make_interval(secs => $2))
                       WHERE account_id = $1";
            db.execute(sql, &[&self.account_id, &wait.min(Duration::from_hours(1)).as_secs_f64()]).await?;
        }
        Ok(Publication::Unknown(outage))
    }

    /// Locks the account and takes the operation out of the journal. `None` if somebody else has done so.
    async fn remove<'tx>(&self, tx: &'tx Tx) -> Result<Option<(Lock<'tx>, Account)>> {
        let locked = account::lock(tx, self.account_id).await?;
        let sql = "DELETE FROM plc_operations WHERE account_id = $1 AND operation = $2";
        Ok((tx.execute(sql, &[&self.account_id, &self.text]).await? == 1).then_some(locked))
    }
}

/// Which accounts' operations a worker takes up.
#[derive(Clone, Copy)]
pub enum Backlog {
    /// Those whose pause since the last attempt is over.
    Due,
    /// Sign-ups that have not been tried for this long.
    SignUpsIdle(Duration),
    /// Sign-ups of at least this age.
    SignUpsOlder(Duration),
}

impl Backlog {
    /// Those that have waited longest come first, so that none blocks the rest.
    pub async fn accounts(self, db: &Db, limit: i64) -> Result<Vec<AccountId>> {
        let (condition, period, order) = match self {
            Self::Due => ("due_at", Duration::ZERO, "due_at"),
            Self::SignUpsIdle(period) => ("effect = 'signup' AND attempted_at", period, "attempted_at"),
            Self::SignUpsOlder(period) => ("effect = 'signup' AND created_at", period, "attempted_at"),
        };
        let sql = format!(
            "SELECT account_id FROM plc_operations WHERE {condition} <= now() - make_interval(secs => $1)
             ORDER BY {order} LIMIT $2"
        );
        let rows = db.query(&sql, &[&period.as_secs_f64(), &limit]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }
}
