//! Sessions of every kind, and the refresh tokens of those that were opened with a password.

use std::time::Duration;

use codec::{Did, Tid};
use jiff::Timestamp;
use serde_json::json;

use super::{
    Account, Status, audit, columns,
    password::SignedIn,
    token::{self, ACCESS_SECONDS, REFRESH_SECONDS, RefreshToken, Scope, Tokens},
    words,
};
use crate::{
    app::{App, Core},
    crypto::{random, sha256},
    db::{Conn, Lookup, Tx},
    error::{self, Error, Result},
    moderation::audit::Actor,
};

/// How long a used refresh token goes on working, so that a client can retry when the reply is lost.
const GRACE_SECONDS: u64 = 2 * 60 * 60;

pub const PRUNE_LIMIT: u32 = 500;

words! {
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
pub async fn require_live(conn: &Conn, id: i64) -> Result<()> {
    conn.query_opt("SELECT FROM sessions WHERE id = $1", &[&id]).await?.map(drop).ok_or_else(revoked)
}

static PROBE: Lookup<(i64,)> = Lookup::new(concat!(
    "SELECT k.n, r.rev, ",
    columns!(),
    " FROM unnest($1::int8[]) WITH ORDINALITY k(id, n),
      LATERAL (SELECT account_id FROM sessions WHERE id = k.id OFFSET 0) s,
      LATERAL (SELECT * FROM accounts WHERE id = s.account_id OFFSET 0) a,
      LATERAL (SELECT rev FROM repos WHERE id = a.id OFFSET 0) r"
));

/// The one question that an authenticated request asks: the session's account, and the revision of its repository.
pub async fn probe(core: &'static Core, id: i64) -> Result<(Account, Tid)> {
    let rows = core.reads.lookup(&PROBE, (id,)).await?;
    let row = rows.first().ok_or_else(revoked)?;
    Ok((Account::from_row(row, 2)?, Tid::from(row.try_get::<_, i64>(1)? as u64)))
}

/// Opens a session for the holder of a password. A taken-down account gets one that is good only for leaving.
pub async fn start(app: &App, signed_in: &SignedIn) -> Result<(Account, Tokens)> {
    let tx = app.db.begin().await?;
    let account = signed_in.confirm(&tx).await?;
    let (kind, lifetime) = match (&signed_in.app_password, account.status) {
        (None, Status::Takendown) => (Kind::Takendown, ACCESS_SECONDS),
        (None, _) => (Kind::Password, REFRESH_SECONDS),
        (Some(used), status) => {
            status.refuse_takedown()?;
            (if used.privileged { Kind::PrivilegedAppPassword } else { Kind::AppPassword }, REFRESH_SECONDS)
        }
    };
    let (expires_at, refresh_id) = (from_now(lifetime), random::token::<32>());
    let app_password_id = signed_in.app_password.as_ref().map(|used| used.id);
    let id = insert(app, &tx, account.id, kind, app_password_id, expires_at).await?;
    let sql = "INSERT INTO refresh_tokens (id, session_id, expires_at) VALUES ($1, $2, $3)";
    tx.commit_after(sql, &[&refresh_id, &id, &expires_at]).await?;
    let tokens = token::issue(app, &account.did, id, kind.scope()?, &refresh_id);
    Ok((account, tokens))
}

/// Opens a session whose credentials another module keeps, and returns its id. The account must be locked.
pub async fn open(app: &App, tx: &Tx, account_id: i64, kind: Kind, expires_at: Timestamp) -> Result<i64> {
    insert(app, tx, account_id, kind, None, expires_at).await
}

async fn insert(
    app: &App,
    tx: &Tx,
    account_id: i64,
    kind: Kind,
    app_password_id: Option<i64>,
    expires_at: Timestamp,
) -> Result<i64> {
    // Only its like make room, so that a bot that signs in all day cannot sign its owner out.
    let evict = "DELETE FROM sessions WHERE id IN (
        SELECT id FROM sessions WHERE account_id = $1 AND kind = $2 AND app_password_id IS NOT DISTINCT FROM $3
        ORDER BY refreshed_at DESC OFFSET $4)";
    let kept = i64::from(app.config.accounts.session_max_count) - 1;
    if kept >= 0 {
        tx.execute(evict, &[&account_id, &kind.as_str(), &app_password_id, &kept]).await?;
    }
    let id = new_id();
    let sql = "INSERT INTO sessions (id, account_id, kind, app_password_id, expires_at) VALUES ($1, $2, $3, $4, $5)";
    tx.execute(sql, &[&id, &account_id, &kind.as_str(), &app_password_id, &expires_at]).await?;
    Ok(id)
}

/// Random, so that a token from before a restore cannot name someone else's session.
pub(super) fn new_id() -> i64 {
    i64::from_le_bytes(random::bytes()) & i64::MAX
}

/// Access tokens from the reference PDS name no session, so those of one account and scope share one. Only these have
/// negative ids.
pub(super) fn shared_id(did: &Did, scope: Scope) -> i64 {
    let digest = sha256(&[did.as_str().as_bytes(), &[scope as u8]].concat());
    i64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes")) | i64::MIN
}

/// Whatever is revoked may have had a part in a shared session. Its other holders just refresh their tokens.
pub(super) async fn end_shared(conn: &Conn, account_id: i64) -> Result<()> {
    conn.execute("DELETE FROM sessions WHERE account_id = $1 AND id < 0", &[&account_id]).await.map(drop)
}

