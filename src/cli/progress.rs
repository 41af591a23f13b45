//! How far a long command has come: one line on a terminal, and nothing in a pipe.

use std::{
    cell::Cell,
    fmt::Display,
    io::{IsTerminal, stderr},
    time::{Duration, Instant},
};

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const CLEAR_TO_END: &str = "\x1b[K";

/// Dropping it clears the line.
#[derive(Default)]
pub struct Progress {
    drawn: Cell<Option<Instant>>,
}

impl Progress {
    /// Replaces the line. It may be called for every item.
    pub fn show(&self, line: impl Display) {
        if self.drawn.get().is_none_or(|drawn| drawn.elapsed() > REDRAW_EVERY) && stderr().is_terminal() {
            self.drawn.set(Some(Instant::now()));
            eprint!("{line}{CLEAR_TO_END}\r");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.get().is_some() {
            eprint!("{CLEAR_TO_END}");
        }
    }
}
