//! Reading the audit log.

use codec::Did;
use serde::Serialize;
use serde_json::Value;

use crate::base::{
    db::{Conn, Row},
    error::Result,
    runtime::datetime,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub id: i64,
    created_at: String,
    actor: String,
    operation: String,
    /// `null` for an entry about the whole server.
    did: Option<String>,
    details: Value,
}

/// Entries past the id `after`, the oldest first.
pub async fn page(conn: &Conn, did: Option<&Did>, after: i64, limit: i64) -> Result<Vec<Entry>> {
    let rows = match did {
        Some(did) => {
            let sql = "SELECT id, created_at, actor, operation, did, details FROM audit_log
                       WHERE did = $3 AND id > $1 ORDER BY id LIMIT $2";
            conn.query(sql, &[&after, &limit, &did.as_str()]).await?
        }
        None => {
            let sql = "SELECT id, created_at, actor, operation, did, details FROM audit_log
                       WHERE id > $1 ORDER BY id LIMIT $2";
            conn.query(sql, &[&after, &limit]).await?
        }
    };
    let entry = |row: &Row| Entry {
        id: row.get("id"),
        created_at: datetime(row.get("created_at")),
        actor: row.get("actor"),
        operation: row.get("operation"),
        did: row.get("did"),
        details: row.get("details"),
    };
    Ok(rows.iter().map(entry).collect())
}
