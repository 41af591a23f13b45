//! How much a repository holds, and may hold.

use crate::base::{
    config::{Config, repos::RepoSettings},
    db::Conn,
    error::{Error, Kind, Result},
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

    pub fn check(&self, config: &Config) -> Result<()> {
        match limits(&config.repos) {
            [blocks, _] if self.blocks > blocks => Err(too_many_blocks(config)),
            [_, bytes] if self.bytes > bytes => Err(over(format!("{bytes} bytes (ATOLL_REPO_MAX_ACCOUNT_BYTES)"))),
            _ => Ok(()),
        }
    }
}

/// The most blocks and bytes.
pub(super) fn limits(settings: &RepoSettings) -> [i64; 2] {
    [settings.max_blocks, settings.max_bytes].map(u64::cast_signed)
}

/// For a refusal by the database, which does not say which of the two it was.
pub(super) fn exceeded(settings: &RepoSettings) -> Error {
    let [blocks, bytes] = limits(settings);
    over(format!("{bytes} bytes and {blocks} blocks"))
}

pub(super) fn too_many_blocks(config: &Config) -> Error {
    over(format!("{} blocks (ATOLL_REPO_MAX_ACCOUNT_BLOCKS)", config.repos.max_blocks))
}

fn over(quota: String) -> Error {
    Kind::RepoQuotaExceeded.because(format!(
        "The repository would exceed its quota of {quota}, history included. \
         Delete records and ask the operator to prune old revisions, or to raise the quota"
    ))
}

/// How many repositories have used nine tenths of a quota. It reads every repository's row, as an index of the
/// counters would cost each commit more than this does.
pub async fn near_quota(config: &Config, conn: &Conn) -> Result<i64> {
    let [blocks, bytes] = limits(&config.repos).map(|max| max - max / 10);
    let sql = "SELECT count(*) FROM repos WHERE used_blocks >= $1 OR used_bytes >= $2";
    Ok(conn.query_one(sql, &[&blocks, &bytes]).await?.get(0))
}
