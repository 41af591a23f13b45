//! The host's account with each authority.

use zeroize::Zeroizing;

use crate::base::{
    db::Db,
    error::{Error, Result},
    vault::Vault,
};

/// The directory's URL follows it.
pub const SEAL_CONTEXT: &str = "acme account ";

pub struct Registration {
    pub credentials: Zeroizing<Vec<u8>>,
    pub contact: Option<String>,
}

pub async fn find(db: &Db, vault: &Vault, directory: &str) -> Result<Option<Registration>> {
    let sql = "SELECT credentials, contact FROM acme_accounts WHERE directory = $1";
    let Some(row) = db.query_opt(sql, &[&directory]).await? else { return Ok(None) };
    let credentials = vault.open(row.get("credentials"), &[SEAL_CONTEXT, directory].concat());
    Ok(Some(Registration { credentials: credentials.map_err(Error::internal)?, contact: row.get("contact") }))
}

/// If two nodes register at once, the first account is kept.
pub async fn add(db: &Db, vault: &Vault, directory: &str, registration: &Registration) -> Result<()> {
    let sql = "INSERT INTO acme_accounts (directory, credentials, contact) VALUES ($1, $2, $3)
               ON CONFLICT (directory) DO NOTHING";
    let sealed = vault.seal(&registration.credentials, &[SEAL_CONTEXT, directory].concat());
    db.execute(sql, &[&directory, &sealed, &registration.contact]).await.map(drop)
}

pub async fn set_contact(db: &Db, directory: &str, contact: Option<&str>) -> Result<()> {
    db.execute("UPDATE acme_accounts SET contact = $2 WHERE directory = $1", &[&directory, &contact]).await.map(drop)
}

pub async fn forget(db: &Db, directory: &str) -> Result<()> {
    db.execute("DELETE FROM acme_accounts WHERE directory = $1", &[&directory]).await.map(drop)
}
