use anyhow::Result;

use super::{print, progress::Progress};
use crate::{app::App, service::identity::relocation};

#[derive(clap::Subcommand)]
pub enum Command {
    /// After a change of ATOLL_PUBLIC_URL, point each did:plc that names the old URL to the new one.
    Repoint,
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Repoint = self;
        let line = Progress::default();
        let tally =
            relocation::repoint(app.identities, move |so_far| line.show(format_args!("{} DIDs", so_far.total())))
                .await?;
        print(&tally)?;
        tally.require_complete()
    }
}
