//! Making sure that a proof works only once, on any node.
//!
//! Each use inserts a row, the proof's marker, and a proof whose marker exists is refused. The table is unlogged, so
//! that no request waits for the disk, and PostgreSQL therefore empties it in a crash or a failover.
//!
//! That alone would let a copied proof work again. So a second unlogged table holds a random number, the epoch, which
//! every proof names in its nonce. The epoch is lost together with the markers, and all earlier proofs are then
//! refused. Their clients fetch a new nonce and try again.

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

/// A nonce belongs to a window of time, and the markers of each window go to the next of these partitions of
/// `dpop_markers`. Old markers can then be removed by emptying a whole partition.
const SLOTS: u32 = 8;
/// How many windows ago a partition was in use when it is emptied. That is one window later than its nonces
/// expire, in case another node's clock is behind.
const EMPTIED_AT: u32 = WINDOWS_BEHIND + 2;
const _: () = assert!(EMPTIED_AT + 1 + WINDOWS_AHEAD < SLOTS);

impl Proof {
    pub(in crate::service::oauth) fn slot(&self) -> i16 {
        (self.window.number % SLOTS) as i16
    }

    /// Inserts the marker with a statement of its own. A request with an access token does that in the token's probe.
    pub async fn spend(&self, oauth: &Oauth) -> Result<()> {
        let sql = "WITH marked AS (
                       INSERT INTO dpop_markers (slot, marker) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING marker)
                   SELECT EXISTS (SELECT FROM marked) AS is_new, (SELECT epoch FROM dpop_epoch) AS epoch";
        let row = oauth.db.query_one(sql, &[&self.slot(), &self.marker]).await?;
        self.judge(oauth, row.get("is_new"), row.get("epoch")).await
    }

    /// Accepts the proof if its marker was new and its nonce names the database's epoch. Both facts must come from
    /// the statement that inserted the marker, so that no crash can fall between them.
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

/// Empties the partition whose nonces have expired. If that is missed, its markers only stay until its next turn.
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
