//! Frames that have left the ring, and stay in memory because a slow subscriber is still being sent them.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;

use crate::base::fair::{Hold, memory};

/// They may take this fraction of the memory budget.
const BUDGET_DIVISOR: u64 = 8;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// Each run counts once, however many subscribers have a part of it.
pub(super) struct Leftovers {
    /// Each with its last sequence number, oldest first.
    runs: VecDeque<(i64, Bytes)>,
    room: Hold,
    swept_at: Instant,
    /// There is no room for the events up to here, so a subscriber that still has one must be closed.
    pub recalled_to: i64,
}

impl Default for Leftovers {
    fn default() -> Self {
        Self { runs: VecDeque::new(), room: memory::nothing(), swept_at: Instant::now(), recalled_to: 0 }
    }
}

impl Leftovers {
    /// Takes a run that the ring has dropped.
    pub fn add(&mut self, last: i64, run: Bytes) {
        if run.is_unique() {
            return;
        }
        let (mut size, most) = (self.room.amount() + run.len() as u64, memory::budget().total() / BUDGET_DIVISOR);
        while size > most
            && let Some((last, oldest)) = self.runs.pop_front()
        {
            size -= oldest.len() as u64;
            self.recalled_to = last;
        }
        self.runs.push_back((last, run));
        self.room.shrink_to(size);
        self.room.force_to(size);
    }

    /// Frees the runs that have been sent, unless it has just done so.
    pub fn sweep(&mut self) {
        if !self.runs.is_empty() && self.swept_at.elapsed() >= SWEEP_EVERY {
            self.swept_at = Instant::now();
            self.runs.retain(|(_, run)| !run.is_unique());
            self.room.shrink_to(self.runs.iter().map(|(_, run)| run.len() as u64).sum());
        }
    }
}
