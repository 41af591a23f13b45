//! Whether an account is served: deactivation, takedown and deletion. Each change is announced as it commits.

use jiff::Timestamp;
use serde_json::json;

use super::{Account, app_password, audit, session, words};
use crate::{
    app::App,
    error::{Kind, Result},
    firehose::{self, Event, Hosting},
    moderation::audit::Actor,
};

words! {
    pub enum Status {
        /// The PLC directory has yet to accept its DID.
        Pending = "pending",
        Active = "active",
        Deactivated = "deactivated",
        Takendown = "takendown",
    }
}

impl Status {
    pub fn is_active(self) -> bool {
        self == Self::Active
    }

    /// The protocol's `status` field, which an active account lacks.
    pub fn inactive(self) -> Option<Self> {
        Some(self).filter(|status| !status.is_active())
    }

    pub fn refuse_takedown(self) -> Result<()> {
        if self == Self::Takendown { Err(Kind::AccountTakedown.because("Account has been taken down")) } else { Ok(()) }
    }

    pub fn require_active(self) -> Result<()> {
        self.refuse_takedown()?;
        if self.is_active() { Ok(()) } else { Err(Kind::AccountDeactivated.because("Account is deactivated")) }
    }
}

impl Account {
    pub fn status_event(&self) -> Event {
        let hosting = match self.status {
            Status::Active => Hosting::Active,
            Status::Pending | Status::Deactivated => Hosting::Deactivated,
            Status::Takendown => Hosting::Takendown,
        };
        Event::account(self.id, &self.did, hosting)
    }
}

#[derive(Default)]
pub struct Deactivation {
    /// Advice that is stored and never acted on.
    pub delete_after: Option<Timestamp>,
    /// Also ends every OAuth grant and app password.
    pub revoke_apps: bool,
}

pub async fn deactivate(app: &App, account: &Account, how: Deactivation, actor: Option<&Actor>) -> Result<()> {
    let tx = app.db.begin().await?;
    let mut account = super::lock(&tx, account.id).await?;
    let sql = "UPDATE accounts SET deactivated_at = coalesce(deactivated_at, now()), delete_after = $2
        WHERE id = $1 RETURNING status";
    account.status = tx.query_one(sql, &[&account.id, &how.delete_after]).await?.get(0);
    if how.revoke_apps {
        session::end_of_kinds(&tx, account.id, &[session::Kind::Oauth]).await?;
        app_password::revoke_all(&tx, account.id).await?;
    }
    audit(&tx, actor, "account.deactivate", Some(&account.did), json!({})).await?;
    firehose::commit(app, tx, &[account.status_event()]).await
}

/// Takes the account down under `reference`, or with `None` restores it.
pub async fn set_takedown(app: &App, account: &Account, reference: Option<&str>, actor: Option<&Actor>) -> Result<()> {
    let tx = app.db.begin().await?;
    let mut account = super::lock(&tx, account.id).await?;
    let before = account.status;
    let sql = "UPDATE accounts SET takedown_ref = $2 WHERE id = $1 RETURNING status";
    account.status = tx.query_one(sql, &[&account.id, &reference]).await?.get(0);
    if reference.is_some() {
        session::wind_down(&tx, account.id).await?;
    }
    let operation = if reference.is_some() { "account.takedown" } else { "account.restore" };
    let details = json!({ "ref": reference, "before": before, "after": account.status });
    audit(&tx, actor, operation, Some(&account.did), details).await?;
    firehose::commit(app, tx, &[account.status_event()]).await
}
