//! Authenticator apps (RFC 6238): six digits every 30 seconds, with one step of grace either way.

use data_encoding::BASE32_NOPAD;
use protocol::crypto::random;
use totp_rs::{Builder, Totp};

use super::{begin_change, pending, recovery};
use crate::{
    base::{
        config::Config,
        db::Tx,
        error::{Error, Kind, Result},
        runtime::unix_seconds,
    },
    store::account::{
        Account, Accounts,
        alert::{self, Change},
    },
};

/// The account's DID follows it.
pub const SEAL_CONTEXT: &str = "totp ";

/// A secret that is not stored until the app shows that it has it.
pub struct Enrolment {
    /// For the form.
    pub sealed: String,
    /// For the QR code.
    pub url: String,
    /// For typing.
    pub key: String,
    secret: Vec<u8>,
}

impl Enrolment {
    pub fn begin(accounts: &Accounts, account: &Account) -> Result<Self> {
        Self::new(accounts, account, random::bytes::<20>().to_vec())
    }

    pub fn resume(accounts: &Accounts, account: &Account, sealed: &str) -> Result<Self> {
        Self::new(accounts, account, pending::open(accounts.vault, sealed, &format!("new {}", context(account)))?)
    }

    fn new(accounts: &Accounts, account: &Account, secret: Vec<u8>) -> Result<Self> {
        let totp = generator(accounts.config, account, &secret);
        Ok(Self {
            sealed: pending::seal(accounts.vault, &secret, &format!("new {}", context(account))),
            url: totp.to_url().map_err(|error| Error::internal(error.to_string()))?,
            key: secret.chunks(5).map(|group| BASE32_NOPAD.encode(group)).collect::<Vec<_>>().join(" "),
            secret,
        })
    }

    /// Turns the factor on. Returns recovery codes if the account had none.
    pub async fn confirm(&self, accounts: &Accounts, account: &Account, offered: &str) -> Result<Vec<String>> {
        let wrong =
            || Kind::InvalidToken.because("That code is not right. Check the clock of the device that shows it.");
        let step = step_of(accounts.config, account, &self.secret, offered).ok_or_else(wrong)?;
        let tx = begin_change(accounts.db, account).await?;
        let sql = "UPDATE second_factors SET totp_secret = $2, totp_step = $3 WHERE account_id = $1";
        tx.execute(sql, &[&account.id, &accounts.vault.seal(&self.secret, &context(account)), &step]).await?;
        alert::queue(accounts, &tx, account.id, Change::Authenticator { on: true }).await?;
        recovery::commit_change(tx, account).await
    }
}

pub async fn disable(accounts: &Accounts, account: &Account) -> Result<Vec<String>> {
    let tx = begin_change(accounts.db, account).await?;
    let sql = "UPDATE second_factors SET totp_secret = NULL WHERE account_id = $1 AND totp_secret IS NOT NULL";
    if tx.execute(sql, &[&account.id]).await? > 0 {
        alert::queue(accounts, &tx, account.id, Change::Authenticator { on: false }).await?;
    }
    recovery::commit_change(tx, account).await
}

pub(super) async fn spend(accounts: &Accounts, tx: &Tx, account: &Account, offered: &str) -> Result<bool> {
    let row = tx.query_one("SELECT totp_secret FROM second_factors WHERE account_id = $1", &[&account.id]).await?;
    let Some(sealed) = row.get::<_, Option<&[u8]>>(0) else { return Ok(false) };
    let secret = accounts.vault.open(sealed, &context(account)).map_err(Error::internal)?;
    let Some(step) = step_of(accounts.config, account, &secret, offered) else { return Ok(false) };
    let sql = "UPDATE second_factors SET totp_step = $2 WHERE account_id = $1 AND totp_step < $2";
    Ok(tx.execute(sql, &[&account.id, &step]).await? == 1)
}

fn step_of(config: &Config, account: &Account, secret: &[u8], offered: &str) -> Option<i64> {
    let digits: String = offered.split_whitespace().collect();
    generator(config, account, secret).check(&digits, unix_seconds()).map(|step| step as i64)
}

fn generator(config: &Config, account: &Account, secret: &[u8]) -> Totp {
    // A colon would end the issuer's part of the label.
    let issuer = config.server.public_url.host().replace(':', "-");
    let builder = Builder::new().with_secret(secret.to_vec()).with_skew(1);
    builder.with_issuer(Some(issuer)).with_account_name(account.handle.as_str()).build_noncompliant()
}

/// What the vault binds the secret to.
fn context(account: &Account) -> String {
    format!("{SEAL_CONTEXT}{}", account.did)
}
