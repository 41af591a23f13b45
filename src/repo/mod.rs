//! Repositories.

use crate::{db::Tx, error::Result};

/// Holds off writes to the repository, and other changes to its account.
pub async fn lock(tx: &Tx, id: i64) -> Result<()> {
    tx.execute("SELECT FROM repos WHERE id = $1 FOR NO KEY UPDATE", &[&id]).await.map(drop)
}
