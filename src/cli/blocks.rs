use std::time::Duration;

use anyhow::Result;

use super::{limit, period, print};
use crate::{
    app::App,
    base::audit::Actor,
    store::repo::history::{self, BLOCKS_LIMIT},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete one batch of the record versions that `revisions prune` released.
    Prune {
        /// The most blocks to delete.
        #[arg(long, default_value_t = 500, value_parser = limit(BLOCKS_LIMIT))]
        limit: u32,
        /// Keep blocks younger than this.
        #[arg(long, default_value = "86400", value_parser = period())]
        grace_seconds: Duration,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Prune { limit, grace_seconds } = self;
        print(&history::prune_blocks(app.repos.db, &Actor::Operator, limit, grace_seconds).await?)
    }
}
