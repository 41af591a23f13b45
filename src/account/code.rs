//! Codes that prove access to an account's mailbox. Each serves one purpose, once.

use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;

use super::{Account, words};
use crate::{
    app::App,
    crypto::random,
    db::{Row, Tx},
    error::{Kind, Result},
    mail::{self, Letter},
    ratelimit::{Bucket, Meter},
};

const LIFETIME_MINUTES: u64 = 15;
const LIFETIME: Duration = Duration::from_mins(LIFETIME_MINUTES);

words! {
    pub enum Purpose {
        ConfirmEmail = "confirm_email",
        UpdateEmail = "update_email",
        ResetPassword = "reset_password",
        DeleteAccount = "delete_account",
        PlcOperation = "plc_operation",
        SignIn = "sign_in",
    }
}

impl Purpose {
    /// The mail's subject, what its code does, and advice for someone who did not ask for it.
    fn wording(self) -> [&'static str; 3] {
        const IGNORE: &str = "you can ignore this message";
        const ALARM: &str = "someone else has access to your account, so change your password now";
        match self {
            Self::ConfirmEmail => ["Confirm your email address", "confirm the email address of", IGNORE],
            Self::UpdateEmail => ["Change your email address", "change the email address of", ALARM],
            Self::ResetPassword => ["Reset your password", "choose a new password for", IGNORE],
            Self::DeleteAccount => ["Delete your account", "delete, for good, all the data of", ALARM],
            Self::PlcOperation => ["Approve a change to your identity", "hand over or change the identity of", ALARM],
            Self::SignIn => ["Your sign-in code", "sign in as", ALARM],
        }
    }
}

/// Keyed, because a copy of the table would let 50 bits be guessed.
fn digest(app: &App, purpose: Purpose, code: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, app.config.keys.cookie.as_bytes());
    let text = format!("mailed code {} {}", purpose.as_str(), code.trim().to_ascii_uppercase());
    hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}

/// Mails a code, within the account's budget for codes of that purpose.
pub async fn send_metered(app: &App, meter: &Meter, account: &Account, purpose: Purpose) -> Result<()> {
    meter.charge(Bucket::MAIL, &budget_name(purpose, account.did.as_str()), 1).await?;
    send(app, account, purpose).await
}

/// A reset is charged to the address that was typed, so that it runs out alike whether or not an account has it.
pub(super) async fn charge_reset(meter: &Meter, email: &str) -> Result<()> {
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

fn budget_name(purpose: Purpose, recipient: &str) -> String {
    format!("{} {recipient}", purpose.as_str())
}

/// Mails a new code, which replaces any earlier one for the same purpose.
pub(super) async fn send(app: &App, account: &Account, purpose: Purpose) -> Result<()> {
    let code = random::code(2, 5);
    let tx = app.db.begin().await?;
    // Under the lock, no code goes to an address that the account has just left.
    let account = super::lock(&tx, account.id).await?;
    store(app, &tx, account.id, purpose, &code, Timestamp::now()).await?;

    let ([subject, effect, advice], host) = (purpose.wording(), app.config.server.public_url.host());
    let text = format!(
        "Enter this code to {effect} @{handle} on {host}:\n\n    {code}\n\n\
         It works once, within {LIFETIME_MINUTES} minutes. Nobody who runs the server will ask you for it.\n\n\
         If you did not ask for this code, {advice}.\n",
        handle = account.handle,
    );
    mail::send_within(app, tx, Letter::new(&account.email, subject, &text), LIFETIME).await
}

pub(super) async fn store(app: &App, tx: &Tx, id: i64, purpose: Purpose, code: &str, sent: Timestamp) -> Result<()> {
    let sql = "INSERT INTO email_codes (account_id, purpose, digest, expires_at) VALUES ($1, $2, $3, $4)
        ON CONFLICT (account_id, purpose) DO UPDATE SET digest = $3, expires_at = $4";
    tx.execute(sql, &[&id, &purpose.as_str(), &digest(app, purpose, code), &(sent + LIFETIME)]).await.map(drop)
}

/// Uses up a code. It is good again if the transaction rolls back.
pub async fn spend(app: &App, tx: &Tx, account_id: i64, purpose: Purpose, offered: &str) -> Result<()> {
    let sql = "DELETE FROM email_codes WHERE digest = $1 AND account_id = $2 RETURNING account_id, expires_at > now()";
    live(tx.query_opt(sql, &[&digest(app, purpose, offered), &account_id]).await?).map(drop)
}

/// The account to which a live code was sent.
pub(super) async fn owner(app: &App, purpose: Purpose, offered: &str) -> Result<i64> {
    let sql = "SELECT account_id, expires_at > now() FROM email_codes WHERE digest = $1";
    live(app.db.query_opt(sql, &[&digest(app, purpose, offered)]).await?)
}

fn live(found: Option<Row>) -> Result<i64> {
    let row = found.ok_or_else(|| Kind::InvalidToken.because("Token is invalid"))?;
    if row.get(1) { Ok(row.get(0)) } else { Err(Kind::ExpiredToken.because("Token is expired")) }
}

pub(super) async fn void_all(tx: &Tx, account_id: i64) -> Result<()> {
    tx.execute("DELETE FROM email_codes WHERE account_id = $1", &[&account_id]).await.map(drop)
}
