//! `atoll repos announce`.

use anyhow::Result;
use codec::Did;
use serde_json::json;

use super::{limit, print, progress::Progress, which};
use crate::{
    app::App,
    service::relay::announce::{self, Revision},
};

#[derive(clap::Args)]
pub struct Announce {
    /// A DID, handle or email address.
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "after"])]
    account: Option<String>,
    /// Every account, in the order of their DIDs.
    #[arg(long)]
    all: bool,
    /// With --all, go on after this account.
    #[arg(long, value_name = "DID")]
    after: Option<Did>,
    /// With --all, the most accounts in a second. Each makes three events, and relays limit those.
    #[arg(long, default_value_t = 10, value_parser = limit(1000))]
    per_second: u32,
    /// Sign the repository again at a fresh revision, for relays that have seen commits which were since lost.
    #[arg(long)]
    resign: bool,
}

impl Announce {
    pub async fn run(self, app: &App) -> Result<()> {
        let revision = if self.resign { Revision::Fresh } else { Revision::Current };
        let line = Progress::default();
        let progress = move |count: u64| line.show(format_args!("{count} announced"));
        let announced = match &which::did(app, self.account).await? {
            Some(did) => announce::one(app, did, revision).await.map(|()| 1),
            None => announce::all(app, self.after.as_ref(), revision, self.per_second, progress).await,
        };
        print(&json!({ "announced": announced? }))
    }
}
