//! Which repositories are here, and which collections they have. A cursor is the last account ID of the page before.

use codec::{Nsid, json};

use super::{
    Head, head_columns,
    large::{self, Reply},
    snapshot,
};
use crate::{
    base::{
        db::{AccountId, Db, Lookup, Reads},
        error::Result,
    },
    store::repo::Repos,
};

/// A repository with this many collections has them streamed.
const MANY_COLLECTIONS: i64 = 200;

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

/// Adds `collections`, those that hold a record, to the JSON `object`, which has other fields.
pub async fn with_collections(
    repos: &'static Repos,
    reads: &'static Reads,
    id: AccountId,
    mut object: Vec<u8>,
) -> Result<Reply> {
    static FIRST: Lookup<(AccountId, i64)> = Lookup::new(
        "SELECT k.n, ARRAY(SELECT collection FROM repo_collections WHERE repo_id = k.id ORDER BY collection LIMIT k.most)
         FROM unnest($1::int8[], $2::int8[]) WITH ORDINALITY k(id, most, n)",
    );
    const SIZE: &str =
        "SELECT coalesce(sum(octet_length(collection) + 3), 0) AS bytes FROM repo_collections WHERE repo_id = $1";
    const ALL: &str = "SELECT collection FROM repo_collections WHERE repo_id = $1 ORDER BY collection";

    object.pop();
    object.extend_from_slice(br#","collections":["#);
    let mut separator: &[u8] = b"";
    let mut write = move |out: &mut Vec<u8>, collection: &str| {
        out.extend_from_slice(std::mem::replace(&mut separator, b","));
        json::write_string(out, collection);
    };
    for row in reads.lookup(&FIRST, (id, MANY_COLLECTIONS)).await? {
        let first: Vec<&str> = row.try_get(1)?;
        if (first.len() as i64) < MANY_COLLECTIONS {
            first.into_iter().for_each(|collection| write(&mut object, collection));
            object.extend_from_slice(b"]}");
            return Ok(Reply::Small(object));
        }
    }
    large::streamed(repos, async move |out| {
        let tx = snapshot(repos.db).await?;
        out.expect(tx.query_one(SIZE, &[&id]).await?.try_get::<_, i64>("bytes")? as u64)?;
        *out.buffer() = object;
        tx.each(ALL, &[&id], |row| {
            write(out.buffer(), row.try_get(0)?);
            out.send_if_full()
        })
        .await?;
        out.buffer().extend_from_slice(b"]}");
        tx.commit().await
    })
    .await
}
