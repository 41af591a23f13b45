//! Learning from the configured relays that commits were lost. A subscriber's cursor is only a reason to ask them,
//! since anybody can send one.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{
    Relays,
    status::{self, Report},
};
use crate::{app::App, error::Result, firehose::lineage};

/// Subscribers can make a node ask the relays no more often than this.
const ASKING_INTERVAL: Duration = Duration::from_secs(10);

/// Starts the repair if a relay in `report` holds a number that this database never committed.
pub async fn note(app: &App, report: &Report) -> Result<()> {
    for (relay, cursor) in report.cursors() {
        if lineage::note_relay_cursor(app.db, cursor).await? {
            tracing::warn!(relay, cursor, "a relay has seen commits that were lost, so all repositories are announced");
        }
    }
    Ok(())
}

/// Asks the relays once after each crash recovery.
pub async fn ask_after_crash(app: &App) -> Result<()> {
    match Relays::configured(app.config) {
        Ok(relays) if lineage::claim_new_gaps(app.db).await? => ask(app, &relays).await,
        _ => Ok(()),
    }
}

/// Call this before a subscriber is served. Once a relay has taken a new event, its cursor shows the loss no more.
pub async fn ask_before_serving(app: &App, cursor: i64) -> Result<()> {
    static ASKED_AT: Mutex<Option<Instant>> = Mutex::const_new(None);

    let Ok(relays) = Relays::configured(app.config) else { return Ok(()) };
    if app.config.operations.read_only || !lineage::is_never_committed(app.db, cursor).await? {
        return Ok(());
    }
    let mut asked_at = ASKED_AT.lock().await;
    if asked_at.is_some_and(|then| then.elapsed() < ASKING_INTERVAL) {
        return Ok(());
    }
    *asked_at = Some(Instant::now());
    ask(app, &relays).await
}

async fn ask(app: &App, relays: &Relays) -> Result<()> {
    note(app, &status::report(app, relays, None).await?).await
}
