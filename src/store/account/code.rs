//! Codes that prove access to an account's mailbox. Each serves one purpose, once.

use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;

use super::{Account, Accounts};
use crate::base::{
    config::Config,
    db::{AccountId, Row, Tx},
    error::{Kind, Result},
    ratelimit::{Bucket, Meter},
};

pub const LIFETIME_MINUTES: u64 = 15;
pub const LIFETIME: Duration = Duration::from_mins(LIFETIME_MINUTES);

protocol::words! {
    #[derive(Hash, postgres_types::FromSql)]
    #[postgres(name = "text", allow_mismatch, rename_all = "snake_case")]
    pub enum Purpose {
        ConfirmEmail = "confirm_email",
        UpdateEmail = "update_email",
        ResetPassword = "reset_password",
        DeleteAccount = "delete_account",
        PlcOperation = "plc_operation",
        SignIn = "sign_in",
    }
}

/// Keyed, because a copy of the table would let 50 bits be guessed.
fn digest(config: &Config, purpose: Purpose, code: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, config.keys.cookie.as_bytes());
    // Case, spaces and the hyphen do not matter.
    let symbols: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    let (first, second) = symbols.split_at(symbols.len() / 2);
    let text = format!("mailed code {} {}", purpose.as_str(), format!("{first}-{second}").to_ascii_uppercase());
    hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}

/// A reset is charged to the address that was typed, so that it runs out alike whether or not an account has it.
pub async fn charge_reset(meter: &Meter, email: &str) -> Result<()> {
    meter.charge_chosen(Bucket::MAIL, &budget_name(Purpose::ResetPassword, email)).await
}

/// The budget is against unwanted mail, so a code that was used costs nothing. Call this only once its use is
/// committed, as a code that is good again could be refunded again.
pub async fn refund(meter: &Meter, account: &Account, purpose: Purpose) {
    match purpose {
        Purpose::ResetPassword => meter.give_back_chosen(Bucket::MAIL, &budget_name(purpose, &account.email)).await,
        _ => meter.give_back(Bucket::MAIL, &budget_name(purpose, account.did.as_str()), 1).await,
    }
}

pub fn budget_name(purpose: Purpose, recipient: &str) -> String {
    format!("{} {recipient}", purpose.as_str())
}

pub async fn store(
    config: &Config,
    tx: &Tx,
    id: AccountId,
    purpose: Purpose,
    code: &str,
    sent: Timestamp,
) -> Result<()> {
    let sql = "INSERT INTO email_codes (account_id, purpose, digest, expires_at) VALUES ($1, $2, $3, $4)
        ON CONFLICT (account_id, purpose) DO UPDATE SET digest = $3, expires_at = $4";
    tx.execute(sql, &[&id, &purpose.as_str(), &digest(config, purpose, code), &(sent + LIFETIME)]).await.map(drop)
}

/// Uses up a code. It is good again if the transaction rolls back.
pub async fn spend(config: &Config, tx: &Tx, account_id: AccountId, purpose: Purpose, offered: &str) -> Result<()> {
    let sql = "DELETE FROM email_codes WHERE digest = $1 AND account_id = $2
        RETURNING account_id, expires_at > now() AS is_live";
    live(tx.query_opt(sql, &[&digest(config, purpose, offered), &account_id]).await?).map(drop)
}

/// The account to which a live code was sent.
pub(super) async fn owner(accounts: &Accounts, purpose: Purpose, offered: &str) -> Result<AccountId> {
    let sql = "SELECT account_id, expires_at > now() AS is_live FROM email_codes WHERE digest = $1";
    live(accounts.db.query_opt(sql, &[&digest(accounts.config, purpose, offered)]).await?)
}

fn live(found: Option<Row>) -> Result<AccountId> {
    let row = found.ok_or_else(|| Kind::InvalidToken.because("Token is invalid"))?;
    if row.get("is_live") { Ok(row.get("account_id")) } else { Err(Kind::ExpiredToken.because("Token is expired")) }
}

pub(super) async fn void_all(tx: &Tx, account_id: AccountId) -> Result<()> {
    tx.execute("DELETE FROM email_codes WHERE account_id = $1", &[&account_id]).await.map(drop)
}
