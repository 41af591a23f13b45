use anyhow::{Context, Result, anyhow};

use super::print;
use crate::{
    app::App,
    service::relay::{
        Relays,
        crawl::{self, Attempt, CrawlResult},
        status,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask each relay in ATOLL_RELAY_URLS to crawl this host. Fails unless all of them accept.
    RequestCrawl,
    /// Show each relay's view of this host, its cursor against ours, and how to repair what is wrong.
    Status {
        /// Also compare this account's status and revision.
        #[arg(long, alias = "did")]
        account: Option<String>,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        let relays = Relays::configured(app.config)?;
        match self {
            Self::RequestCrawl => request_crawl(app, &relays).await,
            Self::Status { account } => {
                let did = super::which::did(app, account).await?;
                print(&status::report(app.relaying, &relays, did.as_ref()).await?)
            }
        }
    }
}

async fn request_crawl(app: &App, relays: &Relays) -> Result<()> {
    let attempt = Attempt::record(app.relaying.db, relays).await;
    let attempt = attempt.context("nothing was sent, as the attempt could not be recorded")?;
    let report = crawl::request(app.relaying, relays).await;
    let recorded = attempt.complete(app.relaying.db, &report).await;
    print(&report)?;
    recorded.context("the requests were sent, but their outcome could not be recorded")?;
    match report.relays.len() - report.count(CrawlResult::Accepted) {
        0 => Ok(()),
        refusals => {
            Err(anyhow!("{refusals} of {} relays did not accept; `atoll relays status` says why", report.relays.len()))
        }
    }
}
