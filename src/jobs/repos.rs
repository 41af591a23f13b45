use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    error::Result,
    moderation::audit::Actor,
    repo::history::{self, BLOCKS_LIMIT, Candidate, REVISIONS_LIMIT},
};

/// One batch looks at this many repositories, and prunes this many times among them.
const PAGE: usize = 1000;
const PRUNES: usize = 50;
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// The id of the last repository that compaction has been through.
static CURSOR: AtomicI64 = AtomicI64::new(0);

pub fn workers(app: &'static App) -> Vec<Worker> {
    vec![Worker::new("history_compaction", app.config.repos.compaction_enabled, move || compact(app))]
}

/// Goes round all repositories, finishing each before the next.
async fn compact(app: &App) -> Result<Batch> {
    let retention = app.config.repos.history_retention;
    let page = history::candidates(app, CURSOR.load(Relaxed), PAGE as i64, retention).await?;
    let (mut prunes, mut pruned, mut failed_items) = (0, 0, 0);
    let mut waiting = page.iter().peekable();
    while let Some(Candidate { id, did }) = waiting.peek()
        && prunes < PRUNES
    {
        if let Some(did) = did {
            prunes += 1;
            match history::prune_revisions(app, &Actor::Worker, (*id, did), REVISIONS_LIMIT, retention).await {
                Ok(batch) => {
                    pruned += batch.pruned as u64;
                    if batch.incomplete || batch.pruned == REVISIONS_LIMIT as usize {
                        continue;
                    }
                }
                Err(error) => {
                    tracing::warn!(%did, %error, "could not prune revisions");
                    failed_items += 1;
                }
            }
        }
        CURSOR.store(*id, Relaxed);
        waiting.next();
    }
    let is_round_over = waiting.peek().is_none() && page.len() < PAGE;
    if is_round_over {
        CURSOR.store(0, Relaxed);
    }
    let deleted = history::prune_blocks(app, &Actor::Worker, BLOCKS_LIMIT, GRACE.min(retention)).await?.deleted;
    Ok(Batch {
        outcome: Outcome::Completed,
        full: !is_round_over || deleted == BLOCKS_LIMIT as usize,
        items: vec![("revisions", pruned), ("blocks", deleted as u64)],
        failed_items,
        ..Batch::default()
    })
}
