//! Where work runs: a monoio thread per core, one small Tokio runtime, and bounded pools for blocking work.
//!
//! Every thread has the Tokio runtime entered, so a Tokio library can be awaited from any of them.

mod batches;
mod cores;
mod pool;
mod read_ahead;
mod slow_lane;
mod socket;
mod spool;
mod turns;

use std::{
    future::Future,
    panic::AssertUnwindSafe,
    time::{SystemTime, UNIX_EPOCH},
};

pub use batches::{Asker, Batches, batches};
pub use cores::start_cores;
use futures_util::FutureExt;
/// Timers of the current core. Code on any other thread takes Tokio's.
pub use monoio::time::{Instant as TimerInstant, MissedTickBehavior, Sleep, interval, sleep, timeout};
pub use pool::Pool;
pub use read_ahead::ReadAhead;
pub use slow_lane::slow_lane;
pub use socket::{Acceptor, Canceller, TcpStreamPoll, adopt_tcp, adopt_unix};
pub use spool::{Spool, SpoolFile};

use crate::base::{
    error::{Error, Result},
    fair::{Client, memory},
};

/// The Tokio runtime. It drives sockets and timers for its libraries; as a rule, the work stays with whoever awaits it.
pub fn background() -> std::io::Result<tokio::runtime::Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.on_thread_park(memory::purge);
    builder.worker_threads(cores.div_ceil(4).clamp(2, 8)).thread_name("atoll-shared").enable_all().build()
}

/// Starts a task of the server's own on the current core. A panic in it ends the task, not the core.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    monoio::spawn(turns::taking_turns(AssertUnwindSafe(task).catch_unwind().map(drop)));
}

/// Runs `work` as a task of the current core, so that it finishes even if its caller goes away.
pub async fn detach<T: 'static>(work: impl Future<Output = Result<T>> + 'static) -> Result<T> {
    monoio::spawn(turns::taking_turns(Client::current().scope(isolate(work)))).await
}

/// Has the current core return its freed memory to the system, for ever.
pub async fn purge_memory() {
    loop {
        sleep(memory::PURGE_EVERY).await;
        memory::purge();
    }
}

/// Turns a panic in `work` into an error.
pub async fn isolate<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Error::internal("a task panicked")))
}

pub fn unix_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

pub fn unix_seconds() -> u64 {
    unix_micros() / 1_000_000
}

/// A time as the protocol writes it: UTC, to the millisecond.
pub fn datetime(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}

/// Keeps a value for the life of the process, so that every thread can share it and nothing counts references to it.
pub fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
