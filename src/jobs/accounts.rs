use super::{Batch, Worker};
use crate::{
    account::{
        arrival,
        session::{self, PRUNE_LIMIT},
    },
    app::App,
    moderation::audit::Actor,
};

pub fn workers(app: &'static App) -> Vec<Worker> {
    vec![Worker::new("account_cleanup", app.config.accounts.cleanup_enabled, move || async move {
        let sessions = session::prune(app, &Actor::Worker, PRUNE_LIMIT).await?;
        let markers = arrival::prune(app, PRUNE_LIMIT).await?;
        let items = vec![("sessions", sessions), ("replay_markers", markers)];
        Ok(Batch { full: sessions.max(markers) == u64::from(PRUNE_LIMIT), items, ..Batch::default() })
    })]
}
