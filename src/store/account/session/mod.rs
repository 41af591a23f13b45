//! Sessions of every kind. A session's tokens work for as long as its row exists.

use std::time::Duration;

use codec::Tid;
use jiff::Timestamp;
use protocol::crypto::random;
use serde_json::json;

use super::{
    Account, Lock, Locks, columns,
    token::{self, ACCESS_SECONDS, Scope},
};
use crate::base::{
    audit::{self, Actor},
    config::Config,
    db::{AccountId, Conn, Db, Lookup, Reads, SessionId, delete_expired},
    error::{self, Error, Result},
};

pub const PRUNE_LIMIT: u32 = 500;

protocol::words! {
    #[derive(postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Kind {
        Password = "password",
        AppPassword = "app_password",
        PrivilegedAppPassword = "privileged_app_password",
        Takendown = "takendown",
        Oauth = "oauth",
        /// The cookie of the account pages.
        Browser = "browser",
    }
}

impl Kind {
    pub(super) fn of_app_password(privileged: bool) -> Self {
        if privileged { Self::PrivilegedAppPassword } else { Self::AppPassword }
    }

    pub(super) fn scope(self) -> Result<Scope> {
        match self {
            Self::Password => Ok(Scope::Full),
            Self::AppPassword => Ok(Scope::AppPassword),
            Self::PrivilegedAppPassword => Ok(Scope::PrivilegedAppPassword),
            Self::Takendown => Ok(Scope::Takendown),
            Self::Oauth | Self::Browser => Err(token::bad_scope()),
        }
    }
}

/// On this error a client tries to refresh, fails, and asks its user to sign in.
pub fn revoked() -> Error {
    error::Kind::ExpiredToken.because("Token has been revoked")
}

/// For work that outlasts the check at the start of its request.
pub async fn require_live(conn: &Conn, id: SessionId) -> Result<()> {
    conn.query_opt("SELECT FROM sessions WHERE id = $1", &[&id]).await?.map(drop).ok_or_else(revoked)
}

static PROBE: Lookup<(SessionId,)> = Lookup::new(concat!(
    "SELECT k.n, r.rev, ",
    columns!(),
    " FROM unnest($1::int8[]) WITH ORDINALITY k(id, n),
      LATERAL (SELECT account_id FROM sessions WHERE id = k.id OFFSET 0) s,
      LATERAL (SELECT * FROM accounts WHERE id = s.account_id OFFSET 0) a,
      repo_row(a.id) r"
));

/// The one question that an authenticated request asks: the session's account, and the revision of its repository.
pub async fn probe(reads: &'static Reads, id: SessionId) -> Result<(Account, Tid)> {
    let rows = reads.lookup(&PROBE, (id,)).await?;
    let row = rows.first().ok_or_else(revoked)?;
    Ok((Account::from_columns(row, 2)?, crate::base::db::columns::rev_at(row, 1)?))
}

pub const OPEN: &str = include_str!("open.sql");

/// Opens a session whose credentials another module keeps, and returns its id.
pub async fn open(config: &Config, lock: Lock<'_>, kind: Kind, expires_at: Timestamp) -> Result<SessionId> {
    let (id, most) = (new_id(), i64::from(config.accounts.session_max_count));
    lock.tx()
        .execute(OPEN, &[&id, &lock.id(), &kind.as_str(), &expires_at, &most, &None::<i64>, &None::<&str>])
        .await?;
    Ok(id)
}

/// Random, so that a token from before a restore cannot name someone else's session.
pub(super) fn new_id() -> SessionId {
    SessionId(i64::from_le_bytes(random::bytes()) & i64::MAX)
}

/// Whatever is revoked may have had a part in a shared session. Its other holders just refresh their tokens.
pub(super) async fn end_shared(lock: Lock<'_>) -> Result<()> {
    lock.tx().execute("DELETE FROM sessions WHERE account_id = $1 AND id < 0", &[&lock.id()]).await.map(drop)
}

/// Ends one session, and says whether the account had it.
pub async fn end(db: &Db, account_id: AccountId, id: SessionId) -> Result<bool> {
    let tx = db.begin().await?;
    end_shared(Lock::take(&tx, account_id).await?).await?;
    let sql = "DELETE FROM sessions WHERE account_id = $1 AND id = $2 RETURNING id";
    Ok(!tx.commit_after(sql, &[&account_id, &id]).await?.is_empty())
}

