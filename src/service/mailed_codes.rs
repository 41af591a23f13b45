//! Mailing a code to an account, and the steps of signing in and of a reset that send one.

use std::time::Duration;

use jiff::Timestamp;
use protocol::crypto::random;
use serde_json::json;

use crate::{
    base::{
        audit::Actor,
        db::Tx,
        error::{Error, Kind, Result},
        ratelimit::{Bucket, Meter},
    },
    store::{
        Stores,
        account::{
            self, Account,
            code::{self, LIFETIME, LIFETIME_MINUTES, Purpose, budget_name, store},
            email,
            factors::{self, Factors, due, verify},
            password::SignedIn,
            staff::{self, Power},
        },
        mail::{self, Letter, outbox::Handover},
    },
};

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

/// Mails a code, within the account's budget for codes of that purpose.
pub async fn send_metered(stores: &Stores, meter: &Meter, account: &Account, purpose: Purpose) -> Result<()> {
    charge(meter, account, purpose).await?;
    send(stores, account, purpose).await
}

/// As [`send_metered`], and waits to hear from the mail server.
pub async fn send_now(stores: &Stores, meter: &Meter, account: &Account, purpose: Purpose) -> Result<Handover> {
    charge(meter, account, purpose).await?;
    let (tx, letter) = write(stores, account, purpose).await?;
    mail::send_now(stores.mailer, tx, letter, LIFETIME).await
}

protocol::words! {
    /// The mail that staff may send again. Other codes follow a step that only the owner can take.
    pub enum Resend {
        ConfirmEmail = "confirm-email",
        ResetPassword = "reset-password",
    }
}

/// Mails a new code whatever is left of the account's budget.
pub async fn resend(stores: &Stores, account: &Account, which: Resend, actor: &Actor) -> Result<()> {
    let purpose = match which {
        Resend::ConfirmEmail if account.email_confirmed => {
            return Err(Error::invalid("The address is confirmed already"));
        }
        Resend::ConfirmEmail => Purpose::ConfirmEmail,
        Resend::ResetPassword => Purpose::ResetPassword,
    };
    let ((tx, letter), details) = (write(stores, account, purpose).await?, json!({ "kind": purpose }));
    staff::record(&tx, actor, Power::ResendMail, "atoll.accounts.resend_mail", Some(&account.did), details).await?;
    mail::send_within(stores.mailer, tx, letter, LIFETIME).await
}

async fn charge(meter: &Meter, account: &Account, purpose: Purpose) -> Result<()> {
    meter.charge(Bucket::MAIL, &budget_name(purpose, account.did.as_str()), 1).await
}

pub(super) async fn send(stores: &Stores, account: &Account, purpose: Purpose) -> Result<()> {
    let (tx, letter) = write(stores, account, purpose).await?;
    mail::send_within(stores.mailer, tx, letter, LIFETIME).await
}

/// The letter with a new code, which replaces any earlier one for the same purpose once the transaction commits.
async fn write(stores: &Stores, account: &Account, purpose: Purpose) -> Result<(Tx, Letter)> {
    let code = random::code(2, 5);
    let tx = stores.db.begin().await?;
    // Under the lock, no code goes to an address that the account has just left.
    let (_, account) = account::lock(&tx, account.id).await?;
    store(stores.accounts.config, &tx, account.id, purpose, &code, Timestamp::now()).await?;

    let [subject, effect, advice] = purpose.wording();
    let host = stores.config.server.public_url.host();
    let text = format!(
        "Enter this code to {effect} @{handle} on {host}:\n\n    {code}\n\n\
         It works once, within {LIFETIME_MINUTES} minutes. Nobody who runs the server will ask you for it.\n\n\
         If you did not ask for this code, {advice}.\n",
        handle = account.handle,
    );
    Ok((tx, Letter::new(&account.email, subject, &text).about(account.id, purpose.as_str())))
}

/// Every request for a reset takes this long, which hides whether there was a mail to queue.
const RESET_REQUEST_TIME: Duration = Duration::from_millis(300);

/// Mails a reset code if an account has this address. Neither the outcome nor its timing tells whether one does.
pub async fn request_reset(stores: &Stores, meter: &Meter, email: &str) -> Result<()> {
    mail::require_available(stores.mailer)?;
    let email = email::parse(email)?;
    meter.charge_address(Bucket::ResetRequestHourly).await?;
    code::charge_reset(meter, &email).await?;
    let done = tokio::time::Instant::now() + RESET_REQUEST_TIME;
    let account = account::find(&stores.db.conn().await?, &email).await?;
    if let Some(account) = account
        && let Err(error) = send(stores, &account, Purpose::ResetPassword).await
    {
        tracing::error!(%error, "a password reset could not be queued");
    }
    tokio::time::sleep_until(done).await;
    Ok(())
}

/// The check for `createSession`, where the code comes with the password or not at all.
pub async fn require(stores: &Stores, meter: &Meter, signed_in: &SignedIn, offered: Option<&str>) -> Result<()> {
    let Some(factors) = due(stores.accounts.db, signed_in).await? else { return Ok(()) };
    match offered.filter(|code| !code.trim().is_empty()) {
        Some(code) => verify(stores.accounts, meter, &signed_in.account, code).await.map(drop),
        None => {
            prompt(stores, meter, &signed_in.account, factors).await?;
            Err(Kind::AuthFactorTokenRequired.because(factors.instructions()))
        }
    }
}

/// Mails a code if the account uses them. Trouble with mail stops only someone who has no other way in.
async fn prompt(stores: &Stores, meter: &Meter, account: &Account, factors: Factors) -> Result<()> {
    if !factors.emailed_codes {
        return Ok(());
    }
    let sent = send_metered(stores, meter, account, Purpose::SignIn).await;
    if factors.needs_recovery() { Ok(()) } else { sent }
}

pub async fn set_emailed_codes(stores: &Stores, account: &Account, on: bool) -> Result<()> {
    if on {
        mail::require_available(stores.mailer)?;
    }
    factors::set_emailed_codes(stores.accounts, account, on).await
}
