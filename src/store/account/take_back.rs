//! Taking an account back from an intruder.

use serde::Serialize;
use serde_json::json;

use super::{
    Account, Accounts, app_password,
    factors::passkey,
    password::{hash, replace},
};
use crate::base::{
    audit::{self, Actor},
    error::Result,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revoked {
    app_passwords: usize,
    passkeys: u64,
}

/// The operator's change of the main password. An intruder may have added app passwords and passkeys, which sign in
/// without it, so they go too.
pub async fn take_back(accounts: &Accounts, account: &Account, password: &str, actor: &Actor) -> Result<Revoked> {
    let hash = hash(accounts, password).await?;
    let tx = accounts.db.begin().await?;
    let (lock, _) = super::lock(&tx, account.id).await?;
    replace(lock, &hash).await?;
    let app_passwords = app_password::list(&tx, account.id).await?.len();
    app_password::revoke_all(lock).await?;
    let passkeys = passkey::remove_all(lock).await?;
    audit::record(&tx, actor, "atoll.accounts.password", Some(&account.did), json!({})).await?;
    tx.commit().await.map(|()| Revoked { app_passwords, passkeys })
}
