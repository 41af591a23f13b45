//! Codes on paper, for the day that a phone or passkey is lost. Each works once.

use protocol::crypto::{random, sha256};

use super::{Factors, begin_change};
use crate::{
    base::{
        db::Tx,
        error::{Error, Result},
    },
    store::account::{
        Account, Accounts,
        alert::{self, Change},
    },
};

const COUNT: usize = 10;

/// A code is 80 random bits, so it needs no slow hash. Case, spaces and hyphens do not matter.
fn hash(account: &Account, code: &str) -> Vec<u8> {
    let code: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    sha256(format!("{} {}", account.did, code.to_ascii_uppercase()).as_bytes()).to_vec()
}

/// Replaces all of the account's codes.
pub async fn renew(accounts: &Accounts, account: &Account) -> Result<Vec<String>> {
    let tx = begin_change(accounts.db, account).await?;
    if !Factors::of(&tx, account.id).await?.needs_recovery() {
        return Err(Error::invalid("Recovery codes come with an authenticator app or a passkey"));
    }
    alert::queue(accounts, &tx, account.id, Change::RecoveryCodes).await?;
    store(tx, account, COUNT).await
}

/// Commits a change of factors. The first that can be lost brings codes, which are returned; they go with the last.
pub(super) async fn commit_change(tx: Tx, account: &Account) -> Result<Vec<String>> {
    let factors = Factors::of(&tx, account.id).await?;
    match (factors.needs_recovery(), factors.recovery_codes) {
        (true, 0) => store(tx, account, COUNT).await,
        (true, _) => tx.commit().await.map(|()| Vec::new()),
        (false, _) => store(tx, account, 0).await,
    }
}

async fn store(tx: Tx, account: &Account, count: usize) -> Result<Vec<String>> {
    let codes: Vec<_> = (0..count).map(|_| random::code(4, 4)).collect();
    let hashes: Vec<_> = codes.iter().map(|code| hash(account, code)).collect();
    tx.commit_after("UPDATE second_factors SET recovery_hashes = $2 WHERE account_id = $1", &[&account.id, &hashes])
        .await?;
    Ok(codes)
}

pub(super) async fn spend(tx: &Tx, account: &Account, offered: &str) -> Result<bool> {
    let sql = "UPDATE second_factors SET recovery_hashes = array_remove(recovery_hashes, $2::bytea)
               WHERE account_id = $1 AND $2 = ANY (recovery_hashes)";
    Ok(tx.execute(sql, &[&account.id, &hash(account, offered)]).await? == 1)
}
