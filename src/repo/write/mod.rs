//! The one write path. Every record write is a list of operations on it.
//!
//! The core that owns the DID applies them to its cached tree and signs (`chain`), one repository at a time
//! (`writer`), and sends what all of its repositories have waiting as one statement (`batch`). Owners and caches only
//! save time: that statement checks everything that they assumed.

mod batch;
mod chain;
mod op;
mod owner;
mod rows;
mod warm;
mod writer;

use std::time::{Duration, Instant};

use codec::{Cid, Did, Tid};
pub use op::{Op, Record};
pub use owner::{Inboxes, serve};
use serde::Serialize;
use tokio::sync::{SemaphorePermit, oneshot};

use crate::{
    app::App,
    error::{Error, Result},
};

/// The protocol's limits on one commit.
pub const MAX_OPS: usize = 200;
pub const MAX_RECORD_BYTES: usize = 1_000_000;
const MAX_BLOCKS_BYTES: usize = 2_000_000;

/// How long a write may wait for its turn, a lock or a retry.
const PATIENCE: Duration = Duration::from_secs(10);

/// Operations that commit together or not at all, if the session still lives and the account is active.
pub struct Request {
    pub did: Did,
    /// An operator has none.
    pub session_id: Option<i64>,
    /// The commit that must be the head.
    pub swap_commit: Option<Cid>,
    pub ops: Vec<Op>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Committed {
    pub cid: Cid,
    pub rev: Tid,
}

/// Returns once the commit is flushed. Operations whose net effect is nothing make none.
pub async fn commit(app: &'static App, request: Request) -> Result<Option<Committed>> {
    let (reply, outcome) = oneshot::channel();
    app.writes.send(request, |request, room| Write {
        request,
        reply,
        room,
        deadline: Instant::now() + PATIENCE,
        alone: false,
    })?;
    outcome.await.map_err(Error::internal)?
}

/// A request on its way.
struct Write {
    request: Request,
    reply: oneshot::Sender<Result<Option<Committed>>>,
    /// Its share of the owner's memory, in bytes.
    room: SemaphorePermit<'static>,
    deadline: Instant,
    /// It was in a chain that failed for the fault of one write, so it must be tried by itself.
    alone: bool,
}

impl Write {
    fn answer(self, outcome: Result<Option<Committed>>) {
        drop(self.reply.send(outcome));
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.request.ops.iter().map(|op| op.path.as_str())
    }
}
