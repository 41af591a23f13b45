//! Evidence that the database has gone back in time, as when a disk snapshot is started again.

use crate::base::{
    db::{Db, Tx},
    error::Result,
};

/// For a restore. The lineage is forgotten, not compared, because a restore into the same database has the same one.
pub async fn start_anew(tx: &Tx) -> Result<()> {
    tx.batch("UPDATE firehose SET lineage = ''; SELECT note_lineage()").await
}

/// Whether only a history that the database has lost can have given out `cursor`.
pub async fn is_never_committed(db: &Db, cursor: i64) -> Result<bool> {
    Ok(db.conn().await?.query_one("SELECT is_never_committed($1)", &[&cursor]).await?.get(0))
}

/// If the cursor was never committed, moves the sequence and opens a round of announcements. Says whether it did.
pub async fn note_relay_cursor(db: &Db, cursor: i64) -> Result<bool> {
    Ok(db.conn().await?.query_one("SELECT note_relay_cursor($1)", &[&cursor]).await?.get(0))
}

/// True for one caller after each crash recovery.
pub async fn claim_new_gaps(db: &Db) -> Result<bool> {
    Ok(db.execute("UPDATE sequence_gaps SET relays_asked = true WHERE NOT relays_asked", &[]).await? > 0)
}