/// Trades a refresh token for new tokens. Within the grace period, asking again names the same successor.
pub async fn refresh(app: &App, offered: &RefreshToken) -> Result<(Account, Tokens)> {
    token::require_unexpired(offered.expires)?;
    let tx = app.db.begin().await?;
    let account = super::find(&tx, offered.did.as_str()).await?.ok_or_else(revoked)?;
    account.status.refuse_takedown()?;
    // The session's row is locked before its tokens, as when it is deleted.
    let sql = "UPDATE sessions SET refreshed_at = now(), expires_at = $2
        WHERE id = (SELECT session_id FROM refresh_tokens WHERE id = $1) AND kind <> 'takendown' RETURNING id, kind";
    let expires_at = from_now(REFRESH_SECONDS);
    let session = tx.query_opt(sql, &[&offered.id, &expires_at]).await?.ok_or_else(revoked)?;
    let (candidate, grace_end) = (random::token::<32>(), from_now(GRACE_SECONDS));
    let rotated = tx.query_opt(include_str!("rotate.sql"), &[&offered.id, &candidate, &grace_end, &expires_at]).await?;
    let successor: String = rotated.ok_or_else(revoked)?.get(0);
    tx.commit().await?;
    let tokens = token::issue(app, &account.did, session.get(0), session.get::<_, Kind>(1).scope()?, &successor);
    Ok((account, tokens))
}

/// Ends the session of a refresh token, if it has not ended yet.
pub async fn sign_out(app: &App, offered: &RefreshToken) -> Result<()> {
    let sql = "SELECT s.account_id, s.id FROM refresh_tokens t JOIN sessions s ON s.id = t.session_id WHERE t.id = $1";
    let tx = app.db.begin().await?;
    if let Some(session) = tx.query_opt(sql, &[&offered.id]).await? {
        end(&tx, session.get(0), session.get(1)).await?;
    }
    tx.commit().await
}

/// Notes that a session was used, and moves its end.
pub async fn extend(tx: &Tx, id: i64, expires_at: Timestamp) -> Result<()> {
    let sql = "UPDATE sessions SET refreshed_at = now(), expires_at = $2 WHERE id = $1";
    tx.execute(sql, &[&id, &expires_at]).await.map(drop)
}

/// Ends one session, and says whether the account had it.
pub async fn end(tx: &Tx, account_id: i64, id: i64) -> Result<bool> {
    crate::repo::lock(tx, account_id).await?;
    end_shared(tx, account_id).await?;
    Ok(tx.execute("DELETE FROM sessions WHERE account_id = $1 AND id = $2", &[&account_id, &id]).await? > 0)
}

/// The account must be locked, here and below.
pub async fn end_all(tx: &Tx, account_id: i64) -> Result<()> {
    tx.execute("DELETE FROM sessions WHERE account_id = $1", &[&account_id]).await.map(drop)
}

pub(super) async fn end_of_kinds(tx: &Tx, account_id: i64, kinds: &[Kind]) -> Result<()> {
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.as_str()).collect();
    tx.execute("DELETE FROM sessions WHERE account_id = $1 AND kind = ANY($2)", &[&account_id, &kinds]).await.map(drop)
}

/// At a takedown. Password sessions last as long as their access tokens, so that clients learn why they are refused.
pub(super) async fn wind_down(tx: &Tx, account_id: i64) -> Result<()> {
    end_of_kinds(tx, account_id, &[Kind::Oauth, Kind::Browser]).await?;
    let sql = "UPDATE sessions SET expires_at = least(expires_at, $2) WHERE account_id = $1";
    tx.execute(sql, &[&account_id, &from_now(ACCESS_SECONDS)]).await?;
    let sql = "DELETE FROM refresh_tokens WHERE session_id IN (SELECT id FROM sessions WHERE account_id = $1)";
    tx.execute(sql, &[&account_id]).await.map(drop)
}

pub struct Session {
    pub id: i64,
    pub kind: Kind,
    /// The name of the app password that opened it.
    pub app_password: Option<String>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

/// The live sessions of an account, the last refreshed first.
pub async fn list(conn: &Conn, account_id: i64) -> Result<Vec<Session>> {
    let sql = "SELECT s.id, s.kind, p.name, s.created_at, s.refreshed_at
        FROM sessions s LEFT JOIN app_passwords p ON p.id = s.app_password_id
        WHERE s.account_id = $1 AND s.id >= 0 AND s.expires_at > now() ORDER BY s.refreshed_at DESC";
    let rows = conn.query(sql, &[&account_id]).await?;
    let sessions = rows.iter().map(|row| Session {
        id: row.get(0),
        kind: row.get(1),
        app_password: row.get(2),
        created_at: row.get(3),
        refreshed_at: row.get(4),
    });
    Ok(sessions.collect())
}

/// Deletes up to `limit` expired sessions, the oldest first. Their tokens are dead already, so no account is locked.
pub async fn prune(app: &App, actor: &Actor, limit: u32) -> Result<u64> {
    let sql = "DELETE FROM sessions WHERE id = ANY(ARRAY(
        SELECT id FROM sessions WHERE expires_at <= now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))";
    let tx = app.db.begin_batch().await?;
    let deleted = tx.execute(sql, &[&i64::from(limit)]).await?;
    // An idle worker would fill the log.
    let actor = Some(actor).filter(|&actor| deleted > 0 || *actor != Actor::Worker);
    audit(&tx, actor, "atoll.sessions.prune", None, json!({ "limit": limit, "deleted": deleted })).await?;
    tx.commit().await?;
    Ok(deleted)
}

pub(super) fn from_now(seconds: u64) -> Timestamp {
    Timestamp::now() + Duration::from_secs(seconds)
}