/// Ends every session of the account, of whatever kind, but `kept`.
pub async fn end_others(db: &Db, account_id: AccountId, kept: SessionId) -> Result<()> {
    let tx = db.begin().await?;
    Lock::take(&tx, account_id).await?;
    require_live(&tx, kept).await?;
    tx.commit_after("DELETE FROM sessions WHERE account_id = $1 AND id <> $2", &[&account_id, &kept]).await.map(drop)
}

/// For a browser's session, which has no refresh to show that it is in use. It writes at most once an hour.
pub async fn note_use(db: &Db, id: SessionId) -> Result<()> {
    let sql = "UPDATE sessions SET refreshed_at = now() WHERE id = $1 AND refreshed_at < now() - interval '1 hour'";
    db.execute(sql, &[&id]).await.map(drop)
}

pub(super) async fn end_all(lock: Lock<'_>) -> Result<()> {
    lock.tx().execute("DELETE FROM sessions WHERE account_id = $1", &[&lock.id()]).await.map(drop)
}

pub async fn end_of_kinds(lock: Lock<'_>, kinds: &[Kind]) -> Result<()> {
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.as_str()).collect();
    lock.tx()
        .execute("DELETE FROM sessions WHERE account_id = $1 AND kind = ANY($2)", &[&lock.id(), &kinds])
        .await
        .map(drop)
}

/// Ends the account's session in the browser that has this cookie.
pub async fn end_in_browser(lock: Lock<'_>, cookie_hash: &[u8]) -> Result<()> {
    let sql = "DELETE FROM sessions WHERE account_id = $1
               AND id IN (SELECT session_id FROM browser_sessions WHERE cookie_hash = $2)";
    lock.tx().execute(sql, &[&lock.id(), &cookie_hash]).await.map(drop)
}

/// At a takedown. Password sessions last as long as their access tokens, so that clients learn why they are refused.
pub async fn wind_down(locks: &Locks<'_>) -> Result<()> {
    let (tx, ids) = (locks.tx(), locks.ids());
    tx.execute("DELETE FROM sessions WHERE account_id = ANY ($1) AND kind IN ('oauth', 'browser')", &[&ids]).await?;
    let sql = "WITH shortened AS (
            UPDATE sessions SET expires_at = least(expires_at, $2) WHERE account_id = ANY ($1) RETURNING id)
        DELETE FROM refresh_tokens WHERE session_id = ANY (ARRAY(SELECT id FROM shortened))";
    tx.execute(sql, &[&ids, &from_now(ACCESS_SECONDS)]).await.map(drop)
}

pub struct Session {
    pub id: SessionId,
    pub kind: Kind,
    /// The name of the app password that opened it.
    pub app_password: Option<String>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

/// The live sessions of an account, the last refreshed first.
pub async fn list(conn: &Conn, account_id: AccountId) -> Result<Vec<Session>> {
    let sql = "SELECT s.id, s.kind, p.name, s.created_at, s.refreshed_at
        FROM sessions s LEFT JOIN app_passwords p ON p.id = s.app_password_id
        WHERE s.account_id = $1 AND s.id >= 0 AND s.expires_at > now() ORDER BY s.refreshed_at DESC";
    let rows = conn.query(sql, &[&account_id]).await?;
    let sessions = rows.iter().map(|row| Session {
        id: row.get("id"),
        kind: row.get("kind"),
        app_password: row.get("name"),
        created_at: row.get("created_at"),
        refreshed_at: row.get("refreshed_at"),
    });
    Ok(sessions.collect())
}

/// Deletes up to `limit` expired sessions, the oldest first. Their tokens are dead already, so no account is locked.
pub async fn prune(db: &Db, actor: &Actor, limit: u32) -> Result<u64> {
    let tx = db.begin_batch().await?;
    let deleted = tx.execute(delete_expired!("sessions", "id"), &[&i64::from(limit)]).await?;
    if actor.records_each_batch() {
        audit::record(&tx, actor, "atoll.sessions.prune", None, json!({ "limit": limit, "deleted": deleted })).await?;
    }
    tx.commit().await?;
    Ok(deleted)
}

/// For the kinds that are deleted whether or not the operator prunes the rest.
pub const PRUNE_OAUTH: &str = delete_expired!("sessions", "id", "kind IN ('oauth', 'browser')");

pub(super) fn from_now(seconds: u64) -> Timestamp {
    Timestamp::now() + Duration::from_secs(seconds)
}
