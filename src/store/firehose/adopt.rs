//! Another server's event log, under its own sequence numbers and times.

use jiff::Timestamp;

use super::EventKind;
use crate::base::{
    db::{AccountId, Conn, Params, Tx, column},
    error::Result,
};

pub struct Event {
    pub seq: i64,
    pub did: String,
    pub time: Timestamp,
    pub kind: EventKind,
    /// The frame's body without `seq`.
    pub body: Vec<u8>,
}

/// Keeps the numbers up to `last` for the other server's events, and makes its subscribers' cursors valid.
pub async fn reserve(tx: &Tx, last: i64) -> Result<()> {
    tx.execute("SELECT advance_event_sequence($1)", &[&last]).await.map(drop)
}

/// Gives up the events up to `floor`, as retention would, and returns the number after which the next belong.
pub async fn resume(conn: &Conn, floor: i64, last: i64) -> Result<i64> {
    let sql = "UPDATE firehose SET floor = greatest(floor, $1)
        RETURNING greatest(floor, (SELECT max(seq) FROM events WHERE seq <= $2))";
    Ok(conn.query_one(sql, &[&floor, &last]).await?.get(0))
}

/// The accounts must be here. Of a DID without one, no content is kept.
pub async fn insert(conn: &Conn, events: &[Event]) -> Result<()> {
    let sql = "
        INSERT INTO events (seq, account_id, created_at, kind, body)
        SELECT seq, coalesce(a.id, 0), time, kind, body
        FROM unnest($1::int8[], $2::text[], $3::timestamptz[], $4::int2[], $5::bytea[]) e (seq, did, time, kind, body)
        LEFT JOIN LATERAL (SELECT id FROM accounts WHERE did = e.did COLLATE \"C\" OFFSET 0) a ON true
        WHERE a.id IS NOT NULL OR NOT carries_content(kind)";
    let columns: &Params = &[
        &column(events, |event| event.seq),
        &column(events, |event| &event.did),
        &column(events, |event| event.time),
        &column(events, |event| event.kind as i16),
        &column(events, |event| &event.body),
    ];
    conn.execute(sql, columns).await.map(drop)
}

/// Leaves the commits of a taken-down account out of replay, or lets them in again.
pub async fn set_withheld(tx: &Tx, account_id: AccountId, is_withheld: bool) -> Result<()> {
    let sql = match is_withheld {
        true => "INSERT INTO withheld_accounts (account_id) VALUES ($1) ON CONFLICT DO NOTHING",
        false => "DELETE FROM withheld_accounts WHERE account_id = $1",
    };
    tx.execute(sql, &[&account_id]).await.map(drop)
}

/// Gives back the numbers above `seq` to the other server. No subscriber may have seen them.
pub async fn forget_after(tx: &Tx, seq: i64) -> Result<()> {
    tx.execute("DELETE FROM events WHERE seq > $1", &[&seq]).await.map(drop)
}
