//! Learning from the configured relays that commits were lost. A subscriber's cursor is only a reason to ask them,
//! since anybody can send one.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Relaying, Relays, status};
use crate::{
    base::{db::Db, error::Result},
    store::firehose::lineage,
};

/// Subscribers can make a node ask the relays no more often than this.
const ASKING_INTERVAL: Duration = Duration::from_secs(10);

/// Starts the repair if one of these relays holds a number that this database never committed.
pub async fn note(db: &Db, cursors: Vec<(&str, i64)>) -> Result<()> {
    for (relay, cursor) in cursors {
        if lineage::note_relay_cursor(db, cursor).await? {
            tracing::warn!(relay, cursor, "a relay has seen commits that were lost, so all repositories are announced");
        }
    }
    Ok(())
}

/// Asks the relays once after each crash recovery.
pub async fn ask_after_crash(relaying: &Relaying) -> Result<()> {
    match Relays::configured(relaying.config) {
        Ok(relays) if lineage::claim_new_gaps(relaying.db).await? => ask(relaying, &relays).await,
        _ => Ok(()),
    }
}

/// Call this before a subscriber is served. Once a relay has taken a new event, its cursor shows the loss no more.
pub async fn ask_before_serving(relaying: &Relaying, cursor: i64) -> Result<()> {
    static ASKED_AT: Mutex<Option<Instant>> = Mutex::const_new(None);

    let Ok(relays) = Relays::configured(relaying.config) else { return Ok(()) };
    if relaying.config.operations.read_only || !lineage::is_never_committed(relaying.db, cursor).await? {
        return Ok(());
    }
    let mut asked_at = ASKED_AT.lock().await;
    if asked_at.is_some_and(|then| then.elapsed() < ASKING_INTERVAL) {
        return Ok(());
    }
    *asked_at = Some(Instant::now());
    ask(relaying, &relays).await
}

async fn ask(relaying: &Relaying, relays: &Relays) -> Result<()> {
    note(relaying.db, status::ask_cursors(relaying, relays).await).await
}
