//! Second factors. While an account has one, its main password alone opens no session; app passwords are unaffected.

pub mod passkey;
pub mod pending;
pub mod recovery;
pub mod totp;

use serde::Serialize;
use serde_json::json;

use super::{
    Account, Accounts, Lock,
    alert::{self, Change},
    code::{self, Purpose},
    password::SignedIn,
    staff::{self, Power},
};
use crate::base::{
    audit::Actor,
    db::{AccountId, Conn, Db, Tx},
    error::{Error, Kind, Result},
    ratelimit::Meter,
};

/// Wrong codes in a row before the first pause, and between two pauses.
const ATTEMPTS: i32 = 5;
const FIRST_PAUSE_MINUTES: i32 = 5;
const LONGEST_PAUSE_MINUTES: i32 = 60;

/// What an account has turned on.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Factors {
    pub emailed_codes: bool,
    /// They come back once the new address is confirmed.
    #[serde(skip)]
    pub emailed_codes_paused: bool,
    pub totp: bool,
    pub passkeys: bool,
    pub recovery_codes: i32,
}

impl Factors {
    pub async fn of(conn: &Conn, account_id: AccountId) -> Result<Self> {
        let sql = "SELECT emailed_codes, emailed_codes_paused, totp_secret IS NOT NULL AS totp,
                          EXISTS (SELECT FROM passkeys WHERE account_id = $1) AS passkeys,
                          cardinality(recovery_hashes) AS recovery_codes
                   FROM second_factors JOIN accounts a ON a.id = account_id WHERE account_id = $1";
        Ok(conn.query_opt(sql, &[&account_id]).await?.map_or_else(Self::default, |row| Self {
            emailed_codes: row.get("emailed_codes"),
            emailed_codes_paused: row.get("emailed_codes_paused"),
            totp: row.get("totp"),
            passkeys: row.get("passkeys"),
            recovery_codes: row.get("recovery_codes"),
        }))
    }

    pub fn any(self) -> bool {
        self.emailed_codes || self.needs_recovery()
    }

    /// Whether a lost device could lock the owner out.
    pub fn needs_recovery(self) -> bool {
        self.totp || self.passkeys
    }

    pub fn instructions(self) -> &'static str {
        match self {
            Self { totp: true, emailed_codes: true, .. } => {
                "Enter the code from your authenticator app, an emailed code, or a recovery code."
            }
            Self { totp: true, .. } => "Enter the code from your authenticator app, or a recovery code.",
            Self { emailed_codes: true, .. } => "Enter the sign-in code that is sent to your email address.",
            _ => "Use your passkey or enter a recovery code. An app that cannot use passkeys needs an app password.",
        }
    }
}

/// The factors of which one must follow this password, if any.
pub async fn due(db: &Db, signed_in: &SignedIn) -> Result<Option<Factors>> {
    if signed_in.app_password.is_some() {
        return Ok(None);
    }
    Ok(Some(Factors::of(&db.conn().await?, signed_in.account.id).await?).filter(|factors| factors.any()))
}

/// Where a right code came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Authenticator,
    MailOrRecovery,
}

/// Spends a code of any kind that the account has turned on.
pub async fn verify(accounts: &Accounts, meter: &Meter, account: &Account, offered: &str) -> Result<Source> {
    let tx = accounts.db.begin().await?;
    // Guesses wait for each other here, so that every one is counted.
    let sql = "SELECT ceil(extract(epoch FROM locked_until - now()))::int8
               FROM second_factors WHERE account_id = $1 FOR NO KEY UPDATE";
    let row = tx.query_opt(sql, &[&account.id]).await?.ok_or_else(wrong_code)?;
    if let Some(seconds @ 1..) = row.get::<_, Option<i64>>(0).map(|seconds| seconds.max(0) as u64) {
        let message = format!("Too many wrong codes ({ATTEMPTS} in a row). Try again in {} min.", seconds.div_ceil(60));
        return Err(Kind::RateLimitExceeded.because(message).retry_after(seconds));
    }
    let by_authenticator = totp::spend(accounts, &tx, account, offered).await?;
    let right = by_authenticator
        || recovery::spend(&tx, account, offered).await?
        || (account.emailed_codes && spend_emailed(accounts, &tx, account, offered).await?);
    if right {
        tx.commit_after("UPDATE second_factors SET failures = 0 WHERE account_id = $1", &[&account.id]).await?;
        // The owner asked for the mail, whichever factor they then used.
        if account.emailed_codes {
            code::refund(meter, account, Purpose::SignIn).await;
        }
        return Ok(if by_authenticator { Source::Authenticator } else { Source::MailOrRecovery });
    }
    let sql = "UPDATE second_factors SET failures = failures + 1, locked_until = CASE WHEN (failures + 1) % $2 = 0
                   THEN now() + make_interval(mins => least((failures + 1) / $2 * $3, $4)) END
               WHERE account_id = $1";
    tx.commit_after(sql, &[&account.id, &ATTEMPTS, &FIRST_PAUSE_MINUTES, &LONGEST_PAUSE_MINUTES]).await?;
    Err(wrong_code())
}

