//! The markers of used proofs. They are unlogged, so they cost no flush, and are lost in a crash or failover.
//!
//! The epoch is lost with them. Each nonce names its epoch, so a proof never outlives the marker of its use.

use tokio_postgres::error::SqlState;

use super::{
    Proof,
    nonce::{self, WINDOWS_AHEAD, WINDOWS_BEHIND},
    refuse,
};
use crate::{
    base::{db::Db, error::Result},
    service::oauth::Oauth,
};

/// The partitions of `dpop_markers`, which the windows take in turn.
const SLOTS: u32 = 8;
/// The age of the window that is emptied. One more lies between it and the live ones, for clocks that differ.
const EMPTIED_AT: u32 = WINDOWS_BEHIND + 2;
const _: () = assert!(EMPTIED_AT + 1 + WINDOWS_AHEAD < SLOTS);

impl Proof {
    pub(in crate::service::oauth) fn slot(&self) -> i16 {
        (self.window.number % SLOTS) as i16
    }

    /// Records the proof by itself, where no other statement can carry it.
    pub async fn spend(&self, oauth: &Oauth) -> Result<()> {
        let sql = "WITH marked AS (
                       INSERT INTO dpop_markers (slot, marker) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING marker)
                   SELECT EXISTS (SELECT FROM marked), (SELECT epoch FROM dpop_epoch)";
        let row = oauth.db.query_one(sql, &[&self.slot(), &self.marker]).await?;
        self.judge(oauth, row.get(0), row.get(1)).await
    }

    /// `first_use` and `epoch` come from the statement that inserted the marker.
    pub(in crate::service::oauth) async fn judge(
        &self,
        oauth: &Oauth,
        first_use: bool,
        epoch: Option<i64>,
    ) -> Result<()> {
        if epoch != Some(self.window.epoch) {
            Box::pin(oauth.nonces()?.reload(oauth.db)).await?;
            return Err(nonce::stale());
        }
        if first_use { Ok(()) } else { Err(refuse("The DPoP proof was used before")) }
    }
}

/// Empties the partition whose nonces have expired. One that is missed is emptied on the ring's next turn.
pub async fn rotate(db: &Db) -> Result<()> {
    let table = format!("dpop_markers_{}", (nonce::current_window() - EMPTIED_AT) % SLOTS);
    if db.query_opt(&format!("SELECT FROM {table} LIMIT 1"), &[]).await?.is_none() {
        return Ok(());
    }
    let tx = db.begin_batch().await?;
    match tx.batch(&format!("TRUNCATE {table}")).await {
        Ok(()) => tx.commit().await,
        // `pg_dump` keeps a lock on every table until it ends.
        Err(error) if error.sql_state() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(()),
        Err(error) => Err(error),
    }
}
