use super::print;
use crate::{
    app::App,
    error::{Error, Result},
    identity::relocation,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// After a change of ATOLL_PUBLIC_URL, point each did:plc that names the old URL to the new one.
    Repoint,
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Repoint = self;
        let report = relocation::repoint(app).await?;
        print(&report)?;
        match report.failed {
            0 => Ok(()),
            failed => Err(Error::invalid(format!("{failed} DIDs could not be updated; run it again to go on"))),
        }
    }
}
