use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use codec::Cid;
use serde_json::json;

use super::{limit, period, print, progress::Progress};
use crate::{
    app::App,
    base::{audit::Actor, config::Setting},
    recovery::backup::purge_blob,
    store::blob::{
        Backend, block,
        cleanup::{self, BATCH_MAX},
        inventory,
        ownership::Outside,
        relocate::{self, Moved},
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the accounts that hold a blob, and the records that cite it.
    Owners {
        /// The blob's CID.
        cid: Cid,
        #[command(flatten)]
        page: Page,
    },
    /// Stop serving a blob for every account, and refuse it from now on. It need not have been uploaded.
    Block {
        /// The blob's CID.
        cid: Cid,
        /// A case number or reason, for other staff.
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Lift a block.
    Unblock {
        /// The blob's CID.
        cid: Cid,
    },
    /// List the blocked blobs.
    Blocked(Page),
    /// Block a blob, take it from its owners, and delete its bytes from every backend and backup now.
    Purge {
        /// The blob's CID.
        cid: Cid,
        /// Confirm that. Without it, nothing is changed.
        #[arg(long)]
        yes: bool,
    },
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

#[derive(clap::Args)]
pub struct Page {
    /// The most entries to list.
    #[arg(long, default_value_t = 1000, value_parser = limit(10_000))]
    limit: u32,
    /// The cursor that the previous page gave.
    #[arg(long)]
    cursor: Option<String>,
}

impl Page {
    fn after(&self) -> &str {
        self.cursor.as_deref().unwrap_or_default()
    }

    /// The entry that the next page follows, if there may be one.
    fn last<'a, T>(&self, entries: &'a [T]) -> Option<&'a T> {
        entries.get(self.limit as usize - 1)
    }
}

impl Command {
    pub async fn run(self, app: &'static App) -> Result<()> {
        match self {
            Self::Owners { cid, page } => {
                let conn = app.db.conn().await?;
                let owners = block::owners(&conn, &cid, page.after(), page.limit).await?;
                let cursor = page.last(&owners).map(|owner| &owner.did);
                print(&json!({ "owners": owners, "block": block::find(&conn, &cid).await?, "cursor": cursor }))
            }
            Self::Block { cid, note } => print(&block::block(app.db, &cid, note.as_deref(), &Actor::Operator).await?),
            Self::Unblock { cid } => {
                block::unblock(app.db, &cid, &Actor::Operator).await?;
                print(&json!({ "unblocked": cid }))
            }
            Self::Blocked(page) => {
                let blocked = block::list(&app.db.conn().await?, page.after(), page.limit).await?;
                print(&json!({ "blocked": blocked, "cursor": page.last(&blocked).map(|blocked| &blocked.cid) }))
            }
            Self::Purge { yes: false, .. } => {
                bail!("this deletes the blob for good, also as evidence; to do so, repeat the command with --yes")
            }
            Self::Purge { cid, yes: true } => {
                let purged = purge_blob(app, cid, &Actor::Operator).await?;
                print(&purged)?;
                ensure!(
                    purged.problems.is_empty(),
                    "the blob is blocked, but not gone everywhere; mend that and repeat"
                );
                Ok(())
            }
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
    print(&json!({ "adopted": Vec::from_iter(stores.iter().map(|store| store.backend.as_str())) }))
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
