//! The writes to one repository that are not in a chain, oldest first.

use std::collections::VecDeque;

use super::{CORE_BYTES, Now, Write, chain::Chain};
use crate::base::error::{Error, Kind};

/// One repository may not take all of its core's memory.
const BYTES_MAX: usize = CORE_BYTES / 8;

#[derive(Default)]
pub struct Queue {
    writes: VecDeque<Write>,
    bytes: usize,
}

impl Queue {
    pub fn push(&mut self, write: Write) {
        if self.bytes > BYTES_MAX {
            let most = BYTES_MAX >> 20;
            let message =
                format!("Too many writes to this repository are waiting ({most} MiB at once). Try again in 1s.");
            return write.answer(Err(Kind::RateLimitExceeded.because(message).retry_after(1)));
        }
        self.bytes += write.room.num_permits();
        self.writes.push_back(write);
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// The paths of the first `count` writes.
    pub fn paths(&self, count: usize) -> impl Iterator<Item = &str> {
        self.writes.iter().take(count).flat_map(Write::paths)
    }

    /// Returns writes to the front, to be tried again before any that came later.
    pub fn put_back(&mut self, writes: Vec<Write>) {
        for write in writes.into_iter().rev() {
            self.bytes += write.room.num_permits();
            self.writes.push_front(write);
        }
    }

    /// Moves writes into `chain`. It stops at the first that must wait, so that none overtakes another.
    pub fn fill(&mut self, chain: &mut Chain, now: Now) {
        while let Some(write) = self.pop_if(|write| chain.accepts(write)) {
            chain.push(write, now.tid);
        }
    }

    pub fn fail_overdue(&mut self, now: Now) {
        while let Some(write) = self.pop_if(|write| write.deadline < now.instant) {
            write.answer(Err(Error::unavailable("The repository is busy; try again shortly")));
        }
    }

    pub fn fail_all(&mut self, error: &Error) {
        while let Some(write) = self.pop_if(|_| true) {
            write.answer(Err(error.clone()));
        }
    }

    fn pop_if(&mut self, wanted: impl FnOnce(&Write) -> bool) -> Option<Write> {
        let write = self.writes.pop_front_if(|write| wanted(write))?;
        self.bytes -= write.room.num_permits();
        Some(write)
    }
}
