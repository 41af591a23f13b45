use super::{Batch, Worker};
use crate::{
    account::session::{self, PRUNE_LIMIT},
    app::App,
    moderation::audit::Actor,
};

pub fn workers(app: &'static App) -> Vec<Worker> {
    vec![Worker::new("account_cleanup", app.config.accounts.cleanup_enabled, move || async move {
        let deleted = session::prune(app, &Actor::Worker, PRUNE_LIMIT).await?;
        Ok(Batch { full: deleted == u64::from(PRUNE_LIMIT), items: vec![("sessions", deleted)], ..Batch::default() })
    })]
}
