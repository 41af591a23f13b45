//! Outgoing mail. A letter is queued in the transaction that causes it, and a worker delivers it.

pub mod history;
pub mod outbox;
mod smtp;

use std::time::Duration;

use outbox::Handover;
use protocol::crypto::random;
use serde::{Deserialize, Serialize};
use smtp::Smtp;
pub use smtp::SmtpFailure;
use tokio::sync::{Notify, Semaphore};

use crate::base::{
    config::Config,
    db::{AccountId, Db, Tx},
    error::{Kind, Result},
    vault::Vault,
};

/// How long a letter without a code is worth retrying.
const NOTICE_LIFETIME: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// A message, in plain text unless it says otherwise.
#[derive(Serialize, Deserialize)]
pub struct Letter {
    /// The same in every attempt, so that a receiver can drop a duplicate.
    id: String,
    to: String,
    subject: String,
    text: String,
    pub is_html: bool,
    /// The account in whose history it goes, and its kind there.
    #[serde(skip)]
    about: Option<(AccountId, &'static str)>,
}

impl Letter {
    pub fn new(to: &str, subject: &str, text: &str) -> Self {
        let subject = subject.replace(char::is_control, " ");
        Self { id: random::hex::<16>(), to: to.to_owned(), subject, text: text.to_owned(), is_html: false, about: None }
    }

    pub fn about(self, account: AccountId, kind: &'static str) -> Self {
        Self { about: Some((account, kind)), ..self }
    }
}

enum Delivery {
    Smtp(Box<Smtp>),
    /// Under `atoll dev`, without a mail server.
    Log,
    Nowhere,
}

pub struct Mailer {
    pub db: &'static Db,
    pub vault: &'static Vault,
    route: Delivery,
    /// Wakes the worker.
    pub queued: Notify,
    /// Bounds the deliveries that someone waits for.
    awaited: Semaphore,
}

impl Mailer {
    pub fn new(config: &Config, db: &'static Db, vault: &'static Vault) -> Result<Self> {
        let route = match (&config.mail.smtp, &config.mail.from) {
            (Some(url), Some(from)) => Delivery::Smtp(Box::new(Smtp::new(config, url, from)?)),
            _ if config.is_dev() => Delivery::Log,
            _ => Delivery::Nowhere,
        };
        Ok(Self { db, vault, route, queued: Notify::new(), awaited: Semaphore::new(outbox::BATCH as usize) })
    }

    pub fn is_available(&self) -> bool {
        !matches!(self.route, Delivery::Nowhere)
    }

    /// Connects and signs in, if there is a mail server. It sends nothing.
    pub async fn probe(&self) -> Option<Result<(), SmtpFailure>> {
        let Delivery::Smtp(smtp) = &self.route else { return None };
        Some(smtp.probe().await)
    }

    /// One attempt, past the outbox.
    pub async fn deliver(&self, letter: &Letter) -> Result<(), SmtpFailure> {
        match &self.route {
            Delivery::Smtp(smtp) => smtp.send(letter).await,
            Delivery::Log => {
                let Letter { to, subject, text, .. } = letter;
                // Quoted, so that no line of it passes for one of the log's own.
                let lines: Vec<_> =
                    text.lines().map(|line| format!("  | {}", line.replace(char::is_control, " "))).collect();
                tracing::info!("mail to {to}: {subject}\n{}", lines.join("\n"));
                Ok(())
            }
            Delivery::Nowhere => Err(SmtpFailure::passing("ATOLL_EMAIL_SMTP_URL is not set")),
        }
    }
}

pub fn require_available(mailer: &Mailer) -> Result<()> {
    let refusal = || Kind::ServiceUnavailable.because("This server is not set up to send mail; ask its operator");
    mailer.is_available().then_some(()).ok_or_else(refusal)
}

/// Queues a letter in a transaction that goes on. The worker finds it at its next look.
pub async fn queue(mailer: &Mailer, tx: &Tx, letter: Letter) -> Result<()> {
    outbox::push(mailer.vault, tx, &letter, NOTICE_LIFETIME, Duration::ZERO).await.map(drop)
}

/// Queues a letter and commits `tx`.
pub async fn send(mailer: &Mailer, tx: Tx, letter: Letter) -> Result<()> {
    send_within(mailer, tx, letter, NOTICE_LIFETIME).await
}

/// As [`send`], for a letter that is useless after `lifetime`.
pub async fn send_within(mailer: &Mailer, tx: Tx, letter: Letter, lifetime: Duration) -> Result<()> {
    require_available(mailer)?;
    outbox::push(mailer.vault, &tx, &letter, lifetime, Duration::ZERO).await?;
    tx.commit().await?;
    mailer.queued.notify_one();
    Ok(())
}

/// As [`send_within`], but makes the first attempt itself, for someone who is to be told how it went.
pub async fn send_now(mailer: &Mailer, tx: Tx, letter: Letter, lifetime: Duration) -> Result<Handover> {
    require_available(mailer)?;
    let Ok(_turn) = mailer.awaited.try_acquire() else {
        return send_within(mailer, tx, letter, lifetime).await.map(|()| Handover::Waiting);
    };
    let row = outbox::push(mailer.vault, &tx, &letter, lifetime, outbox::LEASE).await?;
    tx.commit().await?;
    outbox::attempt(mailer, &row).await
}
