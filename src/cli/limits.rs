use anyhow::{Result, anyhow};
use serde_json::json;

use super::print;
use crate::{
    app::App,
    base::audit::Actor,
    service::limits::{self, Limit, Subject},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give one subject its own quotas or rate limits, on every node and without a restart.
    Set {
        /// An account's DID, handle or email address, an IP address or CIDR network, or an OAuth client_id.
        subject: String,
        /// Settings with their values, such as ATOLL_BLOB_MAX_ACCOUNT_BYTES=100GB.
        #[arg(required = true, value_name = "NAME=VALUE", value_parser = change)]
        changes: Vec<(Limit, Option<u64>)>,
    },
    /// Show the limits that a subject has of its own.
    Show {
        /// An account, network or client_id. Without it, every subject that has any.
        subject: Option<String>,
    },
    /// Leave a subject's limits to the settings again.
    Clear {
        /// An account, network or client_id.
        subject: String,
        /// Only these settings.
        #[arg(value_name = "NAME", value_parser = Limit::parse)]
        names: Vec<Limit>,
    },
}

fn change(text: &str) -> Result<(Limit, Option<u64>)> {
    let (name, value) = text.split_once('=').ok_or_else(|| anyhow!("it must be NAME=VALUE"))?;
    let limit = Limit::parse(name)?;
    Ok((limit, Some(limit.size(value)?)))
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let (Self::Set { subject, .. } | Self::Clear { subject, .. } | Self::Show { subject: Some(subject) }) = &self
        else {
            return print(&json!({ "subjects": limits::list(&app.db.conn().await?).await? }));
        };
        let subject = Subject::find(&app.db.conn().await?, subject).await?;
        match self {
            Self::Set { changes, .. } => limits::set(app.db, &subject, &changes, &Actor::Operator).await?,
            Self::Clear { names, .. } => limits::clear(app.db, &subject, &names, &Actor::Operator).await?,
            Self::Show { .. } => {}
        }
        let limits = limits::own(&app.db.conn().await?, &subject).await?;
        print(&json!({ "subject": subject.to_string(), "limits": limits }))
    }
}
