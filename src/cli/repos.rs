use super::announce::Announce;
use crate::{app::App, error::Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Emit #identity, #account and #sync again, for a relay that has lost track of an account.
    Announce(Announce),
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Announce(announce) => announce.run(app).await,
        }
    }
}
