//! The one write path. Every record write is a list of operations on it.
//!
//! The rules do no I/O and read no clock, so `simulation` can test them without a database:
//! - `writer` decides what one repository does next, and `queue` holds its writes until their turn.
//! - `chain` applies writes to the cached tree (`warm`) and signs them, and `rows` says what that changes in the tables.
//!
//! The rest carries out what they decide:
//! - `owner` takes a write to the core that owns its DID, and `driver` runs that repository's writer there.
//! - `load` reads tree nodes. `batcher` gathers the chains of many repositories, and `batch` stores them together.
//! - `hold` locks the repositories that other nodes write too, when their `rivalry` calls for it.
//!
//! Owners and caches only save time. That statement checks all that they assumed, and names each `fault`, from which
//! a chain gets its `verdict`.

mod batch;
mod batcher;
mod chain;
mod driver;
mod fault;
mod hold;
mod load;
mod op;
mod owner;
mod queue;
mod rivalry;
mod rows;
#[cfg(test)]
mod simulation;
mod verdict;
mod warm;
mod writer;

use std::time::Instant;

use codec::{Cid, Did, Tid};
pub use op::{Op, Record};
pub use owner::Inboxes;
use serde::Serialize;
use tokio::sync::oneshot;

use crate::{
    base::{
        config::repos::RepoSettings,
        db::{Db, Reads, SessionId},
        error::Result,
        fair::Hold,
        vault::Vault,
    },
    store::firehose::Firehose,
};

/// The protocol's limits on one commit.
pub const MAX_OPS: usize = 200;
pub const MAX_RECORD_BYTES: usize = 1_000_000;
const MAX_BLOCKS_BYTES: usize = 2_000_000;

/// All that the write path uses of the rest of the server, on one core.
#[derive(Clone, Copy)]
pub struct Services {
    pub db: &'static Db,
    pub reads: &'static Reads,
    /// It opens signing keys.
    pub vault: &'static Vault,
    /// It is woken after each commit.
    pub firehose: &'static Firehose,
    /// The quota, and the size of the cache.
    pub settings: &'static RepoSettings,
}

/// Operations that commit together or not at all, if the session still lives and the account is active.
pub struct Request {
    pub did: Did,
    /// An operator has none.
    pub session_id: Option<SessionId>,
    /// The commit that must be the head.
    pub swap_commit: Option<Cid>,
    pub ops: Vec<Op>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Committed {
    pub cid: Cid,
    pub rev: Tid,
}

/// The present, as the rules are told it.
#[derive(Clone, Copy)]
struct Now {
    /// For deadlines.
    instant: Instant,
    /// The time of day, for revisions and events. It can fall.
    tid: Tid,
}

/// A request on its way.
struct Write {
    request: Request,
    reply: oneshot::Sender<Result<Option<Committed>>>,
    /// The memory that it takes, which `room` counts if it is large or has many before it.
    bytes: usize,
    room: Hold,
    /// If it is still in the queue by then, it is answered with 503.
    deadline: Instant,
    /// Its chain was refused. Only a chain of its own can show whether this write was the cause.
    alone: bool,
}

impl Write {
    fn answer(self, result: Result<Option<Committed>>) {
        drop(self.reply.send(result));
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.request.ops.iter().map(|op| op.path.as_str())
    }
}
