//! An account's email address: confirming it and changing it.

use serde_json::json;

use super::{
    Account, Accounts, Lock, admission,
    alert::{self, Change},
    code::{self, Purpose},
    factors,
    staff::{self, Power},
};
use crate::base::{
    audit::Actor,
    error::{Error, Kind, Result},
    ratelimit::Meter,
};

const MAX_BYTES: usize = 254;

/// An address as it is stored. Quoted names and bare hosts are legal in mail, but never meant.
pub fn parse(text: &str) -> Result<String> {
    let email = text.trim().to_lowercase();
    let plain =
        email.len() <= MAX_BYTES && !email.contains(|c: char| c.is_whitespace() || c.is_control() || "\"[".contains(c));
    if plain && email.parse::<lettre::Address>().is_ok_and(|address| address.domain().contains('.')) {
        Ok(email)
    } else {
        Err(admission::unsupported_email())
    }
}

pub async fn confirm(accounts: &Accounts, meter: &Meter, account: &Account, email: &str, offered: &str) -> Result<()> {
    let tx = accounts.db.begin().await?;
    let (lock, current) = super::lock(&tx, account.id).await?;
    if current.email != super::normalize(email) {
        return Err(Kind::InvalidEmail.because("This is not the account's email address"));
    }
    code::spend(accounts.config, &tx, account.id, Purpose::ConfirmEmail, offered).await?;
    tx.execute("UPDATE accounts SET email_confirmed_at = now() WHERE id = $1", &[&account.id]).await?;
    factors::resume_emailed_codes(lock).await?;
    tx.commit().await?;
    code::refund(meter, account, Purpose::ConfirmEmail).await;
    Ok(())
}

/// The owner's change. Leaving a confirmed address takes a code that was sent to it.
pub async fn update(
    accounts: &Accounts,
    meter: &Meter,
    account: &Account,
    email: &str,
    offered: Option<&str>,
) -> Result<()> {
    let email = parse(email)?;
    let tx = accounts.db.begin().await?;
    let (lock, current) = super::lock(&tx, account.id).await?;
    if email != current.email {
        admission::check_email(accounts.config, &tx, &email).await?;
    }
    let takes_code = current.email_confirmed;
    if takes_code {
        let offered = offered.filter(|offered| !offered.is_empty());
        let offered = offered.ok_or_else(|| Kind::TokenRequired.because("confirmation token required"))?;
        code::spend(accounts.config, &tx, account.id, Purpose::UpdateEmail, offered).await?;
    }
    if current.emailed_codes && current.email != email {
        factors::pause_emailed_codes(lock).await?;
    }
    replace(accounts, lock, &current, &email).await?;
    tx.commit().await?;
    if takes_code {
        code::refund(meter, account, Purpose::UpdateEmail).await;
    }
    Ok(())
}

/// Changes the address without a code.
pub async fn set(accounts: &Accounts, account: &Account, email: &str, actor: &Actor) -> Result<()> {
    let email = parse(email)?;
    let tx = accounts.db.begin().await?;
    let (lock, current) = super::lock(&tx, account.id).await?;
    replace(accounts, lock, &current, &email).await?;
    // The log outlives the account, so it names neither address.
    staff::record(&tx, actor, Power::Manage, "atoll.accounts.email", Some(&account.did), json!({})).await?;
    tx.commit().await
}

/// A new address starts unconfirmed, and codes sent to the old one stop working.
async fn replace(accounts: &Accounts, lock: Lock<'_>, current: &Account, email: &str) -> Result<()> {
    if current.email == email {
        return Ok(());
    }
    lock.claim_names().await?;
    alert::queue(accounts, lock.tx(), lock.id(), Change::AddressLeft(email)).await?;
    let sql = "UPDATE accounts SET email = $2, email_confirmed_at = NULL WHERE id = $1";
    match lock.tx().execute(sql, &[&lock.id(), &email]).await {
        Err(error) if error.constraint() == Some("accounts_email_key") => {
            Err(Error::invalid("This email address is already in use, please use a different email."))
        }
        Err(error) => Err(error),
        Ok(_) => {
            code::void_all(lock.tx(), lock.id()).await?;
            alert::queue(accounts, lock.tx(), lock.id(), Change::AddressTaken).await
        }
    }
}
