//! Whether this host has begun a takeover, and finished it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::{
    base::{
        audit::{self, Actor},
        db::{Db, server, takeover},
    },
    store::{account, firehose},
};

/// Starts to take over the installation with this fingerprint, or goes on. Returns false if that is done already.
pub(super) async fn begin(db: &Db, fingerprint: &[u8], last_seq: i64) -> Result<bool> {
    let tx = db.begin().await?;
    match takeover::claim(&tx).await? {
        Some(begun) if begun.source == fingerprint && begun.finished => Ok(false),
        Some(begun) if begun.source == fingerprint => server::require_alone(&tx).await.map(|()| true),
        Some(_) => Err(anyhow!(
            "this database has data from another PDS, or from this one before it was used again; \
             start over with an empty database"
        )),
        None if account::adopt::any_exists(&tx).await? || firehose::position(&tx).await?.stored > 0 => {
            Err(anyhow!("this database already holds accounts or events; a takeover needs an empty one"))
        }
        None => {
            // A node that is running already would serve half a host.
            server::require_alone(&tx).await?;
            takeover::note_begun(&tx, fingerprint).await?;
            firehose::adopt::reserve(&tx, last_seq).await?;
            tx.commit().await?;
            Ok(true)
        }
    }
}

pub(super) async fn finish(db: &Db, details: Value) -> Result<()> {
    let tx = db.begin_within(Duration::from_secs(60), Duration::from_secs(3600)).await?;
    // The server's first plans would otherwise be made for empty tables.
    tx.batch("ANALYZE").await?;
    takeover::note_finished(&tx).await?;
    audit::record(&tx, &Actor::Operator, "atoll.import.reference", None, details).await?;
    Ok(tx.commit().await?)
}

/// Half a host must not be served: relays would pass events that are yet to come, and free handles could be taken.
pub async fn require_finished(db: &Db) -> Result<()> {
    let sql = "SELECT FROM host WHERE takeover_source IS NOT NULL AND NOT takeover_finished";
    match db.query_opt(sql, &[]).await? {
        Some(_) => Err(anyhow!("a takeover has not finished; run `atoll import reference` again")),
        None => Ok(()),
    }
}
