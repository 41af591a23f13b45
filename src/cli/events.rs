use std::time::Duration;

use anyhow::Result;

use super::{limit, period, print};
use crate::{
    app::App,
    base::audit::Actor,
    store::firehose::retention::{self, ADVANCE_MAX, PRUNE_LIMIT},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete one batch of the oldest events.
    Prune {
        /// The most events to delete.
        #[arg(long, default_value_t = PRUNE_LIMIT, value_parser = limit(PRUNE_LIMIT))]
        limit: u32,
        /// Keep events younger than this. Unset, it is seven days, or the host's retention or replay window if longer.
        #[arg(long, value_parser = period())]
        retention_seconds: Option<Duration>,
    },
    /// Move the sequence forward, past a relay's cursor. It never moves back.
    Advance {
        /// The next event gets a higher number than this.
        #[arg(long, value_name = "SEQ", value_parser = clap::value_parser!(i64).range(1..=ADVANCE_MAX))]
        to: i64,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Prune { limit, retention_seconds } => {
                let settings = &app.config.firehose;
                let age = retention_seconds.unwrap_or(settings.retention().max(settings.default_retention()));
                print(&retention::prune(app.firehose.db, &Actor::Operator, limit, age).await?)
            }
            Self::Advance { to } => print(&retention::advance(app.firehose.db, &Actor::Operator, to).await?),
        }
    }
}
