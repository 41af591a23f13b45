//! How much a repository holds, and may hold.

use crate::{
    base::{
        config::{Config, repos::RepoSettings},
        db::Conn,
        error::{Error, Kind, Result},
    },
    store::account::quota::{Quota, Quotas},
};

/// The counters on a repository's row, or a change to them.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub records: i64,
    pub blocks: i64,
    pub bytes: i64,
}

impl Usage {
    pub fn add_block(&mut self, block: &[u8]) {
        self.blocks += 1;
        self.bytes += block.len() as i64;
    }

    pub fn remove_block(&mut self, block: &[u8]) {
        self.blocks -= 1;
        self.bytes -= block.len() as i64;
    }

    pub fn plus(self, more: Self) -> Self {
        Self { records: self.records + more.records, blocks: self.blocks + more.blocks, bytes: self.bytes + more.bytes }
    }

    pub fn check(&self, quotas: &Quotas) -> Result<()> {
        let bytes = quotas.get(Quota::RepoBytes);
        if self.blocks > quotas.get(Quota::RepoBlocks).cast_signed() {
            Err(too_many_blocks(quotas))
        } else if self.bytes > bytes.cast_signed() {
            Err(over(&format!("{bytes} bytes (ATOLL_REPO_MAX_ACCOUNT_BYTES)")))
        } else {
            Ok(())
        }
    }
}

/// The most blocks and bytes, for an account without quotas of its own.
pub(super) fn limits(settings: &RepoSettings) -> [i64; 2] {
    [settings.max_blocks, settings.max_bytes].map(u64::cast_signed)
}

pub(super) fn too_many_blocks(quotas: &Quotas) -> Error {
    over(&format!("{} blocks (ATOLL_REPO_MAX_ACCOUNT_BLOCKS)", quotas.get(Quota::RepoBlocks)))
}

pub(super) fn over(quota: &str) -> Error {
    Kind::RepoQuotaExceeded.because(format!(
        "The repository would exceed its quota of {quota}, history included. \
         Delete records and ask the operator to prune old revisions, or to raise the quota"
    ))
}

/// How many repositories have used nine tenths of a quota. It reads every repository's row, as an index of the
/// counters would cost each commit more than this does.
pub async fn near_quota(config: &Config, conn: &Conn) -> Result<i64> {
    let [blocks, bytes] = limits(&config.repos);
    let sql = "SELECT count(*) FROM repos JOIN accounts USING (id)
        WHERE used_blocks >= coalesce(quota_repo_blocks, $1) * 0.9 OR used_bytes >= coalesce(quota_repo_bytes, $2) * 0.9";
    Ok(conn.query_one(sql, &[&blocks, &bytes]).await?.get(0))
}
