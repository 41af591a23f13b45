//! `sequencer.sqlite`: the firehose.

use codec::cbor::{self, Reader, Writer};
use jiff::Timestamp;
use rusqlite::Row;

use super::{
    Installation,
    sqlite::{Columns, Sqlite, malformed},
};
use crate::{
    base::{error::Result, runtime},
    store::firehose::{EventKind, adopt::Event},
};

const PAGE_BYTES: usize = 4 << 20;

pub struct Events(Sqlite);

impl Events {
    pub fn open(pds: &Installation) -> Result<Self> {
        Sqlite::open_shared(&pds.events_file()).map(Self)
    }

    /// The highest number that a subscriber can hold. Operators raise SQLite's counter to get ahead of a relay.
    pub fn last_seq(&self) -> Result<i64> {
        let sql = "
            SELECT max(coalesce((SELECT max(seq) FROM repo_seq), 0), coalesce(max(cast(seq AS integer)), 0))
            FROM sqlite_sequence WHERE name = 'repo_seq'";
        Ok(self.0.find(sql, [], |row| row.get(0))?.unwrap_or_default())
    }

    /// The number of the last event before `time`, or 0.
    pub fn last_before(&self, time: Timestamp) -> Result<i64> {
        let sql = "SELECT seq FROM repo_seq WHERE sequencedAt < ? ORDER BY sequencedAt DESC, seq DESC LIMIT 1";
        Ok(self.0.find(sql, [runtime::datetime(time)], |row| row.get(0))?.unwrap_or_default())
    }

    /// A few megabytes of the events that the reference would send after `cursor`, up to `last`.
    pub fn page(&self, cursor: i64, last: i64) -> Result<Vec<Event>> {
        // The plus signs keep SQLite to the order of the primary key, so that it sorts nothing.
        let sql = "SELECT * FROM repo_seq
            WHERE seq > ? AND seq <= ? AND +invalidated = 0 AND +eventType IN ('append', 'sync', 'identity', 'account')
            ORDER BY seq";
        let mut page = Vec::new();
        let mut bytes = 0;
        self.0.scan(sql, [cursor, last], |row| {
            let event = event(row)?;
            bytes += event.body.len();
            page.push(event);
            Ok(bytes < PAGE_BYTES)
        })?;
        Ok(page)
    }
}

fn event(row: &Row) -> rusqlite::Result<Event> {
    let (seq, stored): (i64, _) = (row.get("seq")?, row.get_ref("event")?.as_blob()?);
    let status = || Reader::lenient(stored).field("status")?.text().ok();
    let kind = match row.get_ref("eventType")?.as_str()? {
        "append" => EventKind::Commit,
        "sync" => EventKind::Sync,
        "identity" => EventKind::Identity,
        _ if matches!(status(), Some("takendown" | "deleted")) => EventKind::Withdrawal,
        _ => EventKind::Account,
    };
    let body =
        with_time(stored, &row.text("sequencedAt")?).map_err(|error| malformed(&format!("event {seq}"), error))?;
    Ok(Event { seq, did: row.text("did")?, time: row.parsed("sequencedAt")?, kind, body })
}

/// The reference adds `time` as it sends an event, and we as we store it.
fn with_time(stored: &[u8], time: &str) -> Result<Vec<u8>, cbor::Error> {
    let mut reader = Reader::lenient(stored);
    let mut fields = Vec::new();
    let mut encoded_time = Vec::new();
    for _ in 0..reader.map()? {
        fields.push((reader.text()?, reader.skip()?));
    }
    Writer::new(&mut encoded_time).text(time);
    fields.retain(|(name, _)| !matches!(*name, "seq" | "time"));
    fields.push(("time", &encoded_time));
    fields.sort_by(|(a, _), (b, _)| cbor::key_order(a.as_bytes(), b.as_bytes()));

    let mut body = Vec::with_capacity(stored.len() + 32);
    let mut writer = Writer::new(&mut body);
    writer.map(fields.len());
    for (name, value) in fields {
        writer.text(name).raw(value);
    }
    Ok(body)
}
