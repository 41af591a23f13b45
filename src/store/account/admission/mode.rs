//! Whether the host takes new accounts. A stored mode overrides the settings.

use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        audit::{self, Actor},
        config::{Choice, Config, Setting},
        db::{Conn, copies},
        error::{Error, Result},
    },
    store::account::{
        Accounts,
        staff::{self, Power},
    },
};

protocol::words! {
    pub enum Mode {
        Open = "open",
        /// Every new account needs an invite, also one that moves in.
        Invite = "invite",
        /// Only accounts that move in, each with an invite.
        Migration = "migration",
        Closed = "closed",
    }
}

impl Choice for Mode {}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub mode: Mode,
    /// No mode is stored.
    pub from_settings: bool,
    /// Whether apps are told to ask for an invite, and accounts earn them.
    #[serde(skip)]
    pub asks_for_invites: bool,
}

impl Policy {
    pub(in crate::store::account) fn new(config: &Config, stored: Option<Mode>) -> Self {
        let settings = &config.accounts;
        let mode = stored.unwrap_or(match (settings.signup_enabled, settings.invite_required) {
            (true, false) => Mode::Open,
            (true, true) => Mode::Invite,
            (false, _) => Mode::Migration,
        });
        let asks_for_invites = stored.map_or(settings.invite_required, |mode| mode != Mode::Open);
        Self { mode, from_settings: stored.is_none(), asks_for_invites }
    }

    pub fn takes_new_dids(self) -> bool {
        matches!(self.mode, Mode::Open | Mode::Invite)
    }
}

/// This node's copy, which is good for what pages and apps show. Whatever admits an account calls `read`.
pub fn known(accounts: &Accounts) -> Policy {
    *accounts.signup_policy.lock()
}

pub async fn read(accounts: &Accounts, conn: &Conn) -> Result<Policy> {
    let row = conn.query_opt("SELECT mode FROM signup_mode", &[]).await?;
    let stored = row.map(|row| Mode::parse(row.get("mode"))).transpose().map_err(Error::internal)?;
    let policy = Policy::new(accounts.config, stored);
    *accounts.signup_policy.lock() = policy;
    Ok(policy)
}

/// `None` leaves it to the settings again. It holds at once, and returns when every node shows it too.
pub async fn set(accounts: &Accounts, mode: Option<Mode>, actor: &Actor) -> Result<Policy> {
    let tx = accounts.db.begin().await?;
    staff::permit(&tx, actor, Power::Manage, None).await?;
    let before = read(accounts, &tx).await?;
    let sql = "INSERT INTO signup_mode (mode) VALUES ($1) ON CONFLICT (single) DO UPDATE SET mode = $1";
    match mode {
        Some(mode) => tx.execute(sql, &[&mode.as_str()]).await?,
        None => tx.execute("DELETE FROM signup_mode", &[]).await?,
    };
    let after = Policy::new(accounts.config, mode);
    audit::record(&tx, actor, "atoll.signup.mode", None, json!({ "before": before, "after": after })).await?;
    tx.commit().await?;
    copies::spread().await;
    Ok(after)
}
