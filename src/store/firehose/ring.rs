//! Recent frames, encoded once and shared by every subscriber of the node.

use std::collections::VecDeque;

use bytes::Bytes;
use codec::cbor::Reader;

use super::{EventKind, frame, leftovers::Leftovers};
use crate::base::{
    db::{AccountId, Row},
    error::{Error, Result},
};

/// The most that is fetched at once, or that one subscriber holds, short of a single larger frame.
pub(super) const RUN_BYTES: usize = 512 * 1024;
pub(super) const PAGE: &str = include_str!("page.sql");
/// The `LIMIT` of that query.
const PAGE_EVENTS: usize = 256;

/// Whether the ring serves an event.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visibility {
    Shown,
    /// Withdrawn after it was read.
    Hidden,
    /// Withdrawn before it was read, so that only the table has it.
    Missing,
}

struct Entry {
    seq: i64,
    account: AccountId,
    /// Where its message starts.
    start: usize,
    has_content: bool,
    visibility: Visibility,
}

/// What an `#account` event does to its account's earlier events, as `append_events` and `purge` do in the table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Takedown,
    Deletion,
    Restoration,
}

/// Consecutive messages in one buffer.
pub(super) struct Run {
    pub bytes: Bytes,
    entries: Vec<Entry>,
    /// False only if every entry is shown.
    has_gaps: bool,
}

impl Run {
    pub fn last(&self) -> Option<i64> {
        self.entries.last().map(|entry| entry.seq)
    }

    /// Hands out the messages after `cursor` that are not withdrawn.
    fn read(&self, cursor: i64, take: &mut impl FnMut(Bytes)) {
        let start_of = |index: usize| self.entries.get(index).map_or(self.bytes.len(), |entry| entry.start);
        let mut from = self.entries.partition_point(|entry| entry.seq <= cursor);
        if self.has_gaps {
            for (index, entry) in self.entries.iter().enumerate().skip(from) {
                if entry.visibility == Visibility::Hidden {
                    take(self.bytes.slice(start_of(from)..entry.start));
                    from = index + 1;
                }
            }
        }
        take(self.bytes.slice(start_of(from)..));
    }
}

/// The rows of `PAGE`.
pub(super) struct Page {
    pub floor: i64,
    pub run: Run,
    /// Each with the sequence number of its event.
    changes: Vec<(i64, AccountId, Change)>,
}

impl Page {
    pub fn new(rows: &[Row]) -> Result<Self> {
        let mut bytes = Vec::with_capacity(rows.iter().map(|row| row.raw_size_bytes() + 16).sum());
        let mut floor = 0;
        let mut entries = Vec::with_capacity(rows.len());
        let mut changes = Vec::new();
        for row in rows {
            floor = row.get(0);
            let Some(seq) = row.get(1) else { continue };
            let (kind, body, account): (i16, Option<&[u8]>, _) = (row.get(2), row.get(3), row.get(4));
            let has_content = kind == EventKind::Commit as i16 || kind == EventKind::Sync as i16;
            let visibility = if body.is_some() { Visibility::Shown } else { Visibility::Missing };
            entries.push(Entry { seq, account, start: bytes.len(), has_content, visibility });
            let Some(body) = body else { continue };
            frame::event(&mut bytes, seq, kind, body).map_err(Error::internal)?;
            if kind == EventKind::Account as i16 {
                changes.push((seq, account, Change::Restoration));
            } else if kind == EventKind::Withdrawal as i16 {
                let status = Reader::lenient(body).field("status").and_then(|mut status| status.text().ok());
                changes.push((
                    seq,
                    account,
                    if status == Some("deleted") { Change::Deletion } else { Change::Takedown },
                ));
            }
        }
        let has_gaps = entries.iter().any(|entry| entry.visibility != Visibility::Shown);
        Ok(Self { floor, run: Run { bytes: bytes.into(), entries, has_gaps }, changes })
    }

    /// Whether a limit, and not the end of the table, may have ended it.
    pub fn is_full(&self) -> bool {
        self.run.entries.len() >= PAGE_EVENTS || self.run.bytes.len() >= RUN_BYTES
    }
}

/// Holds every event after `base`, up to `head`.
#[derive(Default)]
pub(super) struct Ring {
    runs: VecDeque<Run>,
    size: usize,
    pub base: i64,
    pub head: i64,
    pub leftovers: Leftovers,
}

impl Ring {
    pub fn starting_at(seq: i64) -> Self {
        Self { base: seq, head: seq, ..Self::default() }
    }

    pub fn push(&mut self, page: Page, max_bytes: usize) {
        self.leftovers.sweep();
        if page.floor > self.head {
            *self = Self::starting_at(page.floor);
        }
        let Some(last) = page.run.last() else { return };
        self.head = last;
        self.size += page.run.bytes.len();
        self.runs.push_back(page.run);
        page.changes.into_iter().for_each(|(seq, account, change)| self.apply(seq, account, change));
        while self.size > max_bytes && self.runs.len() > 1 {
            let oldest = self.runs.pop_front().expect("there are several");
            self.size -= oldest.bytes.len();
            let last = oldest.last().unwrap_or_default();
            self.base = self.base.max(last);
            self.leftovers.add(last, oldest.bytes);
        }
    }

    /// Hides or shows the events of `account` before `seq`. Those of other accounts stay, so no reader is sent to the table.
    fn apply(&mut self, seq: i64, account: AccountId, change: Change) {
        for run in self.runs.iter_mut().filter(|run| run.has_gaps || change != Change::Restoration) {
            for entry in run.entries.iter_mut().filter(|entry| entry.account == account && entry.seq < seq) {
                match (change, entry.visibility) {
                    (Change::Restoration, Visibility::Missing) => self.base = self.base.max(entry.seq),
                    (Change::Restoration, _) => entry.visibility = Visibility::Shown,
                    (_, Visibility::Shown) if entry.has_content || change == Change::Deletion => {
                        entry.visibility = Visibility::Hidden;
                        run.has_gaps = true;
                    }
                    _ => {}
                }
            }
        }
    }

    /// Hands out messages after `cursor`, which is not below `base`, and returns the new cursor.
    pub fn read(&self, mut cursor: i64, mut take: impl FnMut(Bytes)) -> i64 {
        let first = self.runs.partition_point(|run| run.last() <= Some(cursor));
        let mut taken = 0;
        for run in self.runs.range(first..) {
            run.read(cursor, &mut |bytes| {
                taken += bytes.len();
                take(bytes);
            });
            cursor = run.last().unwrap_or(cursor);
            if taken >= RUN_BYTES {
                break;
            }
        }
        cursor
    }
}
