use anyhow::Result;

use super::{limit, print};
use crate::{
    app::App,
    base::audit::Actor,
    store::account::session::{self, PRUNE_LIMIT},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete one batch of expired sessions, the oldest first.
    Prune {
        /// The most sessions to delete.
        #[arg(long, default_value_t = PRUNE_LIMIT, value_parser = limit(1000))]
        limit: u32,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Prune { limit } = self;
        print(&serde_json::json!({ "deleted": session::prune(app.accounts.db, &Actor::Operator, limit).await? }))
    }
}
