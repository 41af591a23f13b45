//! Who invited an account, and whom it has invited in turn.

use codec::Did;

use super::Status;
use crate::base::{db::Conn, error::Result};

pub struct Relative {
    pub did: String,
    pub handle: String,
    pub status: Status,
    /// The first in the tree has 0.
    pub depth: i32,
}

/// Two steps up and three down, each account before those that it invited. It has at most 20 invitees of one account,
/// and 100 in all.
pub async fn around(conn: &Conn, did: &Did) -> Result<Vec<Relative>> {
    let sql = "WITH RECURSIVE up (did, depth) AS (
            SELECT $1::text COLLATE \"C\", 0
            UNION ALL SELECT c.for_account, depth - 1 FROM up, LATERAL (
                SELECT for_account FROM invite_codes
                WHERE code = (SELECT invite_code FROM accounts WHERE did = up.did) OFFSET 0
            ) c WHERE depth > -2
        ), down (did, depth, line) AS (
            SELECT $1::text COLLATE \"C\", 0, ARRAY[]::text[] COLLATE \"C\"
            UNION ALL SELECT u.used_by, depth + 1, line || u.used_by FROM down, LATERAL (
                SELECT used_by FROM invite_codes c, LATERAL (SELECT used_by FROM invite_uses WHERE code = c.code LIMIT 20) u
                WHERE c.for_account = down.did LIMIT 20
            ) u WHERE depth < 3
        )
        SELECT t.did, a.handle, a.status, t.depth - min(t.depth) OVER () AS depth
        FROM (SELECT did, depth, NULL AS line FROM up WHERE depth < 0 UNION ALL (SELECT * FROM down LIMIT 101)) t,
            LATERAL (SELECT handle, status FROM accounts WHERE did = t.did AND NOT pending OFFSET 0) a
        ORDER BY t.line NULLS FIRST, t.depth";
    let rows = conn.query(sql, &[&did.as_str()]).await?;
    let relatives = rows.iter().map(|row| Relative {
        did: row.get("did"),
        handle: row.get("handle"),
        status: row.get("status"),
        depth: row.get("depth"),
    });
    Ok(relatives.collect())
}