async fn spend_emailed(accounts: &Accounts, tx: &Tx, account: &Account, offered: &str) -> Result<bool> {
    match code::spend(accounts.config, tx, account.id, Purpose::SignIn, offered).await {
        Err(error) if matches!(error.kind(), Kind::InvalidToken | Kind::ExpiredToken) => Ok(false),
        other => other.map(|()| true),
    }
}

/// The Bluesky app knows a wrong code by the first three words.
fn wrong_code() -> Error {
    Kind::InvalidToken.because("Token is invalid: the code is wrong, has expired, or was used before")
}

pub async fn set_emailed_codes(accounts: &Accounts, account: &Account, on: bool) -> Result<()> {
    let tx = begin_change(accounts.db, account).await?;
    let before = Factors::of(&tx, account.id).await?;
    if on != before.emailed_codes || before.emailed_codes_paused {
        alert::queue(accounts, &tx, account.id, Change::EmailedCodes { on }).await?;
    }
    let sql = "UPDATE accounts SET emailed_codes = $2 WHERE id = $1 AND (NOT $2 OR email_confirmed_at IS NOT NULL)";
    if tx.execute(sql, &[&account.id, &on]).await? == 0 {
        return Err(Error::invalid("Confirm your email address before you turn on emailed codes"));
    }
    let sql = "UPDATE second_factors SET emailed_codes_paused = false WHERE account_id = $1";
    tx.commit_after(sql, &[&account.id]).await.map(drop)
}

/// Sign-in codes for a mistyped address would lock the owner out, so they wait until it is confirmed.
pub(super) async fn pause_emailed_codes(lock: Lock<'_>) -> Result<()> {
    lock.tx().execute("UPDATE accounts SET emailed_codes = false WHERE id = $1", &[&lock.id()]).await?;
    let sql = "UPDATE second_factors SET emailed_codes_paused = true WHERE account_id = $1";
    lock.tx().execute(sql, &[&lock.id()]).await.map(drop)
}

pub(super) async fn resume_emailed_codes(lock: Lock<'_>) -> Result<()> {
    let sql = "UPDATE second_factors SET emailed_codes_paused = false WHERE account_id = $1 AND emailed_codes_paused";
    if lock.tx().execute(sql, &[&lock.id()]).await? == 1 {
        lock.tx().execute("UPDATE accounts SET emailed_codes = true WHERE id = $1", &[&lock.id()]).await?;
    }
    Ok(())
}

/// For an owner who has lost every factor. The password alone signs in again.
pub async fn reset(accounts: &Accounts, account: &Account, actor: &Actor) -> Result<Factors> {
    let tx = begin_change(accounts.db, account).await?;
    let before = Factors::of(&tx, account.id).await?;
    if before.any() {
        alert::queue(accounts, &tx, account.id, Change::FactorsReset).await?;
    }
    tx.execute("DELETE FROM second_factors WHERE account_id = $1", &[&account.id]).await?;
    tx.execute("UPDATE accounts SET emailed_codes = false WHERE id = $1", &[&account.id]).await?;
    let details = json!({ "before": before });
    staff::record(&tx, actor, Power::Manage, "atoll.accounts.reset_factors", Some(&account.did), details).await?;
    tx.commit().await?;
    Ok(before)
}

/// A transaction in which the account is locked, and has its row of factors.
async fn begin_change(db: &Db, account: &Account) -> Result<Tx> {
    let tx = db.begin().await?;
    super::lock(&tx, account.id).await?;
    tx.execute("INSERT INTO second_factors (account_id) VALUES ($1) ON CONFLICT DO NOTHING", &[&account.id]).await?;
    Ok(tx)
}
