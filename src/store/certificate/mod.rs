//! Certificates from an ACME authority, which all nodes share.

pub mod account;
pub mod lease;
pub mod orders;

use jiff::Timestamp;
use zeroize::Zeroizing;

use crate::base::{
    db::{AccountId, Db, Lookup, Reads, Row},
    error::{Error, Result},
    vault::Vault,
};

/// The name follows it.
pub const SEAL_CONTEXT: &str = "certificate ";

macro_rules! entry_columns {
    () => {
        "name, account_id, created_at, issued_at, expires_at, renew_at, due_at, last_error, leased_until > now() AS busy"
    };
}
use entry_columns;

/// How a name stands. It holds no secret.
pub struct Entry {
    pub name: String,
    /// The account whose handle it is.
    pub account: Option<AccountId>,
    pub created_at: Timestamp,
    /// Nothing until the first certificate comes.
    pub term: Option<Term>,
    pub due_at: Timestamp,
    pub last_error: Option<String>,
    /// A node is working on it.
    pub busy: bool,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
    pub renew_at: Timestamp,
}

impl Entry {
    fn from_row(row: &Row) -> Self {
        let term = |issued_at| Term { issued_at, expires_at: row.get("expires_at"), renew_at: row.get("renew_at") };
        Self {
            name: row.get("name"),
            account: row.get("account_id"),
            created_at: row.get("created_at"),
            term: row.get::<_, Option<_>>("issued_at").map(term),
            due_at: row.get("due_at"),
            last_error: row.get("last_error"),
            busy: row.get("busy"),
        }
    }
}

/// A chain and its key, as PEM.
pub struct Pair {
    pub chain: String,
    pub key: Zeroizing<Vec<u8>>,
}

pub async fn list(db: &Db) -> Result<Vec<Entry>> {
    let rows = db.query(concat!("SELECT ", entry_columns!(), " FROM certificates ORDER BY name"), &[]).await?;
    Ok(rows.iter().map(Entry::from_row).collect())
}

pub async fn find(db: &Db, name: &str) -> Result<Option<Entry>> {
    let row =
        db.query_opt(concat!("SELECT ", entry_columns!(), " FROM certificates WHERE name = $1"), &[&name]).await?;
    Ok(row.as_ref().map(Entry::from_row))
}

pub async fn open(db: &Db, vault: &Vault, name: &str) -> Result<Option<Pair>> {
    let sql = "SELECT chain, sealed_key FROM certificates WHERE name = $1 AND chain IS NOT NULL";
    let Some(row) = db.query_opt(sql, &[&name]).await? else { return Ok(None) };
    let key = vault.open(row.get("sealed_key"), &[SEAL_CONTEXT, name].concat()).map_err(Error::internal)?;
    Ok(Some(Pair { chain: row.get("chain"), key }))
}

/// Asks for a certificate, unless the name is listed already.
pub async fn want(db: &Db, name: &str, account: Option<AccountId>) -> Result<()> {
    let sql = "INSERT INTO certificates (name, account_id) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
    db.execute(sql, &[&name, &account]).await.map(drop)
}

/// Has the name ordered at once. Returns whether it is listed.
pub async fn renew_now(db: &Db, name: &str) -> Result<bool> {
    let sql = "UPDATE certificates SET due_at = now(), renew_at = CASE WHEN chain IS NOT NULL THEN now() END
               WHERE name = $1";
    Ok(db.execute(sql, &[&name]).await? > 0)
}

/// Has the certificates of any other authority replaced. They serve until then.
pub async fn renew_unless_from(db: &Db, directory: &str) -> Result<()> {
    let sql = "UPDATE certificates SET due_at = now(), renew_at = now() WHERE directory <> $1 AND renew_at > now()";
    db.execute(sql, &[&directory]).await.map(drop)
}

/// Removes these names, and the handles that their accounts no longer have. Returns how many that was.
pub async fn remove(db: &Db, names: &[&str]) -> Result<u64> {
    let sql = "DELETE FROM certificates c WHERE name = ANY ($1) OR (account_id IS NOT NULL
                   AND name IS DISTINCT FROM (SELECT handle FROM accounts WHERE id = c.account_id))";
    db.execute(sql, &[&names]).await
}

/// The body that proves over HTTP that `name` is ours, while an order waits for that.
pub async fn http_answer(reads: &'static Reads, name: String, token: String) -> Result<Option<String>> {
    static ANSWER: Lookup<(String, String)> = Lookup::new(
        "SELECT k.n, c.challenge_answer FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k(name, token, n),
         LATERAL (SELECT challenge_answer FROM certificates
                  WHERE name = k.name AND challenge_token = k.token AND leased_until > now() OFFSET 0) c",
    );
    Ok(reads.lookup(&ANSWER, (name, token)).await?.first().map(|row| row.get("challenge_answer")))
}

/// The same for a wildcard, as the value of a TXT record.
pub async fn dns_answer(db: &Db, wildcard: &str) -> Result<Option<String>> {
    let sql = "SELECT challenge_answer FROM certificates WHERE name = $1 AND leased_until > now()";
    Ok(db.query_opt(sql, &[&wildcard]).await?.and_then(|row| row.get("challenge_answer")))
}
