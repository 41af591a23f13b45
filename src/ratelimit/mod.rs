//! Request budgets: fixed windows that open with their first charge. A budget that refuses is not charged.

mod buckets;
pub mod memory;
mod meter;
mod postgres;
mod redis;
mod shared;

use std::net::IpAddr;

pub use buckets::Bucket;
pub use meter::Meter;

use crate::{
    config::limits::{LimitBackend, Limits},
    crypto,
    db::Db,
    error::Result,
};

/// The SQL functions of the `postgres` backend.
pub const FUNCTIONS: &[&str] =
    &[include_str!("functions/charge_rate_buckets.sql"), include_str!("functions/reclaim_rate_buckets.sql")];

/// Whose budget of which kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    bucket: Bucket,
    subject: [u8; 16],
}

impl Key {
    pub fn address(bucket: Bucket, address: IpAddr) -> Self {
        let address = match address {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        Self { bucket, subject: address.octets() }
    }

    pub fn named(bucket: Bucket, name: &str) -> Self {
        let digest = crypto::sha256(name.as_bytes());
        Self { bucket, subject: *digest.first_chunk().expect("a digest has 32 bytes") }
    }

    /// What a shared backend stores in place of the key.
    fn digest(&self) -> [u8; 32] {
        crypto::sha256(&[self.bucket.name().as_bytes(), &self.subject].concat())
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
pub struct Verdict {
    pub allowed: bool,
    pub used: u32,
    /// Seconds until the window closes.
    pub resets_in: u32,
}

impl Verdict {
    /// No more windows can be opened until some expire.
    const NO_ROOM: Self = Self { allowed: false, used: u32::MAX, resets_in: 60 };
}

enum Backend {
    Memory(memory::Memory),
    Shared(shared::Shared),
}

pub struct Limiter {
    settings: &'static Limits,
    backend: Backend,
}

impl Limiter {
    pub fn new(settings: &'static Limits, db: &'static Db) -> Result<Self> {
        let backend = match settings.backend {
            LimitBackend::Memory => Backend::Memory(memory::Memory::new(settings.max_buckets)),
            LimitBackend::Postgres => Backend::Shared(shared::Shared::start(postgres::Postgres::new(db, settings))),
            LimitBackend::Redis => Backend::Shared(shared::Shared::start(redis::Redis::new(settings)?)),
        };
        for bucket in Bucket::ALL {
            crate::metrics::counters().rate_limit_refusals_total.with_label_values(&[bucket.name()]);
        }
        Ok(Self { settings, backend })
    }

    /// Reaches the backend with a refund, which changes no budget that is not open.
    pub async fn probe(&self) -> Result<()> {
        self.charge(Charge { key: Key::named(Bucket::Admin, "probe"), cost: -1, limit: 1 }, 0).await.map(drop)
    }

    /// Fails only if the backend does, and the caller then refuses the request.
    async fn charge(&self, charge: Charge, now: u64) -> Result<Verdict> {
        match &self.backend {
            Backend::Memory(memory) => Ok(memory.charge(charge, now)),
            Backend::Shared(shared) => Box::pin(shared.charge(charge)).await,
        }
    }
}
