//! What the event log tells of deleted records and accounts.

use codec::{Did, Tid, cbor::Reader};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{db::Conn, error::Result};

const EVENTS_AT_ONCE: i64 = 10_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deletion {
    /// `rev` is that of the commit that deleted them.
    Records {
        did: Did,
        rev: Tid,
        paths: Vec<String>,
    },
    Account {
        did: Did,
        at: Timestamp,
    },
}

/// Searches some of the events after `cursor`, and says how far it came. `None` if there are no more.
pub async fn after(conn: &Conn, cursor: i64) -> Result<Option<(Vec<Deletion>, i64)>> {
    let sql = "SELECT max(seq) AS last FROM (SELECT seq FROM events WHERE seq > $1 ORDER BY seq LIMIT $2) page";
    let Some(last) = conn.query_one(sql, &[&cursor, &EVENTS_AT_ONCE]).await?.get("last") else { return Ok(None) };
    // Few events have the word, and only those are fetched.
    let sql = "SELECT created_at, body FROM events
               WHERE seq > $1 AND seq <= $2 AND position('delete'::bytea IN body) > 0 ORDER BY seq";
    let mut found = Vec::new();
    conn.each(sql, &[&cursor, &last], |row| {
        found.extend(read(row.get("body"), row.get("created_at")));
        Ok(())
    })
    .await?;
    Ok(Some((found, last)))
}

fn read(body: &[u8], at: Timestamp) -> Option<Deletion> {
    fn text<'a>(map: &'a [u8], name: &str) -> Option<&'a str> {
        Reader::lenient(map).field(name)?.text().ok()
    }
    if text(body, "status") == Some("deleted") {
        return Some(Deletion::Account { did: text(body, "did")?.parse().ok()?, at });
    }
    let mut ops = Reader::lenient(body).field("ops")?;
    let ops = (0..ops.array().ok()?).map_while(|_| ops.skip().ok());
    let deletes = ops.filter(|op| text(op, "action") == Some("delete"));
    let paths: Vec<_> = deletes.filter_map(|op| text(op, "path").map(str::to_owned)).collect();
    let (did, rev) = (text(body, "repo")?.parse().ok()?, text(body, "rev")?.parse().ok()?);
    (!paths.is_empty()).then_some(Deletion::Records { did, rev, paths })
}
