use super::{Batch, Outcome, Worker};
use crate::{
    app::App,
    base::audit::Actor,
    store::firehose::retention::{self, PRUNE_LIMIT},
};

pub fn workers(app: &'static App) -> Vec<Worker> {
    let settings = &app.config.firehose;
    let worker = Worker::new("event_retention", settings.retention_enabled, move || async move {
        let deleted =
            retention::prune(app.firehose.db, &Actor::Worker, PRUNE_LIMIT, settings.retention()).await?.deleted as u64;
        let full = deleted == u64::from(PRUNE_LIMIT);
        let items = vec![("deleted", deleted)];
        Ok(Batch { outcome: Outcome::Completed, full, items, ..Batch::default() })
    });
    vec![worker.audited_as("atoll.events.prune")]
}
