//! The row of a new account, and the two ways in which a pending one stops being so.

use codec::{Did, Handle};

use super::{Account, Lock, columns, handle_taken, invite};
use crate::base::{
    db::{AccountId, Params, Tx},
    error::{Error, Result},
};

pub struct NewRow<'a> {
    pub did: &'a Did,
    pub handle: &'a Handle,
    pub email: &'a str,
    pub password_hash: &'a str,
    pub sealed_key: &'a [u8],
    pub invite_code: Option<&'a str>,
    /// The directory has yet to accept its DID. Any other account starts deactivated.
    pub pending: bool,
}

impl NewRow<'_> {
    pub async fn insert(&self, tx: &Tx) -> Result<AccountId> {
        let sql = "
            INSERT INTO accounts (did, handle, email, password_hash, signing_key, invite_code, pending, deactivated_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, CASE WHEN NOT $7 THEN now() END) RETURNING id";
        let Self { did, handle, email, password_hash, sealed_key, invite_code, pending } = self;
        let values: &Params =
            &[&did.as_str(), &handle.as_str(), email, password_hash, sealed_key, invite_code, pending];
        Ok(tx.query_one(sql, values).await.map_err(|error| self.taken(error))?.get("id"))
    }

    /// Clients match on the reference's wording.
    fn taken(&self, error: Error) -> Error {
        match error.constraint() {
            Some("accounts_handle_key") => handle_taken(self.handle),
            Some("accounts_email_key") => Error::invalid(format!("Email already taken: {}", self.email)),
            Some("accounts_did_key") => Error::invalid("This DID already has an account here"),
            _ => error,
        }
    }
}

/// Makes a pending account active. `None` if it was not pending.
pub async fn complete(lock: Lock<'_>) -> Result<Option<Account>> {
    let sql = concat!("UPDATE accounts a SET pending = false WHERE id = $1 AND pending RETURNING ", columns!());
    lock.tx().query_opt(sql, &[&lock.id()]).await?.map(|row| Account::from_row(&row)).transpose()
}

/// Removes a pending account whose DID was never published, and gives its invite back.
pub async fn abandon(lock: Lock<'_>) -> Result<()> {
    let sql = "DELETE FROM accounts WHERE id = $1 AND pending RETURNING invite_code, did";
    if let Some(row) = lock.tx().query_opt(sql, &[&lock.id()]).await?
        && let Some(code) = row.get("invite_code")
    {
        invite::refund(lock.tx(), code, row.get("did")).await?;
    }
    Ok(())
}
