//! What the host's row says of a takeover from another PDS.

use super::Tx;
use crate::base::error::Result;

pub struct Takeover {
    /// The fingerprint of the installation, as the last run found it.
    pub source: Vec<u8>,
    pub finished: bool,
}

/// The takeover that has begun, if any. No other begins before the transaction ends.
pub async fn claim(tx: &Tx) -> Result<Option<Takeover>> {
    let host = tx.query_one("SELECT takeover_source, takeover_finished FROM host FOR UPDATE", &[]).await?;
    let source: Option<Vec<u8>> = host.get("takeover_source");
    Ok(source.map(|source| Takeover { source, finished: host.get("takeover_finished") }))
}

pub async fn note_begun(tx: &Tx, source: &[u8]) -> Result<()> {
    tx.execute("UPDATE host SET takeover_source = $1, takeover_finished = false", &[&source]).await.map(drop)
}

pub async fn note_finished(tx: &Tx) -> Result<()> {
    tx.execute("UPDATE host SET takeover_finished = true", &[]).await.map(drop)
}
