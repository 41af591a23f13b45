//! Request budgets: fixed windows that open with their first charge. A budget that refuses is not charged.

mod buckets;
mod guess;
pub mod memory;
mod meter;
mod own;
mod postgres;
mod redis;
mod shared;

use std::{
    net::IpAddr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

pub use buckets::Bucket;
use ipnet::IpNet;
pub use meter::Meter;
pub use own::{Holders, OwnBudgets};
use protocol::crypto;

use crate::base::{
    config::{
        Setting,
        limits::{LimitBackend, LimitSettings},
    },
    db::Db,
    error::{Error, Result},
    metrics, runtime,
};

/// The SQL functions of the `postgres` backend.
pub const FUNCTIONS: &[&str] =
    &[include_str!("functions/charge_rate_buckets.sql"), include_str!("functions/reclaim_rate_buckets.sql")];

/// Where a key's window is kept. Each room holds `max_buckets` of them, so that filling one leaves the other free.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Room {
    /// Addresses and accounts, which a caller has to own.
    Clients,
    /// Names that a caller can make up, such as the identifier of a sign-in.
    Chosen,
    /// In this node's memory whatever the backend is, for what must work while that is down.
    Node,
}

impl Room {
    /// A shared backend can tell a key's room by the length of its digest.
    fn digest_bytes(self) -> usize {
        match self {
            Self::Clients | Self::Node => 32,
            Self::Chosen => 16,
        }
    }
}

/// Whose budget of which kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    bucket: Bucket,
    room: Room,
    subject: [u8; 16],
}

/// A network that an operator names. Clients are counted by /64, so a narrower IPv6 one is widened to that.
pub fn parse_network(text: &str) -> Result<IpNet> {
    let network = IpNet::parse(text).map_err(|problem| Error::invalid(format!("A network {problem}")))?;
    Ok(IpNet::new(network.addr(), network.prefix_len().min(64)).map_err(Error::internal)?.trunc())
}

impl Key {
    pub fn address(bucket: Bucket, address: IpAddr) -> Self {
        let address = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        Self { bucket, room: Room::Clients, subject: address.octets() }
    }

    pub fn named(bucket: Bucket, name: &str) -> Self {
        let digest = crypto::sha256(name.as_bytes());
        Self { bucket, room: Room::Clients, subject: *digest.first_chunk().expect("a digest has 32 bytes") }
    }

    fn chosen(bucket: Bucket, name: &str) -> Self {
        Self { room: Room::Chosen, ..Self::named(bucket, name) }
    }

    /// What a shared backend stores in place of the key.
    fn digest(&self) -> Vec<u8> {
        crypto::sha256(&[self.bucket.name().as_bytes(), &self.subject].concat())[..self.room.digest_bytes()].to_vec()
    }
}

#[derive(Clone, Copy)]
pub struct Charge {
    pub key: Key,
    /// Negative for a refund, which never opens a window. Never above `limit`.
    pub cost: i64,
    pub limit: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub allowed: bool,
    pub used: u32,
    /// Seconds until the window closes.
    pub resets_in: u32,
}

impl Allowance {
    /// No more windows can be opened until some expire.
    const NO_ROOM: Self = Self { allowed: false, used: u32::MAX, resets_in: 60 };
}

enum Counters {
    Memory(memory::Memory),
    Shared(shared::Shared),
}

impl Counters {
    fn new(settings: &'static LimitSettings, db: &'static Db, room: Room) -> Result<Self> {
        Ok(match settings.backend {
            LimitBackend::Memory => Self::Memory(memory::Memory::new(settings.max_buckets)),
            LimitBackend::Postgres => Self::Shared(shared::Shared::start(postgres::Postgres::new(db, settings, room))),
            LimitBackend::Redis => Self::Shared(shared::Shared::start(redis::Redis::new(settings, room)?)),
        })
    }
}

pub struct Limiter {
    settings: &'static LimitSettings,
    pub own: OwnBudgets,
    clients: Counters,
    chosen: Counters,
    node: Counters,
    queues: guess::Queues,
    has_failed: AtomicBool,
}

impl Limiter {
    pub fn new(settings: &'static LimitSettings, db: &'static Db) -> Result<Self> {
        let clients = Counters::new(settings, db, Room::Clients)?;
        let chosen = Counters::new(settings, db, Room::Chosen)?;
        for bucket in Bucket::ALL {
            metrics::counters().rate_limit_refusals_total.with_label_values(&[bucket.name()]);
        }
        let node = Counters::Memory(memory::Memory::new(settings.max_buckets));
        Ok(Self {
            settings,
            own: OwnBudgets::default(),
            clients,
            chosen,
            node,
            queues: guess::Queues::default(),
            has_failed: false.into(),
        })
    }

    /// Makes a real charge, as a backend that can be read may still refuse to write.
    pub async fn probe(&self) -> Result<()> {
        let key = Key::named(Bucket::Admin, "probe");
        self.charge(Charge { key, cost: 1, limit: i32::MAX as u32 }, 0).await.map(drop)
    }

    /// How much of a budget `subject` has used, if this process can tell. A command cannot see into a node's memory.
    pub async fn used(&self, bucket: Bucket, subject: &str) -> Option<u32> {
        if self.settings.backend == LimitBackend::Memory && self.own.version().is_none() {
            return None;
        }
        let look = Charge { key: Key::named(bucket, subject), cost: 0, limit: i32::MAX as u32 };
        self.charge(look, runtime::unix_seconds()).await.ok().filter(|seen| seen.allowed).map(|seen| seen.used)
    }

    /// Whether the backend has failed a charge since this was last asked.
    pub fn take_suspicion(&self) -> bool {
        self.has_failed.swap(false, Relaxed)
    }

    /// Fails only if the backend does, and the caller then refuses the request.
    async fn charge(&self, charge: Charge, now: u64) -> Result<Allowance> {
        let backend = match charge.key.room {
            Room::Clients => &self.clients,
            Room::Chosen => &self.chosen,
            Room::Node => &self.node,
        };
        match backend {
            Counters::Memory(memory) => Ok(memory.charge(charge, now)),
            Counters::Shared(shared) => {
                Box::pin(shared.charge(charge)).await.inspect_err(|_| self.has_failed.store(true, Relaxed))
            }
        }
    }
}
