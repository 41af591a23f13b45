//! The `ACCOUNT` of a command.

use anyhow::{Context, Result};
use codec::Did;

use crate::{
    app::App,
    store::account::{self, Account},
};

#[derive(clap::Args)]
pub struct Which {
    /// A DID, handle or email address.
    account: String,
}

impl Which {
    pub async fn find(&self, app: &App) -> Result<Account> {
        find(app, &self.account).await
    }
}

pub async fn find(app: &App, identifier: &str) -> Result<Account> {
    account::get(&app.db.conn().await?, identifier).await.with_context(|| format!("{identifier:?}"))
}

/// For a command that may name no account.
pub async fn did(app: &App, identifier: Option<String>) -> Result<Option<Did>> {
    let Some(identifier) = identifier else { return Ok(None) };
    Ok(Some(account::did_of(&app.db.conn().await?, &identifier).await?))
}
