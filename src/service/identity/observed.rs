//! What was last seen of each identity on the network.

use crate::base::{
    db::{AccountId, Conn, Tx},
    error::Result,
};

/// The version of the last observation, and its fingerprint.
pub(super) async fn stored(conn: &Conn, account_id: AccountId) -> Result<(i64, Option<Vec<u8>>)> {
    let sql = "SELECT version, fingerprint FROM identity_observations WHERE account_id = $1";
    Ok(conn.query_opt(sql, &[&account_id]).await?.map_or((0, None), |row| (row.get("version"), row.get("fingerprint"))))
}

pub(super) async fn save(tx: &Tx, account_id: AccountId, fingerprint: Option<&[u8]>) -> Result<()> {
    let sql = "INSERT INTO identity_observations AS old (account_id, fingerprint) VALUES ($1, $2)
               ON CONFLICT (account_id) DO UPDATE SET version = old.version + 1, fingerprint = $2";
    tx.execute(sql, &[&account_id, &fingerprint]).await.map(drop)
}

/// For a change that this server makes and announces itself: refreshes under way saw what came before.
pub(super) async fn supersede(tx: &Tx, account_id: AccountId) -> Result<()> {
    save(tx, account_id, None).await
}
