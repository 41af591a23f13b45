//! Moving the ends of the log: deleting its oldest events, and raising its sequence.

use std::time::Duration;

use codec::{Tid, cbor::Reader};
use serde::Serialize;
use serde_json::json;

use super::EventKind;
use crate::base::{
    audit::{self, Actor},
    db::{AccountId, Db, Tx},
    error::{Error, Result},
};

pub const PRUNE_LIMIT: u32 = 1000;
/// Leaves room below 2^53 for every event that can follow.
pub const ADVANCE_MAX: i64 = 1 << 52;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub deleted: i64,
    /// Text, as not every JSON reader keeps large integers whole.
    pub cursor_floor: String,
}

/// Deletes expired events from the start of the log, and stops at the first that is not expired.
pub async fn prune(db: &Db, actor: &Actor, limit: u32, retention: Duration) -> Result<Pruned> {
    let tx = db.begin_batch().await?;
    let before: i64 = tx.query_one("SELECT floor FROM firehose FOR UPDATE", &[]).await?.get(0);
    let row = tx.query_one(include_str!("prune.sql"), &[&before, &i64::from(limit), &retention.as_secs_f64()]).await?;
    let (deleted, floor): (i64, i64) = (row.get("deleted"), row.get("floor"));
    if deleted > 0 {
        tx.execute("UPDATE firehose SET floor = $1", &[&floor]).await?;
    }
    if actor.records_each_batch() {
        let details = json!({
            "limit": limit, "retentionSeconds": retention.as_secs(), "deleted": deleted,
            "previousCursorFloor": before.to_string(), "cursorFloor": floor.to_string(),
        });
        audit::record(&tx, actor, "atoll.events.prune", None, details).await?;
    }
    tx.commit().await?;
    Ok(Pruned { deleted, cursor_floor: floor.to_string() })
}

/// Stops withholding every account that is deleted, as their commits went with them. It reads the whole list.
pub async fn forget_deleted(tx: &Tx) -> Result<()> {
    let sql = "DELETE FROM withheld_accounts WHERE NOT EXISTS (SELECT FROM accounts WHERE id = account_id)";
    tx.execute(sql, &[]).await.map(drop)
}

#[derive(Serialize)]
pub struct Advanced {
    pub previous: String,
    pub sequence: String,
}

/// Makes the next event's number higher than `to`, and cursors up to `to` valid.
pub async fn advance(db: &Db, actor: &Actor, to: i64) -> Result<Advanced> {
    let tx = db.begin_batch().await?;
    let previous = super::position(&tx).await?.newest;
    if to < previous {
        return Err(Error::invalid(format!("the sequence is already at {previous}, and never moves back")));
    }
    let advanced = Advanced { previous: previous.to_string(), sequence: to.to_string() };
    audit::record(&tx, actor, "atoll.events.advance", None, json!(advanced)).await?;
    tx.commit_after("SELECT advance_event_sequence($1)", &[&to]).await?;
    Ok(advanced)
}

/// The oldest revision that a retained event has, or follows. Revisions rise, so the oldest event decides.
pub async fn oldest_pinned(tx: &Tx, id: AccountId) -> Result<Option<Tid>> {
    let sql = "SELECT body FROM events WHERE account_id = $1 AND kind IN ($2, $3) ORDER BY account_id, seq LIMIT 1";
    let Some(event) = tx.query_opt(sql, &[&id, &(EventKind::Commit as i16), &(EventKind::Sync as i16)]).await? else {
        return Ok(None);
    };
    let rev = |name| Reader::new(event.get("body")).field(name)?.text().ok()?.parse().ok();
    rev("since").or_else(|| rev("rev")).map(Some).ok_or_else(|| Error::internal("an event names no revision"))
}
