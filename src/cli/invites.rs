use anyhow::Result;

use super::{limit, print};
use crate::{
    app::App,
    base::audit::Actor,
    store::account::{
        self,
        invite::{self, USES_MAX},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an invite code.
    Create {
        /// How many accounts it admits.
        #[arg(long, default_value_t = 1, value_parser = limit(USES_MAX))]
        uses: u32,
        /// The DID, handle or email address of an account that gets the code to pass on.
        #[arg(long, value_name = "ACCOUNT")]
        for_account: Option<String>,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let Self::Create { uses, for_account } = self;
        let owner = match for_account {
            Some(identifier) => Some(account::get(&app.db.conn().await?, &identifier).await?.did),
            None => None,
        };
        let issued = &invite::create(app.accounts, owner.as_slice(), 1, uses, &Actor::Operator).await?[0];
        print(&serde_json::json!({ "code": issued.codes[0], "uses": uses, "forAccount": issued.account }))
    }
}
