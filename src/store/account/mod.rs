//! Accounts and their credentials. Endpoints, pages and commands all call these functions.
//!
//! With an `actor`, a function is an operator's action and writes an audit entry. One that the owner may call too
//! takes a [`Requester`].

mod access;
pub mod admission;
pub mod adopt;
pub mod alert;
pub mod app_password;
pub mod arrival;
pub mod code;
pub mod creation;
pub mod email;
pub mod factors;
pub mod invite;
pub mod invite_tree;
mod lock;
pub mod once;
pub mod password;
pub mod password_hash;
pub mod preferences;
pub mod quota;
pub mod refusal;
mod requester;
pub mod reserved_key;
pub mod session;
pub mod sign_in;
pub mod signup_network;
pub mod staff;
pub mod status;
mod take_back;
pub mod token;
pub mod view;

use std::fmt::Display;

pub use access::{Access, is_protected};
use codec::{Did, Handle};
pub use lock::{Lock, Locks, keep_names, lock};
use protocol::crypto::{SigningKey, jwt};
pub use requester::Requester;
pub use status::Status;
pub use take_back::{Revoked, lock_out, take_back};
use tokio_postgres::row::RowIndex;

use super::mail::Mailer;
use crate::base::{
    config::Config,
    db::{AccountId, Conn, Db, Row, Tx},
    error::{Error, Kind, Result},
    runtime::Pool,
    vault::Vault,
};

/// What [`Account::from_row`] reads, from `accounts a`.
macro_rules! columns {
    () => {
        "a.id, a.did, a.handle, a.email, a.email_confirmed_at IS NOT NULL AS email_confirmed, a.status, a.signing_key,
         a.emailed_codes"
    };
}
pub(crate) use columns;

pub const FUNCTIONS: &[&str] =
    &[include_str!("functions/renew_session.sql"), include_str!("functions/store_preferences.sql")];

/// What the functions on accounts and their credentials use.
pub struct Accounts {
    pub config: &'static Config,
    pub db: &'static Db,
    pub vault: &'static Vault,
    mailer: &'static Mailer,
    /// Signs and verifies the tokens that this server issues to itself.
    pub tokens: jwt::Secret,
    /// Where passwords are hashed.
    pub passwords: Pool,
    pub refusals: refusal::Unwritten,
    signup_policy: parking_lot::Mutex<admission::mode::Policy>,
}

impl Accounts {
    pub fn new(config: &'static Config, db: &'static Db, vault: &'static Vault, mailer: &'static Mailer) -> Self {
        let mut previous_keys: Vec<_> = config.keys.previous_session.iter().map(|key| &key.0[..]).collect();
        previous_keys.extend(config.keys.reference_jwt.as_deref().map(str::as_bytes));
        let tokens = jwt::Secret::new(&&config.keys.session.0[..], &previous_keys);
        let signup_policy = admission::mode::Policy::new(config, None).into();
        let passwords = password::pool(config.server.thread_count());
        Self { config, db, vault, mailer, tokens, passwords, signup_policy, refusals: refusal::Unwritten::default() }
    }
}

#[derive(Clone)]
pub struct Account {
    pub id: AccountId,
    pub did: Did,
    pub handle: Handle,
    pub email: String,
    pub email_confirmed: bool,
    pub status: Status,
    pub sealed_key: Vec<u8>,
    /// Whether a mailed code is a second factor.
    pub emailed_codes: bool,
}

impl Account {
    /// Reads `columns!()`.
    pub fn from_row(row: &Row) -> Result<Self> {
        Self::read(row, ["id", "did", "handle", "email", "email_confirmed", "status", "signing_key", "emailed_codes"])
    }

    /// The same for a hot look-up, which counts its columns. These start at `first`.
    pub fn from_columns(row: &Row, first: usize) -> Result<Self> {
        Self::read(row, std::array::from_fn(|offset| first + offset))
    }

    fn read(row: &Row, columns: [impl RowIndex + Display; 8]) -> Result<Self> {
        let [id, did, handle, email, email_confirmed, status, signing_key, emailed_codes] = columns;
        Ok(Self {
            id: row.try_get(id)?,
            did: row.try_get::<_, &str>(did)?.parse().map_err(Error::internal)?,
            handle: row.try_get::<_, &str>(handle)?.parse().map_err(Error::internal)?,
            email: row.try_get(email)?,
            email_confirmed: row.try_get(email_confirmed)?,
            status: row.try_get(status)?,
            sealed_key: row.try_get(signing_key)?,
            emailed_codes: row.try_get(emailed_codes)?,
        })
    }

