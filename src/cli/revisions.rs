use std::time::Duration;

use anyhow::Result;

use super::{Which, limit, period, print};
use crate::{
    app::App,
    base::audit::Actor,
    store::repo::history::{self, REVISIONS_LIMIT},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drop one batch of a repository's oldest revisions, for good. Revisions that retained events name are kept.
    Prune {
        #[command(flatten)]
        which: Which,
        /// The most revisions to drop.
        #[arg(long, default_value_t = REVISIONS_LIMIT, value_parser = limit(REVISIONS_LIMIT))]
        limit: u32,
        /// Keep revisions younger than this. Unset, it is seven days, or the host's history retention if longer.
        #[arg(long, value_parser = period())]
        retention_seconds: Option<Duration>,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Prune { which, limit, retention_seconds } = self;
        let age = retention_seconds.unwrap_or(app.config.repos.history_retention.max(Duration::from_hours(7 * 24)));
        let account = which.find(app).await?;
        print(&history::prune_revisions(app.repos.db, &Actor::Operator, (account.id, &account.did), limit, age).await?)
    }
}
