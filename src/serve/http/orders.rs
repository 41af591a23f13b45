//! How the task of a connection hears the watchdog, and shares its core.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use super::watchdog::{Order, Watched};
use crate::base::runtime::{self, Sleep};

/// The polls that a connection gets in a row while its input does not run dry.
pub(super) const POLLS_PER_TURN: u64 = 128;
/// How long a draining connection waits for a request that may be on its way already.
const GRACE: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq)]
pub(super) enum Turn {
    Work,
    /// Comes once, when the connection is told to drain.
    Drain,
    /// Comes after each `GRACE` from then on.
    Overdue,
    Close,
}

pub(super) struct Orders<'a> {
    watched: &'a Watched,
    pause: Option<Pin<Box<Sleep>>>,
    grace: Option<Pin<Box<Sleep>>>,
}

impl<'a> Orders<'a> {
    pub fn new(watched: &'a Watched) -> Self {
        Self { watched, pause: None, grace: None }
    }

    /// Call it at the start of each poll.
    pub fn poll_turn(&mut self, cx: &mut Context) -> Poll<Turn> {
        // A client whose input never runs dry wakes this task over and over, and monoio would run nothing else.
        let polls = &self.watched.polls_since_dry;
        if polls.replace(polls.get() + 1) >= POLLS_PER_TURN {
            polls.set(0);
            self.pause = Some(Box::pin(runtime::sleep(Duration::from_millis(1))));
        }
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
        }
        let turn = match (self.watched.order(), &mut self.grace) {
            (Order::Continue, _) => return Poll::Ready(Turn::Work),
            (Order::Close, _) => return Poll::Ready(Turn::Close),
            (Order::Drain, None) => Turn::Drain,
            (Order::Drain, Some(grace)) => match grace.as_mut().poll(cx) {
                Poll::Ready(()) => Turn::Overdue,
                Poll::Pending => return Poll::Ready(Turn::Work),
            },
        };
        let _registered = self.grace.insert(Box::pin(runtime::sleep(GRACE))).as_mut().poll(cx);
        Poll::Ready(turn)
    }
}
