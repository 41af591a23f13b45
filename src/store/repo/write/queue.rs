//! The writes to one repository that are not in a chain, oldest first.

use std::collections::VecDeque;

use super::{Now, Write, chain::Chain};
use crate::base::{
    error::{Error, Kind},
    fair::memory::UNCOUNTED_BYTES,
};

/// A repository's writes are stored in turn, so more than this would only wait until they are overdue.
const BYTES_MAX: usize = 16 << 20;

#[derive(Default)]
pub struct Queue {
    writes: VecDeque<Write>,
    bytes: usize,
}

impl Queue {
    pub fn push(&mut self, mut write: Write) {
        if self.bytes > BYTES_MAX {
            let most = BYTES_MAX >> 20;
            let message =
                format!("Too many writes to this repository are waiting ({most} MiB at once). Try again in 1s.");
            return write.answer(Err(Kind::RateLimitExceeded.because(message).retry_after(1)));
        }
        if self.bytes as u64 > UNCOUNTED_BYTES
            && let Err(error) = write.room.grow_to(write.bytes as u64)
        {
            return write.answer(Err(error));
        }
        self.bytes += write.bytes;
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
            self.bytes += write.bytes;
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
        self.bytes -= write.bytes;
        Some(write)
    }
}
