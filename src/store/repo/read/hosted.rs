//! Which repositories are here, and which collections they have. A cursor is the last account ID of the page before.

use codec::Nsid;

use super::{Head, head_columns};
use crate::base::{
    db::{AccountId, Db},
    error::Result,
};

pub struct Listed {
    pub did: String,
    pub head: Head,
}

/// Every repository, active or not, in the order of their creation.
pub async fn list(db: &Db, after: AccountId, limit: i64) -> Result<Vec<Listed>> {
    let sql = concat!(
        "SELECT a.did, ",
        head_columns!(),
        " FROM accounts a CROSS JOIN repo_row(a.id) p
          WHERE a.id > $1 AND a.status <> 'pending' ORDER BY a.id LIMIT $2"
    );
    let rows = db.query(sql, &[&after, &limit]).await?;
    rows.iter().map(|row| Ok(Listed { did: row.try_get(0)?, head: Head::from_row(row)? })).collect()
}

/// The IDs and DIDs of the active accounts that have a record in `collection`.
pub async fn list_by_collection(
    db: &Db,
    collection: &Nsid,
    after: AccountId,
    limit: i64,
) -> Result<Vec<(AccountId, String)>> {
    let sql = "SELECT a.id, a.did FROM repo_collections c JOIN accounts a ON a.id = c.repo_id
               WHERE c.collection = $1 AND c.repo_id > $2 AND a.id > $2 AND a.status = 'active'
               ORDER BY c.repo_id LIMIT $3";
    let rows = db.query(sql, &[&collection.as_str(), &after, &limit]).await?;
    rows.iter().map(|row| Ok((row.try_get("id")?, row.try_get("did")?))).collect()
}

/// The collections that hold a record.
pub async fn collections(db: &Db, id: AccountId) -> Result<Vec<String>> {
    let sql = "SELECT collection FROM repo_collections WHERE repo_id = $1 ORDER BY collection";
    db.query(sql, &[&id]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
}
