//! The main password: checking it, changing it, and resetting it by mail.

use zeroize::Zeroizing;

use super::{
    Account, Accounts, Lock,
    alert::{self, Change},
    app_password::{self, AppPassword},
    code::{self, Purpose},
    columns, password_hash, session,
};
use crate::base::{
    config::Config,
    db::{AccountId, SessionId, Tx},
    error::{Error, Kind, Result},
    ratelimit::Meter,
    runtime::Pool,
};

const NEW_MAX_CHARS: usize = 256;
/// The reference once allowed longer passwords, and still takes them at sign-in.
const OFFERED_MAX_CHARS: usize = 512;

/// Hashes run on half of the cores, so that a wave of sign-ins leaves room for everything else.
pub fn pool(cores: usize) -> Pool {
    let running = cores.div_ceil(2);
    Pool::new("sign-ins", running, running * 256)
}

/// Proof that someone knew a password of this account.
pub struct SignedIn {
    pub account: Account,
    /// `None` for the main password.
    pub app_password: Option<AppPassword>,
    pub password_hash: String,
}

impl SignedIn {
    /// Locks the account, and makes sure that the password was not changed or revoked while it was being checked.
    pub async fn confirm<'tx>(&self, tx: &'tx Tx) -> Result<(Lock<'tx>, Account)> {
        let lock = Lock::take(tx, self.account.id).await?;
        let sql = concat!(
            "SELECT ",
            columns!(),
            " FROM accounts a WHERE id = $1
            AND ($3::int8 IS NULL AND password_hash = $2 OR EXISTS (SELECT FROM app_passwords WHERE id = $3))"
        );
        let app_password_id = self.app_password.as_ref().map(|used| used.id);
        let current = tx.query_opt(sql, &[&self.account.id, &self.password_hash, &app_password_id]).await?;
        Ok((lock, Account::from_row(&current.ok_or_else(refused)?)?))
    }

    /// Refuses an app password as if it were a wrong one.
    pub fn require_main(self) -> Result<Self> {
        if self.app_password.is_none() { Ok(self) } else { Err(refused()) }
    }
}

fn refused() -> Error {
    Kind::AuthenticationRequired.because("Invalid identifier or password")
}

/// The one password check, by DID, handle or address. An unknown account is refused like a wrong password, after the
/// same work. The account's status and second factors are for the caller to check.
pub async fn check_metered(accounts: &Accounts, meter: &Meter, identifier: &str, password: &str) -> Result<SignedIn> {
    let identifier = super::normalize(identifier);
    meter.try_password(&identifier, check(accounts, &identifier, password)).await
}

async fn check(accounts: &Accounts, identifier: &str, password: &str) -> Result<SignedIn> {
    if password.chars().count() > OFFERED_MAX_CHARS {
        return Err(Kind::AuthenticationRequired.because("Password too long. Consider resetting your password."));
    }
    let sql = concat!(
        "SELECT a.password_hash, ",
        columns!(),
        " FROM accounts a WHERE $1 IN (did, handle, email) AND NOT pending"
    );
    let conn = accounts.db.conn().await?;
    let row = conn.query_opt(sql, &[&identifier]).await?;
    let account = row.as_ref().map(Account::from_row).transpose()?;
    let app_password = app_password::matching(accounts, conn, account.as_ref(), password).await?;

    let password_hash: Option<String> = row.map(|row| row.get("password_hash"));
    let known = app_password.is_some() || verify(accounts, password, password_hash.clone()).await?;
    let (account, mut password_hash) = account.zip(password_hash).filter(|_| known).ok_or_else(refused)?;
    if app_password.is_none() && password_hash::is_outdated(&password_hash) {
        password_hash = upgrade(accounts, account.id, password, password_hash).await?;
    }
    Ok(SignedIn { account, app_password, password_hash })
}

/// Replaces a hash from the reference PDS, unless the password has been changed meanwhile.
async fn upgrade(accounts: &Accounts, account_id: AccountId, password: &str, outdated: String) -> Result<String> {
    let password = Zeroizing::new(password.to_owned());
    let old = outdated.clone();
    let hash = accounts.passwords.run(move || Ok(password_hash::upgrade(&password, &old))).await?;
    let sql = "UPDATE accounts SET password_hash = $3 WHERE id = $1 AND password_hash = $2";
    accounts.db.execute(sql, &[&account_id, &outdated, &hash]).await.map(|_| hash)
}

pub async fn verify(accounts: &Accounts, password: &str, stored: Option<String>) -> Result<bool> {
    let password = Zeroizing::new(password.to_owned());
    accounts.passwords.run(move || Ok(password_hash::verify(&password, stored.as_deref()))).await
}

pub fn check_new(config: &Config, password: &str) -> Result<()> {
    let least = config.accounts.password_min_length;
    match password.chars().count() {
        length if length < least => {
            Err(Kind::InvalidPassword.because(format!("Password too short: use {least} or more characters")))
        }
        length if length > NEW_MAX_CHARS => {
            Err(Error::invalid(format!("Password too long: use {NEW_MAX_CHARS} characters at most")))
        }
        _ => Ok(()),
    }
}

pub async fn hash(accounts: &Accounts, password: &str) -> Result<String> {
    check_new(accounts.config, password)?;
    let password = Zeroizing::new(password.to_owned());
    accounts.passwords.run(move || Ok(password_hash::hash(&password))).await
}

/// What a new password does to app passwords, which sign in without it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AppPasswords {
    Keep,
    Revoke,
}

/// The owner's change of the main password, from the session `session_id`. It ends every session of the account.
pub async fn set(
    accounts: &Accounts,
    account: &Account,
    session_id: SessionId,
    password: &str,
    apps: AppPasswords,
) -> Result<()> {
    let hash = hash(accounts, password).await?;
    let tx = accounts.db.begin().await?;
    let (lock, _) = super::lock(&tx, account.id).await?;
    session::require_live(&tx, session_id).await?;
    replace(accounts, lock, &hash, apps).await?;
    tx.commit().await
}

/// Sets the password of the account to which `offered` was mailed.
pub async fn reset(
    accounts: &Accounts,
    meter: &Meter,
    offered: &str,
    password: &str,
    apps: AppPasswords,
) -> Result<()> {
    let account_id = code::owner(accounts, Purpose::ResetPassword, offered).await?;
    let hash = hash(accounts, password).await?;
    let tx = accounts.db.begin().await?;
    let (lock, account) = super::lock(&tx, account_id).await?;
    code::spend(accounts.config, &tx, account_id, Purpose::ResetPassword, offered).await?;
    replace(accounts, lock, &hash, apps).await?;
    tx.commit().await?;
    code::refund(meter, &account, Purpose::ResetPassword).await;
    meter.refund_own().await;
    Ok(())
}

pub(super) async fn replace(accounts: &Accounts, lock: Lock<'_>, hash: &str, apps: AppPasswords) -> Result<()> {
    lock.tx().execute("UPDATE accounts SET password_hash = $2 WHERE id = $1", &[&lock.id(), &hash]).await?;
    code::void_all(lock.tx(), lock.id()).await?;
    session::end_all(lock).await?;
    if apps == AppPasswords::Revoke {
        app_password::revoke_all(lock).await?;
    }
    let change = if hash == password_hash::VOID { Change::Locked } else { Change::Password };
    alert::queue(accounts, lock.tx(), lock.id(), change).await
}
