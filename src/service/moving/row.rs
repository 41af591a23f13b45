//! The row of a move, and the changes of its stage.

use std::time::Duration;

use codec::Did;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Moves;
use crate::base::{
    db::{AccountId, Db, Row},
    error::{Error, Result},
};

/// The DID follows.
pub const SEAL_CONTEXT: &str = "move ";

/// A turn that has not renewed its lease for this long is taken to be dead.
pub(super) const LEASE: Duration = Duration::from_secs(20);

protocol::words! {
    #[derive(postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Stage {
        /// The old host has taken the password, and there is no account here yet.
        SignedIn = "signed_in",
        Copying = "copying",
        /// It goes on only if the owner tries again.
        Failed = "failed",
        /// It waits for the old host's mailed code.
        Ready = "ready",
        /// The old host has signed the operation, and what changed there since the copy is fetched.
        Checking = "checking",
        /// The operation is sent and the account activated. From here on the move cannot be stopped.
        Switching = "switching",
        /// The account is active here, and is being deactivated there.
        Leaving = "leaving",
        Done = "done",
        /// The copy is erased, the old host's session is ended, and then the row goes.
        Stopping = "stopping",
    }
}

impl Stage {
    const STOPPABLE: [Self; 5] = [Self::SignedIn, Self::Copying, Self::Failed, Self::Ready, Self::Checking];

    pub fn may_stop(self) -> bool {
        Self::STOPPABLE.contains(&self)
    }

