//! The file by which a store names its owner.
//!
//! Its token changes with each renewal. So even a copy of PostgreSQL's files, which nothing else tells from the
//! original, stops matching the mark soon after it is made.

use std::time::Duration;

use jiff::Timestamp;
use protocol::crypto::random;
use serde::{Deserialize, Serialize};

use super::Outside;
use crate::{
    base::{
        db::Db,
        error::{Error, Result},
    },
    store::blob::store::MARK,
};

/// The same in every copy of a database and in no other: the microsecond at which its schema was made.
const ORIGIN: &str =
    "(SELECT (extract(epoch FROM applied_at) * 1000000)::int8::text FROM schema_migrations WHERE version = 1)";
/// Differs in a copy. The table's number changes when a dump is restored into the database that it came from.
const MAKER: &str = "concat_ws(':', current_lineage(), 'blob_store_marks'::regclass::oid, current_setting('port'))";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    origin: String,
    token: String,
    renewed_at: Timestamp,
}

pub(super) enum Marking {
    Nothing,
    Ours {
        is_due: bool,
    },
    /// Made by a database with the same origin.
    Relative {
        age: Duration,
    },
    Stranger,
}

pub(super) async fn origin(db: &Db) -> Result<String> {
    Ok(db.query_one(&format!("SELECT {ORIGIN}"), &[]).await?.get(0))
}

pub(super) async fn find(store: Outside) -> Result<Marking> {
    let Some(bytes) = store.shelf.read(MARK).await? else { return Ok(Marking::Nothing) };
    let damaged = |_| Error::invalid(format!("{MARK} in the blob store is damaged; `atoll blobs adopt` replaces it"));
    let mark: Mark = serde_json::from_slice(&bytes).map_err(damaged)?;
    // A restart makes it due, since the files may have been copied while PostgreSQL was down.
    let sql = format!(
        "SELECT {ORIGIN} AS origin, (
             SELECT made_at < greatest(now() - interval '1 hour', pg_postmaster_start_time())
             FROM blob_store_marks WHERE token = $1 AND maker = {MAKER}
         ) AS is_due"
    );
    let row = store.blobs.db.query_one(&sql, &[&mark.token]).await?;
    Ok(match row.get("is_due") {
        Some(is_due) => Marking::Ours { is_due },
        None if mark.origin == row.get::<_, &str>("origin") => {
            Marking::Relative { age: Timestamp::now().duration_since(mark.renewed_at).try_into().unwrap_or_default() }
        }
        None => Marking::Stranger,
    })
}

/// Several nodes may do this at once, as the database knows each token before the store does.
pub(super) async fn put(store: Outside) -> Result<()> {
    let db = store.blobs.db;
    let backend = store.backend.as_str();
    let token = random::hex::<16>();
    let sql =
        format!("INSERT INTO blob_store_marks (token, backend, maker) VALUES ($1, $2, {MAKER}) RETURNING {ORIGIN}");
    let origin = db.query_one(&sql, &[&token, &backend]).await?.get(0);
    let mark = serde_json::to_vec(&Mark { origin, token, renewed_at: Timestamp::now() }).map_err(Error::internal)?;
    store.shelf.write(MARK.to_owned(), mark.into()).await?;
    let sql = "DELETE FROM blob_store_marks WHERE backend = $1 AND made_at < now() - interval '1 day'";
    db.execute(sql, &[&backend]).await.map(drop)
}
