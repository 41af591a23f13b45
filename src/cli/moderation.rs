use anyhow::Result;
use codec::Did;

use super::{limit, print};
use crate::{app::App, serve::xrpc::page, service::moderation::history};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print one page of the audit log, the oldest entry first.
    History {
        /// Only the entries about this account, which may have been deleted.
        #[arg(long)]
        did: Option<Did>,
        /// The most entries to print.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// Start after this entry: the cursor of the previous page.
        #[arg(long, value_name = "ID", default_value_t = 0, value_parser = clap::value_parser!(i64).range(0..))]
        after: i64,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::History { did, limit, after } = self;
        let entries = history::page(&app.db.conn().await?, did.as_ref(), after, limit.into()).await?;
        print(&page("entries", &entries, limit.into(), |last| last.id.to_string().into()))
    }
}
