//! A browser's sign-ins, which the consent and account pages share. One cookie may hold several accounts.

use jiff::{SignedDuration, Timestamp};
use protocol::crypto::random;

use super::{Oauth, hash};
use crate::{
    base::{
        db::{AccountId, Conn, Db, SessionId},
        error::Result,
    },
    store::account::{self, Account, factors::passkey::Answered, password::SignedIn, session},
};

pub const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Other accounts that stay signed in when one more does.
const OTHERS_MAX: i64 = 9;

pub struct BrowserSession {
    pub id: SessionId,
    pub account: Account,
    pub signed_in_at: Timestamp,
    /// The sign-in passed an authenticator or a passkey.
    pub passed_device: bool,
}

/// How a visitor showed that an account is theirs.
#[derive(Clone, Copy)]
pub enum Evidence<'a> {
    /// The main password, and an emailed code or a recovery code if the account needs one.
    Password(&'a SignedIn),
    /// The main password and an authenticator's code.
    Authenticator(&'a SignedIn),
    Passkey(&'a Answered),
}

impl<'a> Evidence<'a> {
    pub fn account(self) -> &'a Account {
        match self {
            Self::Password(signed_in) | Self::Authenticator(signed_in) => &signed_in.account,
            Self::Passkey(answered) => &answered.account,
        }
    }
}

/// Returns a new cookie, so that one which was known before the sign-in is worth nothing after it.
pub async fn sign_in(oauth: &Oauth, evidence: Evidence<'_>, old_cookie: &str, browser: &str) -> Result<String> {
    let tx = oauth.db.begin().await?;
    let (lock, account) = match evidence {
        Evidence::Password(signed_in) | Evidence::Authenticator(signed_in) => signed_in.confirm(&tx).await?,
        Evidence::Passkey(answered) => answered.confirm(&tx).await?,
    };
    account.status.refuse_takedown()?;
    let cookie = random::token::<32>();
    let (old, new) = (hash(old_cookie), hash(&cookie));
    session::end_in_browser(lock, &old).await?;
    let sql = "UPDATE browser_sessions SET cookie_hash = $2 WHERE session_id IN (
                   SELECT session_id FROM browser_sessions WHERE cookie_hash = $1 ORDER BY chosen_at DESC LIMIT $3)";
    tx.execute(sql, &[&old, &new, &OTHERS_MAX]).await?;
    let id = session::open(oauth.accounts.config, lock, session::Kind::Browser, Timestamp::now() + LIFETIME).await?;
    let sql = "INSERT INTO browser_sessions (session_id, cookie_hash, browser, passed_device) VALUES ($1, $2, $3, $4)";
    let passed_device = !matches!(evidence, Evidence::Password(_));
    tx.commit_after(sql, &[&id, &new, &browser, &passed_device]).await?;
    Ok(cookie)
}

/// The live sessions of a cookie, the one chosen last first.
pub async fn sessions(db: &Db, cookie: &str) -> Result<Vec<BrowserSession>> {
    let sql = concat!(
        "SELECT s.id AS session_id, s.created_at, b.passed_device, ",
        account::columns!(),
        " FROM browser_sessions b JOIN sessions s ON s.id = b.session_id JOIN accounts a ON a.id = s.account_id
          WHERE b.cookie_hash = $1 AND s.expires_at > now() ORDER BY b.chosen_at DESC"
    );
    let rows = db.query(sql, &[&hash(cookie)]).await?;
    let session = |row| {
        Ok(BrowserSession {
            account: Account::from_row(row)?,
            id: row.get("session_id"),
            signed_in_at: row.get("created_at"),
            passed_device: row.get("passed_device"),
        })
    };
    rows.iter().map(session).collect()
}

pub async fn choose(db: &Db, session: &BrowserSession) -> Result<()> {
    db.execute("UPDATE browser_sessions SET chosen_at = now() WHERE session_id = $1", &[&session.id]).await.map(drop)
}

/// The browser of each of an account's sessions, by session.
pub async fn names(conn: &Conn, account_id: AccountId) -> Result<foldhash::HashMap<SessionId, String>> {
    let sql =
        "SELECT s.id, b.browser FROM sessions s JOIN browser_sessions b ON b.session_id = s.id WHERE s.account_id = $1";
    Ok(conn.query(sql, &[&account_id]).await?.iter().map(|row| (row.get("id"), row.get("browser"))).collect())
}
