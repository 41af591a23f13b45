//! Runs the real binary against a real PostgreSQL, on loopback, and talks to it as a client would.
//!
//! ```ignore
//! let pds = Pds::start();
//! let alice = pds.sign_up("alice.test");
//! let mut firehose = pds.subscribe();
//! alice.create(post("lost")).with("swapCommit", OTHER_CID).fails(400, "InvalidSwap");
//! let kept = alice.create(post("kept")).ok();
//! assert_eq!(firehose.next_commit().verify(&alice.key()).cid.to_string(), kept["commit"]["cid"]);
//! assert_eq!(alice.export().texts(), ["kept"]);
//! ```

mod account;
mod client;
mod database;
mod firehose;
mod link;
pub mod mail;
mod mock;
mod pds;
mod process;
pub mod tls;
mod tree;
mod verify;

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use account::{Account, PASSWORD, POST, post};
pub use client::{Client, Request, Response};
pub use database::{Database, Sql, base_backup, socket_url, start_postgres};
pub use firehose::{CommitEvent, Firehose, Frame, Op};
pub use link::Link;
pub use mock::{Mock, Received, Reply};
pub use pds::{ADMIN_PASSWORD, Builder, Pds};
pub use process::{Output, Process, atoll, free_port, run, scratch};
pub use serde_json::{Value, json};
pub use verify::{Car, Commit, Export, Key};

/// The limit of every wait. Only a failing test reaches it.
pub const TIMEOUT: Duration = Duration::from_secs(90);

/// A well-formed CID that no repository has.
pub const OTHER_CID: &str = "bafyreie5cvv4h45feadgeuwhbcutmh6t2ceseocckahdoe6uat64zmz454";

/// Drives mocks, links and SQL sessions.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Waits until `condition` holds.
#[track_caller]
pub fn eventually(what: impl Display, mut condition: impl FnMut() -> bool) {
    eventually_some(what, || condition().then_some(()));
}

/// Waits until `attempt` gives something.
#[track_caller]
pub fn eventually_some<T>(what: impl Display, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting: {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

/// The string in a JSON value.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// One field of each object in a JSON array.
#[track_caller]
pub fn pluck(array: &Value, field: &str) -> Vec<Value> {
    array
        .as_array()
        .unwrap_or_else(|| panic!("{array} is not an array"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}