    fn awaits_owner(self) -> bool {
        matches!(self, Self::SignedIn | Self::Failed | Self::Ready)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    pub access_jwt: String,
    pub refresh_jwt: String,
}

pub struct Move {
    pub id: i64,
    pub did: Did,
    pub old_host: Url,
    pub stage: Stage,
    /// What is in the way, in words for the owner.
    pub problem: Option<String>,
    /// Rotation keys of the DID that the old host does not call its own.
    pub other_keys: Vec<String>,
    pub expires_at: Timestamp,
    pub(super) account_id: Option<AccountId>,
    /// The old host's commit when its records were last copied.
    pub(super) copied_commit: Option<String>,
    /// Empty at the start of a pass over the account.
    pub(super) blob_cursor: String,
    /// How many blobs the owner has agreed to leave behind.
    pub(super) blobs_waived: i64,
    pub(super) operation: Option<String>,
    /// Turns in a row that made no progress.
    pub(super) failures: i32,
    /// Rises with each claim and each change of stage, so that whoever read the row earlier can no longer change it.
    turn: i64,
    tokens: Option<Vec<u8>>,
}

macro_rules! columns {
    () => {
        "id, did, old_host, stage, problem, other_keys, expires_at, account_id, copied_commit, blob_cursor, blobs_waived,
         operation, failures, turn, tokens"
    };
}

impl Move {
    fn from_row(row: Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id"),
            did: row.get::<_, &str>("did").parse().map_err(Error::internal)?,
            old_host: row.get::<_, &str>("old_host").parse().map_err(Error::internal)?,
            stage: row.try_get("stage")?,
            problem: row.get("problem"),
            other_keys: row.get("other_keys"),
            expires_at: row.get("expires_at"),
            account_id: row.get("account_id"),
            copied_commit: row.get("copied_commit"),
            blob_cursor: row.get("blob_cursor"),
            blobs_waived: row.get("blobs_waived"),
            operation: row.get("operation"),
            failures: row.get("failures"),
            turn: row.get("turn"),
            tokens: row.get("tokens"),
        })
    }

    /// The move that made this account, unless it was stopped.
    pub async fn of(db: &Db, account_id: AccountId) -> Result<Option<Self>> {
        let sql = concat!("SELECT ", columns!(), " FROM moves WHERE account_id = $1 AND stage <> 'stopping'");
        db.query_opt(sql, &[&account_id]).await?.map(Self::from_row).transpose()
    }

    pub(super) async fn signed_in(db: &Db, id: i64) -> Result<Option<Self>> {
        let sql = concat!("SELECT ", columns!(), " FROM moves WHERE id = $1 AND stage = 'signed_in'");
        db.query_opt(sql, &[&id]).await?.map(Self::from_row).transpose()
    }

    pub(super) async fn insert(moves: &Moves, did: &Did, old_host: &Url, tokens: &Tokens) -> Result<Self> {
        let sql = concat!(
            "INSERT INTO moves (did, old_host, tokens, stage, expires_at)
             VALUES ($1, $2, $3, 'signed_in', now() + interval '20 minutes') RETURNING ",
            columns!()
        );
        let sealed = seal(moves, did, tokens)?;
        Self::from_row(moves.db.query_one(sql, &[&did.as_str(), &old_host.as_str(), &sealed]).await?)
    }

    /// Gives the move its account, and starts the copy. It outranks an expiry that came in between.
    pub(super) async fn attach(&self, moves: &Moves, account_id: AccountId) -> Result<()> {
        let sql = "UPDATE moves SET account_id = $2, stage = 'copying', turn = turn + 1, due_at = now(),
                       expires_at = now() + interval '7 days' WHERE id = $1";
        moves.db.execute(sql, &[&self.id, &account_id]).await?;
        moves.due.notify_one();
        Ok(())
    }

    /// Takes the move that has been due for longest, under a lease.
    pub(super) async fn claim(db: &Db) -> Result<Option<Self>> {
        let sql = concat!(
            "UPDATE moves SET turn = turn + 1, due_at = now() + make_interval(secs => $1)
             WHERE id = (SELECT id FROM moves WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
             RETURNING ",
            columns!()
        );
        db.query_opt(sql, &[&LEASE.as_secs_f64()]).await?.map(Self::from_row).transpose()
    }

    /// Says whether the turn is still this one's.
    pub(super) async fn renew(&self, db: &Db) -> Result<bool> {
        let sql = "UPDATE moves SET due_at = now() + make_interval(secs => $3) WHERE id = $1 AND turn = $2";
        Ok(db.execute(sql, &[&self.id, &self.turn, &LEASE.as_secs_f64()]).await? == 1)
    }

    pub(super) async fn advance(&self, moves: &Moves, to: Stage, problem: Option<&str>) -> Result<()> {
        let sql = "UPDATE moves SET stage = $3, problem = $4, due_at = CASE WHEN NOT $5 THEN now() END,
                       turn = turn + 1, failures = 0, blob_cursor = '' WHERE id = $1 AND turn = $2";
        moves.db.execute(sql, &[&self.id, &self.turn, &to.as_str(), &problem, &to.awaits_owner()]).await?;
        moves.due.notify_one();
        Ok(())
    }

    /// Ends a turn that has more to do, or that has failed. A finished move keeps what it has to tell its owner.
    pub(super) async fn postpone(&self, db: &Db, wait: Duration, problem: Option<&str>) -> Result<()> {
        let sql = "UPDATE moves SET due_at = now() + make_interval(secs => $3), turn = turn + 1,
                       problem = CASE WHEN stage = 'done' THEN problem ELSE $4::text END,
                       failures = failures + ($4::text IS NOT NULL)::int WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn, &wait.as_secs_f64(), &problem]).await.map(drop)
    }

    pub(super) async fn note_commit(&self, db: &Db, commit: &str) -> Result<()> {
        let sql = "UPDATE moves SET copied_commit = $3 WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn, &commit]).await.map(drop)
    }

    pub(super) async fn note_cursor(&self, db: &Db, cursor: &str) -> Result<()> {
        let sql = "UPDATE moves SET blob_cursor = $3, failures = 0, problem = NULL WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn, &cursor]).await.map(drop)
    }

    pub(super) async fn note_other_keys(&self, db: &Db, keys: &[String]) -> Result<()> {
        let sql = "UPDATE moves SET other_keys = $3 WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn, &keys]).await.map(drop)
    }

    pub(super) async fn note_operation(&self, db: &Db, operation: &str, blobs_waived: i64) -> Result<()> {
        let sql = "UPDATE moves SET operation = $3, blobs_waived = $4 WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn, &operation, &blobs_waived]).await.map(drop)
    }

    /// Says whether it was still early enough.
    pub(super) async fn stop(&self, moves: &Moves) -> Result<bool> {
        let sql = "UPDATE moves SET stage = 'stopping', turn = turn + 1, failures = 0, due_at = now()
                   WHERE id = $1 AND stage = ANY ($2)";
        let stopped = moves.db.execute(sql, &[&self.id, &&Stage::STOPPABLE.map(Stage::as_str)[..]]).await? == 1;
        moves.due.notify_one();
        Ok(stopped)
    }

    pub(super) fn tokens(&self, moves: &Moves) -> Result<Tokens> {
        let sealed = self.tokens.as_deref().unwrap_or_default();
        let json = moves.vault.open(sealed, &format!("{SEAL_CONTEXT}{}", self.did)).map_err(Error::internal)?;
        serde_json::from_slice(&json).map_err(Error::internal)
    }

    pub(super) async fn keep_tokens(&self, moves: &Moves, tokens: &Tokens) -> Result<()> {
        let sql = "UPDATE moves SET tokens = $2 WHERE id = $1 AND tokens IS NOT NULL";
        moves.db.execute(sql, &[&self.id, &seal(moves, &self.did, tokens)?]).await.map(drop)
    }

    /// Once the old host's session is over, nothing is left to do.
    pub(super) async fn close(&self, db: &Db) -> Result<()> {
        let sql = "UPDATE moves SET tokens = NULL, due_at = NULL, turn = turn + 1 WHERE id = $1 AND turn = $2";
        db.execute(sql, &[&self.id, &self.turn]).await.map(drop)
    }
}

fn seal(moves: &Moves, did: &Did, tokens: &Tokens) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(tokens).map_err(Error::internal)?;
    Ok(moves.vault.seal(&json, &format!("{SEAL_CONTEXT}{did}")))
}

/// Stops the moves that have expired or lost their account, deletes those that are over, and counts those that are due.
pub(super) async fn sweep(db: &Db) -> Result<i64> {
    let sql = "
        WITH stopped AS (
            UPDATE moves SET stage = 'stopping', turn = turn + 1, failures = 0, due_at = now()
            WHERE (expires_at <= now() AND stage = ANY ($1))
                OR (account_id IS NULL AND stage NOT IN ('signed_in', 'stopping', 'done'))
            RETURNING id
        ), deleted AS (
            DELETE FROM moves WHERE tokens IS NULL AND (stage = 'stopping' OR account_id IS NULL OR expires_at <= now())
        )
        SELECT (SELECT count(*) FROM stopped) + (SELECT count(*) FROM moves WHERE due_at <= now()) AS due";
    Ok(db.query_one(sql, &[&&Stage::STOPPABLE.map(Stage::as_str)[..]]).await?.get("due"))
}
