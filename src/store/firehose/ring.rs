//! Recent frames, encoded once and shared by every subscriber of the node.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{EventKind, frame};
use crate::base::{
    db::Row,
    error::{Error, Result},
};

/// The most that is fetched at once, or that one subscriber holds, short of a single larger frame.
pub(super) const RUN_BYTES: usize = 512 * 1024;
pub(super) const PAGE: &str = include_str!("page.sql");
/// The `LIMIT` of that query.
const PAGE_EVENTS: usize = 256;

/// Consecutive messages in one buffer.
pub(super) struct Run {
    bytes: Bytes,
    /// Each event's sequence number, and where its message starts.
    starts: Vec<(i64, usize)>,
}

impl Run {
    pub fn last(&self) -> Option<i64> {
        self.starts.last().map(|&(seq, _)| seq)
    }

    pub fn after(&self, cursor: i64) -> Bytes {
        let next = self.starts.get(self.starts.partition_point(|&(seq, _)| seq <= cursor));
        self.bytes.slice(next.map_or(self.bytes.len(), |&(_, start)| start)..)
    }
}

/// The rows of `PAGE`.
pub(super) struct Page {
    pub floor: i64,
    pub run: Run,
    /// The last event here that withdraws earlier ones.
    withdrawal: Option<i64>,
}

impl Page {
    pub fn new(rows: &[Row]) -> Result<Self> {
        let mut bytes = Vec::with_capacity(rows.iter().map(|row| row.raw_size_bytes() + 16).sum());
        let mut floor = 0;
        let mut starts = Vec::with_capacity(rows.len());
        let mut withdrawal = None;
        for row in rows {
            floor = row.get(0);
            let Some(seq) = row.get(1) else { continue };
            starts.push((seq, bytes.len()));
            let kind: i16 = row.get(2);
            if let Some(body) = row.get(3) {
                frame::event(&mut bytes, seq, kind, body).map_err(Error::internal)?;
            }
            if kind == EventKind::Withdrawal as i16 {
                withdrawal = Some(seq);
            }
        }
        Ok(Self { floor, run: Run { bytes: bytes.into(), starts }, withdrawal })
    }

    /// Whether a limit, and not the end of the table, may have ended it.
    pub fn is_full(&self) -> bool {
        self.run.starts.len() >= PAGE_EVENTS || self.run.bytes.len() >= RUN_BYTES
    }
}

/// Holds every event after `base`, up to `head`.
#[derive(Default)]
pub(super) struct Ring {
    runs: VecDeque<Run>,
    size: usize,
    pub base: i64,
    pub head: i64,
}

impl Ring {
    pub fn starting_at(seq: i64) -> Self {
        Self { base: seq, head: seq, ..Self::default() }
    }

    pub fn push(&mut self, page: Page, max_bytes: usize) {
        if page.floor > self.head {
            *self = Self::starting_at(page.floor);
        }
        let Some(last) = page.run.last() else { return };
        if let Some(seq) = page.withdrawal {
            // Whoever is further back reads the table, which leaves out what was withdrawn.
            *self = Self::starting_at(self.head.max(seq - 1));
        }
        self.head = last;
        self.size += page.run.bytes.len();
        self.runs.push_back(page.run);
        while self.size > max_bytes && self.runs.len() > 1 {
            let oldest = self.runs.pop_front().expect("there are several");
            self.size -= oldest.bytes.len();
            self.base = oldest.last().unwrap_or(self.base);
        }
    }

    /// Hands out messages after `cursor`, which is not below `base`, and returns the new cursor.
    pub fn read(&self, mut cursor: i64, mut take: impl FnMut(Bytes)) -> i64 {
        let first = self.runs.partition_point(|run| run.last() <= Some(cursor));
        let mut taken = 0;
        for run in self.runs.range(first..) {
            let bytes = run.after(cursor);
            taken += bytes.len();
            take(bytes);
            cursor = run.last().unwrap_or(cursor);
            if taken >= RUN_BYTES {
                break;
            }
        }
        cursor
    }
}
