use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use jiff::Timestamp;

use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    base::{config::backups::Destination, error::Error},
    recovery::backup::{self, Archive, Claim, Hold, Plan, Unreadable, erasures},
};

/// Also the pause after a failure, as each attempt dumps the database.
const LOOK_EVERY: Duration = Duration::from_mins(15);
/// A first backup of many terabytes that passes this goes on in the next run.
const DEADLINE: Duration = Duration::from_hours(48);

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.backups;
    let failed = |error: anyhow::Error| Error::unavailable(format!("{error:#}"));
    let backups = Worker::new("backups", settings.destination.is_some(), move || async move {
        match &settings.destination {
            Some(destination) => back_up(app, destination).await.map_err(failed),
            None => Ok(Batch::default()),
        }
    });
    let erasures = Worker::new("backup_erasures", true, move || async move { record(app).await.map_err(failed) });
    vec![
        backups.every(settings.interval.min(LOOK_EVERY)).deadline(DEADLINE),
        erasures.every(settings.interval.min(Duration::from_mins(1))).deadline(Duration::from_mins(30)),
    ]
}

async fn back_up(app: &'static App, destination: &Destination) -> anyhow::Result<Batch> {
    let settings = &app.config.backups;
    let skipped = |next_in| Ok(Batch { outcome: Outcome::Skipped, next_in, ..Batch::default() });
    let wait = async || {
        let due = backup::taken_at(app.db, destination).await?.map(|taken_at| taken_at + settings.interval);
        anyhow::Ok(due.and_then(|due| Duration::try_from(Timestamp::now().duration_until(due)).ok()))
    };
    if let Some(wait) = wait().await? {
        return skipped(Some(wait.min(LOOK_EVERY)));
    }
    let Some(hold) = Hold::take(app).await? else { return skipped(None) };
    // Another node may have made it while this one waited.
    if wait().await?.is_some() {
        return skipped(None);
    }
    let archive = Archive::of_host(app.config, destination.clone());
    // One damaged blob must not leave the host without backups. The log and a metric tell of it.
    let plan = Plan { parts: settings.parts, unreadable: Unreadable::Skip, claim: Claim::Any };
    let made = backup::create(app, &hold, &archive, plan, &|_| {}).await?;
    tracing::info!(id = made.id(), blobs = made.blobs, copied = made.copied_blobs, "a backup was made");
    let mut items = vec![("backups", 1), ("copied_blobs", made.copied_blobs.unwrap_or_default())];
    let pruned = backup::prune(app, &hold, &archive, false).await?;
    items.push(("pruned_backups", pruned.deleted.len() as u64));
    Ok(Batch { items, failed_items: made.lost_blobs.len() as u64, ..Batch::default() })
}

async fn record(app: &App) -> anyhow::Result<Batch> {
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    let (mut count, mut failure) = (0, None);
    for destination in erasures::destinations(app).await? {
        let is_scheduled = app.config.backups.destination.as_ref() == Some(&destination);
        match erasures::record(app, &Archive::of_host(app.config, destination)).await {
            Ok(recorded) => count += recorded.unwrap_or_default(),
            Err(error) if is_scheduled => failure = Some(error),
            // A command may reach a place that the node cannot.
            Err(error) if !HAS_SAID.swap(true, Relaxed) => {
                let error = format!("{error:#}");
                tracing::warn!(error, "erasures are not recorded beside a backup; `atoll backup sync` does so");
            }
            Err(_) => {}
        }
    }
    failure.map_or(Ok(Batch { items: vec![("erasures", count)], ..Batch::default() }), Err)
}
