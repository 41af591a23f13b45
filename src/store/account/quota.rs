//! How much an account may store: its own quotas where it has them, and else those of the settings.

use super::{Lock, not_found};
use crate::base::{
    config::Config,
    db::{AccountId, Conn, Row},
    error::Result,
};

protocol::words! {
    /// Each goes by the name of its setting.
    pub enum Quota {
        RepoBytes = "ATOLL_REPO_MAX_ACCOUNT_BYTES",
        RepoBlocks = "ATOLL_REPO_MAX_ACCOUNT_BLOCKS",
        BlobBytes = "ATOLL_BLOB_MAX_ACCOUNT_BYTES",
        BlobCount = "ATOLL_BLOB_MAX_ACCOUNT_COUNT",
    }
}

/// A size for each quota, in the order of `Quota::ALL`.
#[derive(Clone, Copy)]
pub struct Quotas([u64; 4]);

impl Quotas {
    pub fn of_host(Config { repos, blobs, .. }: &Config) -> Self {
        Self([repos.max_bytes, repos.max_blocks, blobs.max_account_bytes, blobs.max_account_count])
    }

    pub async fn of(config: &Config, conn: &Conn, id: AccountId) -> Result<Self> {
        let mut quotas = Self::of_host(config);
        for (quota, size) in own(conn, id).await? {
            quotas.0[quota as usize] = size;
        }
        Ok(quotas)
    }

    pub fn get(&self, quota: Quota) -> u64 {
        self.0[quota as usize]
    }
}

/// Those that do not follow the settings.
pub async fn own(conn: &Conn, id: AccountId) -> Result<Vec<(Quota, u64)>> {
    let sql = "SELECT ARRAY[quota_repo_bytes, quota_repo_blocks, quota_blob_bytes, quota_blob_count] AS sizes
        FROM accounts WHERE id = $1";
    Ok(sizes(&conn.query_opt(sql, &[&id]).await?.ok_or_else(not_found)?).collect())
}

/// Those of every account, each with its DID.
pub async fn all_own(conn: &Conn) -> Result<Vec<(String, Quota, u64)>> {
    let sql = "SELECT did, ARRAY[quota_repo_bytes, quota_repo_blocks, quota_blob_bytes, quota_blob_count] AS sizes
        FROM accounts
        WHERE coalesce(quota_repo_bytes, quota_repo_blocks, quota_blob_bytes, quota_blob_count) IS NOT NULL";
    let rows = conn.query(sql, &[]).await?;
    Ok(rows.iter().flat_map(|row| sizes(row).map(|(quota, size)| (row.get("did"), quota, size))).collect())
}

fn sizes(row: &Row) -> impl Iterator<Item = (Quota, u64)> + use<> {
    let sizes: Vec<Option<i64>> = row.get("sizes");
    Quota::ALL.into_iter().zip(sizes).filter_map(|(quota, size)| Some((quota, size?.unsigned_abs())))
}

/// `None` leaves the quota to its setting again. `service::limits::set` also checks who asks, and audits.
pub async fn set(lock: Lock<'_>, quota: Quota, size: Option<u64>) -> Result<()> {
    let sql = match quota {
        Quota::RepoBytes => "UPDATE accounts SET quota_repo_bytes = $2 WHERE id = $1",
        Quota::RepoBlocks => "UPDATE accounts SET quota_repo_blocks = $2 WHERE id = $1",
        Quota::BlobBytes => "UPDATE accounts SET quota_blob_bytes = $2 WHERE id = $1",
        Quota::BlobCount => "UPDATE accounts SET quota_blob_count = $2 WHERE id = $1",
    };
    let size = size.map(|size| i64::try_from(size).unwrap_or(i64::MAX));
    lock.tx().execute(sql, &[&lock.id(), &size]).await.map(drop)
}
