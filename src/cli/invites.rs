use anyhow::{Result, bail};
use serde_json::json;

use super::{limit, print, which};
use crate::{
    app::App,
    base::audit::Actor,
    store::account::invite::{self, BATCH_MAX, Page, Sort, USES_MAX},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make invite codes.
    Create {
        /// How many codes to make.
        #[arg(long, default_value_t = 1, value_parser = limit(BATCH_MAX as u32))]
        count: u32,
        /// How many accounts each admits.
        #[arg(long, default_value_t = 1, value_parser = limit(USES_MAX))]
        uses: u32,
        /// The DID, handle or email address of an account that gets the codes to pass on.
        #[arg(long, value_name = "ACCOUNT")]
        for_account: Option<String>,
    },
    /// List invite codes and who used them, the newest first.
    List {
        /// All the codes of this account.
        #[arg(long, value_name = "ACCOUNT", conflicts_with_all = ["most_used", "limit", "cursor"])]
        for_account: Option<String>,
        /// List the most used first.
        #[arg(long)]
        most_used: bool,
        /// The most codes to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// The cursor of the previous page.
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Stop invite codes from admitting anyone else.
    Disable {
        /// The codes.
        #[arg(required_unless_present = "for_account")]
        codes: Vec<String>,
        /// Every code of this account.
        #[arg(long, value_name = "ACCOUNT")]
        for_account: Option<String>,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let (Self::Create { for_account, .. } | Self::List { for_account, .. } | Self::Disable { for_account, .. }) =
            &self;
        let owner = match for_account {
            Some(name) => Some(which::find(app, name).await?.did),
            None => None,
        };
        let owners = Vec::from_iter(owner.iter().map(|did| did.as_str()));
        match self {
            Self::Create { count, uses, .. } => {
                let issued = &invite::create(app.accounts, owner.as_slice(), count, uses, &Actor::Operator).await?[0];
                print(
                    &json!({ "code": issued.codes[0], "codes": issued.codes, "uses": uses, "forAccount": issued.account }),
                )
            }
            Self::List { for_account: Some(_), .. } => {
                let mut codes = invite::owned_by(&app.db.conn().await?, &owners).await?;
                codes.reverse();
                print(&Page { codes, cursor: None })
            }
            Self::List { most_used, limit, cursor, .. } => {
                let sort = if most_used { Sort::Usage } else { Sort::Recent };
                print(&invite::page(&app.db.conn().await?, sort, cursor.as_deref(), limit.into()).await?)
            }
            Self::Disable { codes, .. } => {
                let codes = Vec::from_iter(codes.iter().map(|code| invite::normalize(code)));
                let codes = Vec::from_iter(codes.iter().map(String::as_str));
                let known = invite::by_codes(&app.db.conn().await?, &codes).await?;
                if let Some(unknown) = codes.iter().find(|code| known.iter().all(|invite| invite.code != **code)) {
                    bail!("nothing was disabled: there is no invite code {unknown:?}");
                }
                print(&json!({ "disabled": invite::disable(app.db, &codes, &owners, &Actor::Operator).await? }))
            }
        }
    }
}
