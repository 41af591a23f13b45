//! The lock on an account. A function that needs it takes a [`Lock`].

use super::{Account, by_id, not_found};
use crate::base::{
    db::{AccountId, Tx},
    error::Result,
};

/// Proof that a transaction holds off every other change to an account and its repository. Whatever changes what a
/// write checks needs it: the account's status, sessions, signing key, blobs or usage.
#[derive(Clone, Copy)]
pub struct Lock<'tx> {
    tx: &'tx Tx,
    id: AccountId,
}

impl<'tx> Lock<'tx> {
    /// As [`lock`], for a caller that need not read the account or know that it exists.
    pub async fn take(tx: &'tx Tx, id: AccountId) -> Result<Self> {
        tx.execute("SELECT lock_repo($1)", &[&id]).await?;
        Ok(Self { tx, id })
    }

    pub fn tx(self) -> &'tx Tx {
        self.tx
    }

    pub fn id(self) -> AccountId {
        self.id
    }
}

/// Locks the account until the transaction ends, and reads it afresh.
pub async fn lock(tx: &Tx, id: AccountId) -> Result<(Lock<'_>, Account)> {
    let lock = Lock::take(tx, id).await?;
    Ok((lock, by_id(tx, id).await?.ok_or_else(not_found)?))
}
