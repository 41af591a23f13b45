//! Every record of a repository, a bounded page at a time, whatever its account's status.

use std::collections::VecDeque;

use codec::Did;

use super::{cid_at, records::write_record, snapshot};
use crate::base::{
    db::{AccountId, Db},
    error::Result,
};

/// A page ends with the record that takes it past this size.
const PAGE_BYTES: i64 = 256 * 1024;

pub struct JsonRecord {
    pub path: String,
    /// As `getRecord` gives it.
    pub json: Vec<u8>,
}

impl JsonRecord {
    pub fn collection(&self) -> &str {
        self.path.split('/').next().unwrap_or_default()
    }
}

/// The next records in order of path, but for those that are taken down. There are none after the last.
pub async fn records_after(db: &Db, id: AccountId, did: &Did, after: &str) -> Result<VecDeque<JsonRecord>> {
    let sql = "SELECT path, cid, block FROM (
            SELECT path, cid, block, sum(octet_length(block)) OVER (ORDER BY path) AS total
            FROM records WHERE repo_id = $1 AND path > $2 AND takedown_ref IS NULL ORDER BY path LIMIT 1000) r
        WHERE total - octet_length(block) < $3";
    let rows = snapshot(db).await?.commit_after(sql, &[&id, &after, &PAGE_BYTES]).await?;
    let records = rows.iter().map(|row| {
        let (path, mut json): (String, _) = (row.get("path"), Vec::new());
        write_record(&mut json, &[did.as_str(), &path], &cid_at(row, "cid")?, row.get("block"))?;
        Ok(JsonRecord { path, json })
    });
    records.collect()
}
