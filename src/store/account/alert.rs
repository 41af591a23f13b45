//! Security mail, which tells the owner of a change that an intruder would make.
//!
//! It quotes no name that was typed, as the address may be a stranger's, who must not get someone's advertising.

use jiff::Timestamp;

use super::{Accounts, by_id, not_found};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::Result,
    },
    store::mail::{self, Letter},
};

/// Each kind has its own count, so that a harmless change cannot be repeated to hide another.
const DAILY_MAX: i32 = 10;

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Password,
    Locked,
    /// For the old address. It names the new one.
    AddressLeft(&'a str),
    AddressTaken,
    Authenticator {
        on: bool,
    },
    EmailedCodes {
        on: bool,
    },
    RecoveryCodes,
    FactorsReset,
    PasskeyAdded,
    PasskeyRemoved,
    AppPassword,
    RotationKeys,
    Deletion,
}

impl Change<'_> {
    /// The name under which it is counted, and the mail's subject.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Password => ("password", "Your password was changed"),
            Self::Locked => ("locked", "Your account was locked to keep an intruder out"),
            Self::AddressLeft(_) => ("address_left", "Your email address was changed"),
            Self::AddressTaken => ("address_taken", "This is now your account's email address"),
            Self::Authenticator { on: true } => ("totp_on", "An authenticator app was set up"),
            Self::Authenticator { on: false } => ("totp_off", "Your authenticator app was turned off"),
            Self::EmailedCodes { on: true } => ("codes_on", "Emailed sign-in codes were turned on"),
            Self::EmailedCodes { on: false } => ("codes_off", "Emailed sign-in codes were turned off"),
            Self::RecoveryCodes => ("recovery_codes", "Your recovery codes were replaced"),
            Self::FactorsReset => ("factors_reset", "Your second factors and passkeys were removed"),
            Self::PasskeyAdded => ("passkey_added", "A passkey was added"),
            Self::PasskeyRemoved => ("passkey_removed", "A passkey was removed"),
            Self::AppPassword => ("app_password", "An app password was created"),
            // The directory has the last word, and the owner may be the one who sends it there.
            Self::RotationKeys => ("rotation_keys", "A change to the keys of your identity was requested"),
            Self::Deletion => ("deletion", "Your account was deleted"),
        }
    }

    fn advice(self, site: &str) -> String {
        match self {
            Self::AddressLeft(new) => format!(
                "Its mail now goes to {new}.\n\nIf you did not ask for this, tell the operator of {site} at once."
            ),
            Self::Locked => format!("To sign in again, choose a new password:\n\n    {site}/account/reset"),
            Self::AddressTaken => "If the account is not yours, you can ignore this message.".into(),
            Self::Deletion => format!("If you did not ask for this, contact the operator of {site}."),
            Self::RotationKeys => format!(
                "Whoever holds such a key can move your account to another server.\n\n\
                 If you did not ask for this, tell the operator of {site} at once: \
                 it can be undone for 72 hours at most."
            ),
            _ => format!(
                "If you did not ask for this, reset your password now:\n\n    {site}/account/reset\n\n\
                 Then check your passkeys and apps:\n\n    {site}/account/security"
            ),
        }
    }
}

/// Queues the mail for the address that the account has in `tx`, so it goes out only if the change commits. A host
/// without a mail server makes the change all the same.
pub async fn queue(accounts: &Accounts, tx: &Tx, id: AccountId, change: Change<'_>) -> Result<()> {
    if !accounts.mailer.is_available() {
        return Ok(());
    }
    let account = by_id(tx, id).await?.ok_or_else(not_found)?;
    let (kind, subject) = change.wording();
    let sql = "INSERT INTO security_mail AS m (account_id, kind) VALUES ($1, $2) ON CONFLICT (account_id, kind)
        DO UPDATE SET day = current_date, sent = CASE WHEN m.day = current_date THEN m.sent + 1 ELSE 1 END RETURNING sent";
    let ending = match tx.query_one(sql, &[&id, &kind]).await?.get::<_, i32>("sent") {
        ..DAILY_MAX => "",
        DAILY_MAX => "\nThis has happened often today, so we will not report it again until tomorrow.\n",
        _ => return Ok(()),
    };
    let site = &accounts.config.server.public_url;
    let text = format!(
        "{subject}.\n\nAccount: @{handle} on {host}\nTime: {time}\n\n{advice}\n{ending}",
        handle = account.handle,
        host = site.host(),
        time = Timestamp::now().strftime("%-d %B %Y, %H:%M UTC"),
        advice = change.advice(site.as_str()),
    );
    mail::queue(accounts.mailer, tx, Letter::new(&account.email, subject, &text)).await
}
