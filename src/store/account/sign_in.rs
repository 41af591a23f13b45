//! Sessions that were opened with a password, and their refresh tokens.

use protocol::crypto::random;

use super::{
    Account, Accounts, Status, columns,
    password::SignedIn,
    session::{self, Kind, OPEN, from_now, new_id, revoked},
    token::{self, ACCESS_SECONDS, REFRESH_SECONDS, RefreshToken, Tokens},
};
use crate::base::{db::Db, error::Result};

/// How long a used refresh token goes on working, so that a client can retry when the reply is lost.
const GRACE_SECONDS: u64 = 2 * 60 * 60;

/// A taken-down account gets a session that is good only for leaving.
pub async fn start(accounts: &Accounts, signed_in: &SignedIn) -> Result<(Account, Tokens)> {
    let tx = accounts.db.begin().await?;
    let (_, account) = signed_in.confirm(&tx).await?;
    let (kind, lifetime) = match (&signed_in.app_password, account.status) {
        (None, Status::Takendown) => (Kind::Takendown, ACCESS_SECONDS),
        (None, _) => (Kind::Password, REFRESH_SECONDS),
        (Some(used), status) => {
            status.refuse_takedown()?;
            (Kind::of_app_password(used.privileged), REFRESH_SECONDS)
        }
    };
    let id = new_id();
    let ends = from_now(lifetime);
    let refresh_id = random::token::<32>();
    let most = i64::from(accounts.config.accounts.session_max_count);
    let app_password_id = signed_in.app_password.as_ref().map(|used| used.id);
    tx.commit_after(OPEN, &[&id, &account.id, &kind.as_str(), &ends, &most, &app_password_id, &refresh_id]).await?;
    let tokens = token::issue(accounts, &account.did, id, kind.scope()?, &refresh_id);
    Ok((account, tokens))
}

/// Trades a refresh token for new tokens. Within the grace period, asking again names the same successor.
pub async fn refresh(accounts: &Accounts, offered: &RefreshToken) -> Result<(Account, Tokens)> {
    token::require_unexpired(offered.expires)?;
    let sql = concat!(include_str!("refresh.sql"), columns!(), " FROM owner a");
    let candidate = random::token::<32>();
    let grace_ends = from_now(GRACE_SECONDS);
    let ends = from_now(REFRESH_SECONDS);
    let row = accounts.db.query_opt(sql, &[&offered.did.as_str(), &offered.id, &candidate, &grace_ends, &ends]).await?;
    let row = row.ok_or_else(revoked)?;
    let account = Account::from_row(&row)?;
    account.status.refuse_takedown()?;
    let successor = row.get::<_, Option<&str>>("successor_id").ok_or_else(revoked)?;
    let tokens =
        token::issue(accounts, &account.did, row.get("session_id"), row.get::<_, Kind>("kind").scope()?, successor);
    Ok((account, tokens))
}

/// Ends the session of a refresh token, if it has not ended yet.
pub async fn sign_out(db: &Db, offered: &RefreshToken) -> Result<()> {
    let sql = "SELECT s.account_id, s.id FROM refresh_tokens t JOIN sessions s ON s.id = t.session_id WHERE t.id = $1";
    if let Some(session) = db.query_opt(sql, &[&offered.id]).await? {
        session::end(db, session.get("account_id"), session.get("id")).await?;
    }
    Ok(())
}
