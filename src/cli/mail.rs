use crate::{app::App, error::Result};

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _app: &'static App) -> Result<()> {
        match self {}
    }
}
