//! The right to put a blob's bytes into a store without the collector taking them.

use std::time::{Duration, Instant};

use codec::Cid;

use super::Backend;
use crate::base::{
    db::{Conn, Db},
    error::{Error, Result},
};

/// How long to wait out a tombstone. A delete that works takes a moment; one that failed leaves it for a minute.
const TOMBSTONE_WAIT_MAX: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

#[must_use = "a lease that is not ended keeps its bytes for an hour"]
pub(super) struct Lease {
    pub cid: String,
    pub token: String,
}

impl Lease {
    pub async fn take(db: &Db, cid: Cid, backend: Backend) -> Result<Self> {
        let cid = cid.to_string();
        let started = Instant::now();
        while started.elapsed() < TOMBSTONE_WAIT_MAX {
            if let Some(token) = db.query_one("SELECT lease_blob($1, $2)", &[&cid, &backend.as_str()]).await?.get(0) {
                return Ok(Self { cid, token });
            }
            tokio::time::sleep(POLL).await;
        }
        Err(Error::unavailable("An earlier copy of this blob is being deleted; try again shortly").retry_after(30))
    }

    /// Queues the bytes for cleanup unless they found an owner. It flushes whatever `conn` committed before.
    pub async fn end(self, conn: &Conn) -> Result<()> {
        let ended = conn.query_one("SELECT end_blob_lease($1, $2::text::uuid)", &[&self.cid, &self.token]).await?;
        if ended.get(0) { Ok(()) } else { Err(lost()) }
    }

    /// Ends the lease where nothing depends on its flush. If that fails, the lease runs out by itself.
    pub async fn abandon(self, db: &Db) {
        if let Ok(conn) = db.conn().await {
            drop(self.end(&conn).await);
        }
    }
}

pub(super) fn lost() -> Error {
    Error::unavailable("Storing the blob was interrupted; try again")
}
