//! The database's own counts of the rows that it has read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::Result;
use crate::instance::Instance;

/// Fewer rows than this are no scan worth reporting.
const NOTABLE_ROWS: i64 = 1000;
const COUNTS: &str = "
    SELECT json_object_agg(source, ARRAY[rows, scans]) FROM (
        SELECT relname || ' in sequence', seq_tup_read, seq_scan FROM pg_stat_user_tables
        UNION ALL SELECT relname || ' by ' || indexrelname, idx_tup_read, idx_scan FROM pg_stat_user_indexes
    ) counts (source, rows, scans)";

/// The rows and scans so far of each table and index.
pub struct Counts(BTreeMap<String, (i64, i64)>);

/// What was read of one table, in sequence or by one index.
#[derive(Serialize)]
pub struct Read {
    pub during: String,
    pub source: String,
    pub rows: i64,
    pub scans: i64,
}

impl Counts {
    /// Once `delay` has given the backends time to report theirs.
    pub async fn of(atoll: &Instance, delay: Duration) -> Result<Self> {
        tokio::time::sleep(delay).await;
        Ok(Self(serde_json::from_str(&atoll.sql(COUNTS).await?)?))
    }

    pub fn since(&self, before: &Self, during: &str) -> Vec<Read> {
        let reads = self.0.iter().map(|(source, now)| {
            let then = before.0.get(source).unwrap_or(&(0, 0));
            Read { during: during.to_owned(), source: source.clone(), rows: now.0 - then.0, scans: now.1 - then.1 }
        });
        reads.filter(|read| read.rows >= NOTABLE_ROWS).collect()
    }
}
