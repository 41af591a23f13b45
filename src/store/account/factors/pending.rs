//! State that a form carries from one step to the next, sealed, so that any node can take the next step.

use std::time::Duration;

use data_encoding::BASE64URL_NOPAD;
use protocol::crypto::sha256;

use crate::{
    base::{
        db::AccountId,
        error::{Error, Result},
        runtime::unix_seconds,
        vault::Vault,
    },
    store::account::{Account, Accounts, columns, password::SignedIn},
};

const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// `context` names the step and whose it is. The text opens in no other.
pub fn seal(vault: &Vault, state: &[u8], context: &str) -> String {
    let expires = unix_seconds() + LIFETIME.as_secs();
    BASE64URL_NOPAD.encode(&vault.seal(&[&expires.to_be_bytes(), state].concat(), context))
}

pub fn open(vault: &Vault, sealed: &str, context: &str) -> Result<Vec<u8>> {
    let bytes = BASE64URL_NOPAD.decode(sealed.as_bytes()).ok().and_then(|bytes| vault.open(&bytes, context).ok());
    let parts = bytes.as_ref().and_then(|bytes| bytes.split_first_chunk());
    let live = parts.filter(|(expires, _)| u64::from_be_bytes(**expires) > unix_seconds());
    live.map(|(_, state)| state.to_vec()).ok_or_else(expired)
}

fn expired() -> Error {
    Error::invalid("That took too long. Please start again.")
}

/// Holds a browser's right password while its second factor is awaited.
pub fn hold(vault: &Vault, signed_in: &SignedIn, device: &str) -> String {
    let state = [&signed_in.account.id.0.to_be_bytes()[..], &sha256(signed_in.password_hash.as_bytes())].concat();
    seal(vault, &state, &format!("sign-in {device}"))
}

/// Fails if the password has changed since.
pub async fn resume(accounts: &Accounts, held: &str, device: &str) -> Result<SignedIn> {
    let state = open(accounts.vault, held, &format!("sign-in {device}"))?;
    let (id, digest) = state.split_first_chunk().ok_or_else(expired)?;
    let sql = concat!("SELECT a.password_hash, ", columns!(), " FROM accounts a WHERE id = $1");
    let row = accounts.db.query_opt(sql, &[&AccountId(i64::from_be_bytes(*id))]).await?;
    let row =
        row.filter(|row| sha256(row.get::<_, &str>("password_hash").as_bytes()) == *digest).ok_or_else(expired)?;
    Ok(SignedIn { account: Account::from_row(&row)?, app_password: None, password_hash: row.get("password_hash") })
}