    pub fn signing_key(&self, vault: &Vault) -> Result<SigningKey> {
        vault.open_key(&self.sealed_key, &self.did).map_err(Error::internal)
    }
}

/// An identifier as it is stored. Letter case matters only in a DID.
pub fn normalize(identifier: &str) -> String {
    let identifier = identifier.trim();
    if identifier.starts_with("did:") { identifier.to_owned() } else { identifier.to_lowercase() }
}

/// The account with this DID, handle or email address.
pub async fn find(conn: &Conn, identifier: &str) -> Result<Option<Account>> {
    let sql = concat!("SELECT ", columns!(), " FROM accounts a WHERE $1 IN (did, handle, email) AND NOT pending");
    conn.query_opt(sql, &[&normalize(identifier)]).await?.map(|row| Account::from_row(&row)).transpose()
}

/// As [`find`], for an account that an operator names and that must exist. A handle may start with `@`.
pub async fn get(conn: &Conn, identifier: &str) -> Result<Account> {
    find(conn, identifier.trim().trim_start_matches('@')).await?.ok_or_else(not_found)
}

/// The DID that an operator means. One that is given as such need not be of an account here.
pub async fn did_of(conn: &Conn, identifier: &str) -> Result<Did> {
    if let Ok(did) = identifier.trim().parse() {
        return Ok(did);
    }
    match get(conn, identifier).await {
        Err(error) if error.kind() == Kind::AccountNotFound => Err(error
            .kind()
            .because(format!("Account not found: {identifier:?} is no DID, nor a handle or address here"))),
        found => found.map(|account| account.did),
    }
}

/// Finds a pending account too.
pub async fn by_id(conn: &Conn, id: AccountId) -> Result<Option<Account>> {
    let sql = concat!("SELECT ", columns!(), " FROM accounts a WHERE id = $1");
    conn.query_opt(sql, &[&id]).await?.map(|row| Account::from_row(&row)).transpose()
}

/// The account whose DID sorts next after `did`.
pub async fn next_after(db: &Db, did: &str) -> Result<Option<Account>> {
    let sql = concat!("SELECT ", columns!(), " FROM accounts a WHERE did > $1 AND NOT pending ORDER BY did LIMIT 1");
    db.query_opt(sql, &[&did]).await?.map(|row| Account::from_row(&row)).transpose()
}

/// The DIDs of the active accounts that were made last, the newest first.
pub async fn newest_active(db: &Db, count: i64) -> Result<Vec<String>> {
    let sql = "SELECT did FROM accounts WHERE status = 'active' ORDER BY id DESC LIMIT $1";
    Ok(db.query(sql, &[&count]).await?.iter().map(|row| row.get("did")).collect())
}

pub async fn set_handle(lock: Lock<'_>, handle: &Handle) -> Result<()> {
    lock.claim_names().await?;
    let updated =
        lock.tx().execute("UPDATE accounts SET handle = $2 WHERE id = $1", &[&lock.id(), &handle.as_str()]).await;
    updated.map(drop).map_err(|error| match error.constraint() {
        Some("accounts_handle_key") => handle_taken(handle),
        _ => error,
    })
}

pub async fn set_signing_key(vault: &Vault, lock: Lock<'_>, did: &Did, key: &SigningKey) -> Result<()> {
    let sealed = vault.seal_key(key, did);
    lock.tx().execute("UPDATE accounts SET signing_key = $2 WHERE id = $1", &[&lock.id(), &sealed]).await.map(drop)
}

/// Deletes the account's row, and with it those that refer to it.
pub async fn delete(tx: &Tx, id: AccountId) -> Result<()> {
    tx.execute("DELETE FROM accounts WHERE id = $1", &[&id]).await.map(drop)
}

pub fn handle_taken(handle: &Handle) -> Error {
    Kind::HandleNotAvailable.because(format!("Handle already taken: {handle}"))
}

pub fn not_found() -> Error {
    Kind::AccountNotFound.because("Account not found")
}
