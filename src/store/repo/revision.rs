//! Retained revisions: listing them, and rebuilding one from the record versions that history keeps.

use codec::{Cid, Tid};
use protocol::commit::Commit;
use serde::Serialize;

use crate::base::{
    db::{
        AccountId, Conn, Db,
        columns::{rev_at, stored},
    },
    error::{Error, Result},
    runtime,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub rev: Tid,
    pub cid: Cid,
    pub created_at: String,
    /// The paths of up to ten records that it created or updated.
    pub written: Vec<String>,
    /// How many records it updated or deleted.
    pub replaced: i64,
}

/// A repository's revisions before `before`, from the newest.
pub async fn list(conn: &Conn, id: AccountId, before: Option<Tid>, limit: u32) -> Result<Vec<Revision>> {
    let sql = "
        SELECT rev, block, created_at, string_to_array(written, ' ') AS written,
            (SELECT count(*) FROM record_versions WHERE repo_id = $1 AND released = false AND replaced_rev = c.rev)
                AS replaced
        FROM commits c WHERE repo_id = $1 AND rev < $2 ORDER BY rev DESC LIMIT $3";
    let rows = conn.query(sql, &[&id, &before.map_or(i64::MAX, stored), &i64::from(limit)]).await?;
    let revisions = rows.iter().map(|row| {
        Ok(Revision {
            rev: rev_at(row, "rev")?,
            cid: Cid::of_cbor(row.get("block")),
            created_at: runtime::datetime(row.get("created_at")),
            written: row.get("written"),
            replaced: row.get("replaced"),
        })
    });
    revisions.collect()
}

pub async fn is_retained(db: &Db, id: AccountId, rev: Tid) -> Result<bool> {
    Ok(db.query_opt("SELECT FROM commits WHERE repo_id = $1 AND rev = $2", &[&id, &stored(rev)]).await?.is_some())
}

/// Whether the records that history has for `rev` make the tree that its commit names. `conn` must see one snapshot.
pub async fn rebuilds(conn: &Conn, id: AccountId, rev: Tid) -> Result<bool> {
    let unknown = || Error::invalid(format!("{rev} is not a retained revision; `atoll repos history` lists them"));
    let commit =
        conn.query_opt("SELECT block FROM commits WHERE repo_id = $1 AND rev = $2", &[&id, &stored(rev)]).await?;
    let root = Commit::parse(commit.ok_or_else(unknown)?.get(0)).map(|commit| commit.root);
    let sql = "
        SELECT path, cid FROM records WHERE repo_id = $1 AND rev <= $2 UNION ALL
        SELECT path, cid FROM record_versions WHERE repo_id = $1 AND released = false AND replaced_rev > $2 AND rev <= $2
        ORDER BY path";
    let mut builder = mst::Builder::new(|_, _, _| {});
    let mut fits = true;
    conn.each(sql, &[&id, &stored(rev)], |row| {
        fits = fits && Cid::from_bytes(row.get("cid")).is_ok_and(|cid| builder.push(row.get("path"), cid).is_ok());
        Ok(())
    })
    .await?;
    Ok(fits && builder.finish().is_ok_and(|tree| Some(tree.root()) == root))
}
