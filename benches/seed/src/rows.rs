//! Rows that wait in memory, and the quickest way into their tables.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use atoll::base::{
    db::{Db, Tx},
    error::Result,
};
use bytes::{BufMut, Bytes};
use futures_util::SinkExt;

pub const PATIENCE: Duration = Duration::from_secs(3600);
const ROWS_PER_MESSAGE: usize = 2000;
/// The signature of `COPY`'s binary format, no flags, and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static str,
}

/// A row in the binary format of `COPY`, after the number by which it is sorted.
type Row = (u32, Box<[u8]>);

#[derive(Default)]
pub struct Rows(BTreeMap<Table, Vec<Row>>);

impl Rows {
    /// The table will hold its rows in the order of their `place`.
    pub fn add(&mut self, table: Table, place: u32, fields: &[Option<&[u8]>]) {
        let mut row =
            Vec::with_capacity(2 + fields.iter().map(|field| 4 + field.map_or(0, <[u8]>::len)).sum::<usize>());
        row.put_i16(fields.len() as i16);
        for field in fields {
            row.put_i32(field.map_or(-1, |bytes| bytes.len() as i32));
            row.extend_from_slice(field.unwrap_or_default());
        }
        self.0.entry(table).or_default().push((place, row.into()));
    }

    pub fn merge(parts: Vec<Self>) -> Self {
        let mut all = Self::default();
        for (table, rows) in parts.into_iter().flat_map(|part| part.0) {
            all.0.entry(table).or_default().extend(rows);
        }
        all.0.values_mut().for_each(|rows| rows.sort_by_key(|row| row.0));
        all
    }

    /// Adds them to a table that others refer to, which must keep its indexes.
    pub async fn append(&self, db: &Db, table: Table) -> Result<()> {
        let tx = begin(db).await?;
        self.copy(&tx, table, "BINARY").await?;
        tx.commit().await
    }

    /// Makes them all that the table holds. Its indexes are built afterwards, which is many times quicker.
    pub async fn replace(&self, db: &Db, table: Table) -> Result<()> {
        let tx = begin(db).await?;
        let indexes = tx.query_one(include_str!("indexes.sql"), &[&table.name]).await?;
        tx.batch(&format!("{}; TRUNCATE {}", indexes.get::<_, &str>("to_drop"), table.name)).await?;
        self.copy(&tx, table, "(FORMAT binary, FREEZE)").await?;
        tx.batch(indexes.get("to_build")).await?;
        tx.commit().await
    }

    async fn copy(&self, tx: &Tx, table: Table, options: &str) -> Result<()> {
        let Table { name, columns } = table;
        let mut sink = pin!(tx.raw().copy_in(&format!("COPY {name} ({columns}) FROM STDIN {options}")).await?);
        sink.send(Bytes::from_static(HEADER)).await?;
        for rows in self.0.get(&table).into_iter().flat_map(|rows| rows.chunks(ROWS_PER_MESSAGE)) {
            sink.send(Vec::from_iter(rows.iter().map(|row| &*row.1)).concat().into()).await?;
        }
        sink.send(Bytes::from_static(TRAILER)).await?;
        eprintln!("copied {} rows into {name}", sink.finish().await?);
        Ok(())
    }
}

/// A transaction that checks no foreign keys, so that tables can be filled side by side.
pub async fn begin(db: &Db) -> Result<Tx> {
    let tx = db.begin_within(PATIENCE, PATIENCE).await?;
    tx.batch("SET LOCAL session_replication_role = replica; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
    Ok(tx)
}
