use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    base::{audit::Actor, db::AccountId, error::Result},
    store::repo::history::{self, Candidate},
};

/// One batch looks at this many repositories, and stops early after this many prunes or revisions.
const PAGE: usize = 1000;
const PRUNES: usize = 50;
const REVISIONS: u64 = 5000;
/// One prune holds up its repository's writes, so it is kept to milliseconds.
const REVISIONS_AT_ONCE: u32 = 500;
/// More than a batch's revisions release if each replaced one record, so that blocks do not fall behind them.
const BLOCKS: u32 = 10_000;

/// The id of the last repository that compaction has been through.
static CURSOR: AtomicI64 = AtomicI64::new(0);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = Worker::new("history_compaction", app.config.repos.compaction_enabled, move || compact(app));
    vec![worker.audited_as("atoll.revisions.prune")]
}

/// Goes round all repositories, finishing each before the next.
async fn compact(app: &App) -> Result<Batch> {
    let retention = app.config.repos.history_retention;
    let page = history::candidates(app.repos.db, AccountId(CURSOR.load(Relaxed)), PAGE as i64, retention).await?;
    let mut prunes = 0;
    let mut pruned = 0;
    let mut failed_items = 0;
    let mut waiting = page.iter().peekable();
    while let Some(Candidate { id, did }) = waiting.peek()
        && prunes < PRUNES
        && pruned < REVISIONS
    {
        if let Some(did) = did {
            prunes += 1;
            match history::prune_revisions(app.repos.db, &Actor::Worker, (*id, did), REVISIONS_AT_ONCE, retention).await
            {
                Ok(batch) => {
                    pruned += batch.pruned as u64;
                    if batch.incomplete || batch.pruned == REVISIONS_AT_ONCE as usize {
                        continue;
                    }
                }
                Err(error) => {
                    tracing::warn!(%did, %error, "could not prune revisions");
                    failed_items += 1;
                }
            }
        }
        CURSOR.store(id.0, Relaxed);
        waiting.next();
    }
    let is_round_over = waiting.peek().is_none() && page.len() < PAGE;
    if is_round_over {
        CURSOR.store(0, Relaxed);
    }
    // What is released has outlived a retention already, and nothing reads it.
    let deleted = history::prune_blocks(app.repos.db, &Actor::Worker, BLOCKS, Duration::ZERO).await?.deleted;
    Ok(Batch {
        outcome: Outcome::Completed,
        full: !is_round_over || deleted == BLOCKS as usize,
        items: vec![("revisions", pruned), ("blocks", deleted as u64)],
        failed_items,
        ..Batch::default()
    })
}
