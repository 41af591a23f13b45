use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{limit, period, print, progress::Progress};
use crate::{
    app::App,
    base::{audit::Actor, config::Setting},
    store::blob::{
        Backend,
        cleanup::{self, BATCH_MAX},
        inventory,
        ownership::Outside,
        relocate::{self, Moved},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move every blob to one backend while the server runs. Repeat it to go on after an interruption.
    Move {
        /// postgres, s3 or disk.
        #[arg(long, value_name = "BACKEND", value_parser = Backend::parse)]
        to: Backend,
    },
    /// Release one batch of uploads that no record cites.
    Expire {
        /// The most uploads to release.
        #[arg(long, default_value_t = 100, value_parser = limit(BATCH_MAX))]
        limit: u32,
        /// Keep uploads younger than this.
        #[arg(long, default_value = "86400", value_parser = period())]
        grace_seconds: Duration,
    },
    /// Delete one batch of bytes that no account owns any more.
    Collect {
        /// The most jobs to take from the queue.
        #[arg(long, default_value_t = 10, value_parser = limit(BATCH_MAX))]
        limit: u32,
    },
    /// Make this database the one that deletes from the blob folder and the bucket. No other may still need them.
    Adopt {
        /// Confirm that. Without it, nothing is changed.
        #[arg(long)]
        yes: bool,
        /// Only this store: s3 or disk.
        #[arg(long, value_name = "BACKEND", value_parser = Backend::parse)]
        store: Option<Backend>,
    },
    /// Compare one page of the S3 bucket with the database. It changes nothing.
    Inventory {
        /// The most objects to list.
        #[arg(long, default_value_t = 100, value_parser = limit(1000))]
        limit: u32,
        /// The cursor that the previous page gave.
        #[arg(long, allow_hyphen_values = true)]
        cursor: Option<String>,
    },
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Move { to } => move_all(app, to).await,
            Self::Expire { limit, grace_seconds } => {
                print(&cleanup::expire(app.blobs.db, &Actor::Operator, limit, grace_seconds).await?)
            }
            Self::Collect { limit } => {
                let collected = cleanup::collect(app.blobs, &Actor::Operator, limit).await?;
                print(&collected)?;
                match collected.failed {
                    0 => Ok(()),
                    failed => Err(anyhow!("{failed} jobs failed; they can be retried in a minute")),
                }
            }
            Self::Adopt { yes, store } => adopt(app, yes, store).await,
            Self::Inventory { limit, cursor } => {
                print(&inventory::page(app.blobs, limit as u16, cursor.as_deref()).await?)
            }
        }
    }
}

async fn adopt(app: &'static App, yes: bool, only: Option<Backend>) -> Result<()> {
    let stores = Vec::from_iter(Outside::all(app.blobs).filter(|store| only.is_none_or(|only| only == store.backend)));
    if stores.is_empty() {
        bail!("there is no such folder or bucket; blobs in PostgreSQL are always its own");
    } else if !yes {
        bail!(
            "this database would delete blobs that any other on the same store still serves; \
             if there is none, repeat the command with --yes"
        );
    }
    for store in &stores {
        store.adopt(&Actor::Operator).await?;
    }
    print(&serde_json::json!({ "adopted": Vec::from_iter(stores.iter().map(|store| store.backend.as_str())) }))
}

async fn move_all(app: &'static App, to: Backend) -> Result<()> {
    let line = Progress::default();
    let progress = move |so_far: &Moved| line.show(format_args!("{} blobs, {} MiB", so_far.moved, so_far.bytes >> 20));
    let moved = relocate::move_all(app.blobs, &Actor::Operator, to, progress).await?;
    print(&moved)?;
    if app.config.blobs.storage != to {
        eprintln!("atoll: new blobs still go elsewhere; set ATOLL_BLOB_STORAGE={} and move again", to.as_str());
    }
    match moved.remaining {
        0 => Ok(()),
        remaining => Err(anyhow!("{remaining} blobs were not moved")),
    }
}
