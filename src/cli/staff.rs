use anyhow::Result;
use serde_json::json;

use super::{Which, print, word};
use crate::{
    app::App,
    base::audit::Actor,
    store::account::staff::{self, Role},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give an account of this host a role, in place of any that it has.
    Grant {
        #[command(flatten)]
        which: Which,
        /// Support can look, resend mail and invite. Moderators can also take down and block. Owners can do all.
        #[arg(long, value_parser = word::<Role>())]
        role: Role,
    },
    /// Take an account's role away.
    Revoke(Which),
    /// List the staff.
    List,
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Grant { which, role } => {
                let account = which.find(app).await?;
                staff::grant(app.db, &account, role, &Actor::Operator).await?;
                let member = staff::member(&app.db.conn().await?, &account.did).await?;
                if member.as_ref().is_some_and(|member| !member.has_second_factor) {
                    eprintln!("{} must add an authenticator or a passkey to open the console.", account.handle);
                }
                print(&member)
            }
            Self::Revoke(which) => {
                let account = which.find(app).await?;
                staff::revoke(app.db, &account, &Actor::Operator).await?;
                print(&json!({ "did": account.did, "handle": account.handle, "role": null }))
            }
            Self::List => print(&json!({ "staff": staff::list(&app.db.conn().await?).await? })),
        }
    }
}
