use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::print;
use crate::{
    app::App,
    base::{
        audit::Actor,
        config::{Setting, Unit},
    },
    store::account::admission::{
        block::{self, Kind, Target},
        mode::{self, Mode},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the mode and the blocks that are in force.
    Show,
    /// Say who may open an account, in place of ATOLL_SIGNUP_ENABLED and ATOLL_INVITE_CODE_REQUIRED.
    Mode {
        /// Anyone; anyone with an invite; only accounts that move in with an invite; nobody; or as the settings say.
        #[arg(value_parser = ["open", "invite", "migration", "closed", "settings"], ignore_case = true)]
        mode: String,
    },
    /// Refuse sign-ups by mail domain, handle or network. Accounts that exist are not touched.
    Block {
        #[command(flatten)]
        what: What,
        /// Why, for other staff.
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Lift the block after this time, such as 12h or 7d.
        #[arg(long, value_name = "TIME", value_parser = lifetime)]
        expires: Option<Duration>,
    },
    /// Lift a block.
    Unblock(What),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct What {
    /// A mail domain, with its subdomains.
    #[arg(long, value_name = "DOMAIN")]
    email_domain: Option<String>,
    /// A name such as `casino`, or a whole handle. `*` stands for any text.
    #[arg(long, value_name = "PATTERN")]
    handle: Option<String>,
    /// An IP address or a CIDR network.
    #[arg(long)]
    network: Option<String>,
}

impl What {
    fn target(self) -> Result<Target> {
        let given =
            [(Kind::EmailDomain, self.email_domain), (Kind::Handle, self.handle), (Kind::Network, self.network)];
        let (kind, text) =
            given.into_iter().find_map(|(kind, text)| Some((kind, text?))).context("nothing is named")?;
        Ok(Target::parse(kind, &text)?)
    }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Unit::Seconds.count(text, Some(&(1..=315_360_000))).map(Duration::from_secs)
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Show => {
                let conn = app.db.conn().await?;
                let mut shown = json!(mode::read(app.accounts, &conn).await?);
                shown["botCheck"] = json!(app.config.bot_check.kind);
                shown["blocks"] = json!(block::list(&conn).await?);
                print(&shown)
            }
            Self::Mode { mode } => print(&mode::set(app.accounts, Mode::parse(&mode).ok(), &Actor::Operator).await?),
            Self::Block { what, note, expires } => {
                print(&block::add(app.db, &what.target()?, note.as_deref(), expires, &Actor::Operator).await?)
            }
            Self::Unblock(what) => {
                let target = what.target()?;
                block::remove(app.db, &target, &Actor::Operator).await?;
                print(&json!({ "unblocked": target }))
            }
        }
    }
}
