//! Taking an account back from an intruder.

use serde::Serialize;
use serde_json::json;

use super::{
    Account, Accounts, app_password,
    factors::passkey,
    password::{AppPasswords, hash, replace},
    password_hash,
    staff::{self, Power},
};
use crate::base::{audit::Actor, error::Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revoked {
    pub app_passwords: usize,
    pub passkeys: u64,
}

/// The operator's change of the main password.
pub async fn take_back(accounts: &Accounts, account: &Account, password: &str, actor: &Actor) -> Result<Revoked> {
    revoke(accounts, account, &hash(accounts, password).await?, "atoll.accounts.password", actor).await
}

/// Leaves nothing that signs in, until the password is reset by mail or by an operator.
pub async fn lock_out(accounts: &Accounts, account: &Account, actor: &Actor) -> Result<Revoked> {
    revoke(accounts, account, password_hash::VOID, "atoll.accounts.lock", actor).await
}

/// An intruder may have added app passwords and passkeys, which sign in without the password, so they go too.
async fn revoke(accounts: &Accounts, account: &Account, hash: &str, operation: &str, actor: &Actor) -> Result<Revoked> {
    let tx = accounts.db.begin().await?;
    let (lock, _) = super::lock(&tx, account.id).await?;
    staff::record(&tx, actor, Power::Manage, operation, Some(&account.did), json!({})).await?;
    let app_passwords = app_password::list(&tx, account.id).await?.len();
    replace(accounts, lock, hash, AppPasswords::Revoke).await?;
    let passkeys = passkey::remove_all(lock).await?;
    tx.commit().await.map(|()| Revoked { app_passwords, passkeys })
}
