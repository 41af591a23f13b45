use super::{Batch, Worker};
use crate::{
    app::App,
    base::audit::Actor,
    store::{
        account::{
            arrival, reserved_key,
            session::{self, PRUNE_LIMIT},
            signup_network,
        },
        mail::{history, outbox},
    },
};

pub fn workers(app: &'static App) -> Vec<Worker> {
    let worker = Worker::new("account_cleanup", app.config.accounts.cleanup_enabled, move || async move {
        let mut items = vec![
            ("sessions", session::prune(app.accounts.db, &Actor::Worker, PRUNE_LIMIT).await?),
            ("replay_markers", arrival::prune(app.accounts.db, PRUNE_LIMIT).await?),
            ("reserved_keys", reserved_key::prune(app.accounts.db, PRUNE_LIMIT).await?),
            ("signup_networks", signup_network::prune(app.db, PRUNE_LIMIT).await?),
            ("mail_history", history::prune(app.db, PRUNE_LIMIT).await?),
        ];
        // Where mail can be sent, its own worker gives up on old letters.
        if !app.mailer.is_available() {
            items.push(("letters", outbox::prune(app.mailer.db, PRUNE_LIMIT).await?));
        }
        Ok(Batch { full: items.iter().any(|&(_, count)| count == u64::from(PRUNE_LIMIT)), items, ..Batch::default() })
    });
    vec![worker.audited_as("atoll.sessions.prune")]
}
