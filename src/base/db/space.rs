//! Whether PostgreSQL has room on its disk. SQL cannot ask that, so the only way to know is to write.

use std::sync::atomic::Ordering::Relaxed;

use tokio_postgres::error::SqlState;

use super::{Db, errors::WAS_FULL};
use crate::base::error::{Error, Result};

/// The rows do not fit in `work_mem`, so over a megabyte goes to a temporary file. That takes no privilege.
const SPILL: &str = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 100000)";

/// Whether a statement has failed for a full disk since this was last asked.
pub fn take_suspicion() -> bool {
    WAS_FULL.swap(false, Relaxed)
}

pub async fn probe(db: &Db) -> Result<()> {
    db.begin().await?.batch(SPILL).await.map_err(|error| match error.sql_state() {
        Some(&SqlState::DISK_FULL) => Error::unavailable("PostgreSQL's disk is full"),
        _ => error,
    })
}
