use std::time::Duration;

use super::{Batch, Outcome, Worker};
use crate::{app::App, base::audit::Actor, store::blob::cleanup};

const LIMIT: u32 = 200;

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.blobs;
    let worker = Worker::new("blob_cleanup", settings.cleanup_enabled, move || async move {
        let expired = cleanup::expire(app.blobs.db, &Actor::Worker, LIMIT, settings.grace).await?.expired;
        let done = cleanup::collect(app.blobs, &Actor::Worker, LIMIT).await?;
        // A few failures must not slow the rest to one batch a minute, but a store that is down is left alone.
        let finished = done.deleted + done.retained;
        let taken = if finished > 0 { finished + done.failed } else { 0 };
        Ok(Batch {
            outcome: if done.held { Outcome::Skipped } else { Outcome::Ok },
            full: expired.max(taken) == u64::from(LIMIT),
            items: vec![("expired", expired), ("deleted", done.deleted), ("retained", done.retained)],
            failed_items: done.failed,
            next_in: None,
        })
    });
    vec![worker.deadline(Duration::from_secs(60)).audited_as("atoll.blobs.collect")]
}
