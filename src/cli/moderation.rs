use anyhow::Result;
use codec::AtUri;
use jiff::Timestamp;
use serde_json::json;

use super::{limit, print, time};
use crate::{
    app::App,
    base::audit::Actor,
    serve::xrpc::page,
    service::moderation::{
        bulk,
        history::{self, Filter, Order},
        subject::{self, Measure},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print one page of the audit log, the oldest entry first.
    History {
        /// Only the entries about this account. One that has been deleted is known by its DID.
        #[arg(long, alias = "did")]
        account: Option<String>,
        /// Only what this person did: an account, a service's DID, `operator`, `admin` or `worker`.
        #[arg(long, value_name = "PERSON")]
        by: Option<String>,
        /// Only operations with these words in their name, such as `takedown` or `accounts.delete`.
        #[arg(long)]
        action: Option<String>,
        /// Only entries from this time on, such as 2026-03-01 or 2026-03-01T09:30. Without an offset it is in UTC.
        #[arg(long, value_name = "TIME", value_parser = time)]
        since: Option<Timestamp>,
        /// Only entries before this time.
        #[arg(long, value_name = "TIME", value_parser = time)]
        until: Option<Timestamp>,
        /// Print the newest entry first.
        #[arg(long)]
        newest_first: bool,
        /// The most entries to print.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// Start after this entry: the cursor of the previous page.
        #[arg(long, value_name = "ID", value_parser = clap::value_parser!(i64).range(0..))]
        after: Option<i64>,
    },
    /// List the bulk takedowns that can still be undone, the newest first.
    BulkTakedowns {
        /// The most to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
    },
    /// Hide a record.
    TakedownRecord {
        /// Its at:// URI.
        uri: AtUri,
        /// A case number or note, which is kept with the takedown.
        #[arg(long = "ref", value_name = "TEXT")]
        reference: Option<String>,
    },
    /// Lift a record's takedown.
    RestoreRecord {
        /// Its at:// URI.
        uri: AtUri,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::History { account, by, action, since, until, newest_first, limit, after } => {
                let filter = Filter { by, action, account, since, until };
                let order = if newest_first { Order::NewestFirst } else { Order::OldestFirst };
                let entries = history::page(app.db, &filter, order, after, limit, &Actor::Operator).await?;
                if entries.is_empty() && after.is_none() {
                    eprintln!("No entry matches.");
                }
                print(&page("entries", &entries, limit.into(), |last| last.id.to_string().into()))
            }
            Self::BulkTakedowns { limit } => {
                print(&json!({ "takedowns": bulk::takedowns(&app.db.conn().await?, limit, &Actor::Operator).await? }))
            }
            Self::TakedownRecord { uri, reference } => {
                set_takedown(app, uri, Measure { applied: true, reference }).await
            }
            Self::RestoreRecord { uri } => set_takedown(app, uri, Measure { applied: false, reference: None }).await,
        }
    }
}

async fn set_takedown(app: &App, uri: AtUri, takedown: Measure) -> Result<()> {
    subject::set_record_takedown(app.db, &uri, &takedown, &Actor::Operator).await?;
    print(&subject::of_record(&app.db.conn().await?, uri).await?)
}
