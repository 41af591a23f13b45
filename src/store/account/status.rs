//! Whether an account is served. Each change gives the status that results, as a takedown outranks the rest.

use jiff::Timestamp;

use super::{Account, Lock, Locks, columns};
use crate::base::error::{Kind, Result};

protocol::words! {
    #[derive(postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Status {
        /// The PLC directory has yet to accept its DID.
        Pending = "pending",
        Active = "active",
        Deactivated = "deactivated",
        Takendown = "takendown",
    }
}

impl Status {
    pub fn is_active(self) -> bool {
        self == Self::Active
    }

    /// The protocol's `status` field, which an active account lacks.
    pub fn inactive(self) -> Option<Self> {
        Some(self).filter(|status| !status.is_active())
    }

    pub fn refuse_takedown(self) -> Result<()> {
        if self == Self::Takendown { Err(Kind::AccountTakedown.because("Account has been taken down")) } else { Ok(()) }
    }

    pub fn require_active(self) -> Result<()> {
        self.refuse_takedown()?;
        if self.is_active() { Ok(()) } else { Err(Kind::AccountDeactivated.because("Account is deactivated")) }
    }
}

pub async fn deactivate(lock: Lock<'_>, delete_after: Option<Timestamp>) -> Result<Status> {
    let sql = "UPDATE accounts SET deactivated_at = coalesce(deactivated_at, now()), delete_after = $2
        WHERE id = $1 RETURNING status";
    let delete_after = delete_after.map(|time| time.max(Timestamp::UNIX_EPOCH));
    Ok(lock.tx().query_one(sql, &[&lock.id(), &delete_after]).await?.get("status"))
}

pub async fn activate(lock: Lock<'_>) -> Result<Status> {
    let sql = "UPDATE accounts SET deactivated_at = NULL, delete_after = NULL WHERE id = $1 RETURNING status";
    Ok(lock.tx().query_one(sql, &[&lock.id()]).await?.get("status"))
}

#[derive(Clone, Copy)]
pub struct Takedown<'a> {
    pub reference: &'a str,
    /// The bulk takedown that it is part of.
    pub bulk: Option<i64>,
}

/// With `None` it restores them. Gives the accounts as they are then, in order of id.
pub async fn set_takedown(locks: &Locks<'_>, takedown: Option<Takedown<'_>>) -> Result<Vec<Account>> {
    let sql = concat!(
        "UPDATE accounts a SET takedown_ref = $2, bulk_takedown = $3 WHERE id = ANY ($1) RETURNING ",
        columns!()
    );
    let (reference, bulk) = (takedown.map(|takedown| takedown.reference), takedown.and_then(|takedown| takedown.bulk));
    let rows = locks.tx().query(sql, &[&locks.ids(), &reference, &bulk]).await?;
    let mut accounts = rows.iter().map(Account::from_row).collect::<Result<Vec<_>>>()?;
    accounts.sort_by_key(|account| account.id);
    Ok(accounts)
}
