//! The lock on an account. A function that needs it takes a [`Lock`].

use super::{Account, by_id, columns, not_found};
use crate::base::{
    db::{AccountId, AdvisoryLock, Tx, column},
    error::{Error, Result},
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

    /// Comes before a change of the handle or the email address. It fails rather than wait for [`keep_names`].
    pub(super) async fn claim_names(self) -> Result<()> {
        let sql = "SELECT pg_try_advisory_xact_lock($1) AS is_free";
        let is_free = self.tx.query_one(sql, &[&names_key(self.id)]).await?.get("is_free");
        if is_free {
            Ok(())
        } else {
            Err(Error::unavailable("An import into this account is ending; try again shortly"))
        }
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

/// The [`Lock`] on each of several accounts, for statements that change them all.
pub struct Locks<'tx> {
    tx: &'tx Tx,
    accounts: Vec<Account>,
}

impl<'tx> Locks<'tx> {
    /// Locks those of `ids` that exist, and reads them afresh. The order keeps two callers from waiting for each other.
    pub async fn take(tx: &'tx Tx, mut ids: Vec<AccountId>) -> Result<Self> {
        ids.sort_unstable();
        tx.execute("SELECT lock_repo(id) FROM unnest($1::int8[]) id", &[&ids]).await?;
        let sql = concat!("SELECT ", columns!(), " FROM accounts a WHERE id = ANY ($1) ORDER BY id");
        let accounts = tx.query(sql, &[&ids]).await?.iter().map(Account::from_row).collect::<Result<_>>()?;
        Ok(Self { tx, accounts })
    }

    pub fn tx(&self) -> &'tx Tx {
        self.tx
    }

    /// As they were when they were locked, in order of id.
    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    pub fn ids(&self) -> Vec<AccountId> {
        column(&self.accounts, |account| account.id)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Account) -> bool) {
        self.accounts.retain(keep);
    }
}

/// For an import, which stores rows that refer to the account before it takes the [`Lock`]. A new handle or address
/// would wait for those rows while holding that lock, and the two would deadlock.
pub async fn keep_names(tx: &Tx, id: AccountId) -> Result<()> {
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&names_key(id)]).await.map(drop)
}

fn names_key(id: AccountId) -> i64 {
    AdvisoryLock::Names as i64 + id.0
}
