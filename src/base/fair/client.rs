//! Whose work a task is doing, so that deep code can charge it without being told.

use std::{
    cell::Cell,
    hash::{BuildHasher, Hash},
    net::IpAddr,
    sync::LazyLock,
};

use foldhash::quality::RandomState;

tokio::task_local! {
    static CURRENT: Cell<Client>;
}

/// Someone who gets a share of each resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Client(u64);

impl Client {
    /// Workers, commands, the operator, and work that serves many requests at once. It is not held to a share.
    pub const SERVER: Self = Self(0);

    pub fn account(did: &str) -> Self {
        Self::named((0, did))
    }

    pub fn network(network: IpAddr) -> Self {
        Self::named((1, network))
    }

    /// One of the many users behind an address. All that tells them apart is the `target` that they ask for.
    pub fn in_crowd(network: IpAddr, target: &str) -> Self {
        Self::named((2, network, target))
    }

    fn named(name: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self(HASHER.hash_one(name) | 1)
    }

    /// A task that was started without `scope` works for the server.
    pub fn current() -> Self {
        CURRENT.try_with(Cell::get).unwrap_or(Self::SERVER)
    }

    /// Makes the rest of the current scope this client's work.
    pub fn take_over(self) {
        CURRENT.try_with(|current| current.set(self)).unwrap_or_default();
    }

    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Cell::new(self), work)
    }

    pub fn sync_scope<T>(self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(Cell::new(self), work)
    }
}
