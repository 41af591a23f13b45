//! Moving an account here from another host, on behalf of its owner.
//!
//! The owner's requests are in `start` and `steer`. Everything slow is a `turn` of a worker, which any node can take:
//! all that it needs is in the move's row, and each step can be repeated.

mod copy;
mod old_host;
mod row;
pub mod start;
pub mod steer;
pub mod turn;

use std::ops::Deref;

pub use old_host::host_name;
pub use row::{Move, SEAL_CONTEXT, Stage};
use tokio::sync::Notify;

use crate::{
    base::{
        error::{Error, Kind},
        runtime::Pool,
    },
    service::identity::Identities,
};

/// Moves that one node works on at once.
const TURNS_MAX: usize = 16;

pub struct Moves {
    identities: &'static Identities,
    turns: Pool,
    /// Notified when a move has work for this node's worker.
    pub due: Notify,
}

impl Moves {
    pub fn new(identities: &'static Identities) -> Self {
        Self { identities, turns: Pool::new("moves", TURNS_MAX, 0), due: Notify::new() }
    }
}

impl Deref for Moves {
    type Target = Identities;

    fn deref(&self) -> &Identities {
        self.identities
    }
}

/// Whether the same step may well succeed later. An expired token is renewed at the start of the next turn.
fn will_pass(error: &Error) -> bool {
    error.kind().is_server_fault() || matches!(error.kind(), Kind::RateLimitExceeded | Kind::ExpiredToken)
}
