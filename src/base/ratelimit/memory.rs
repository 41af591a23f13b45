//! Budgets of one node, exact across its cores.

use std::{
    hash::BuildHasher,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use parking_lot::Mutex;

use super::{Allowance, Charge, Key};

const SHARDS: usize = 256;

#[derive(Clone, Copy)]
struct Spending {
    used: u32,
    closes_at: u32,
}

/// Aligned so that two shards never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<foldhash::HashMap<Key, Spending>>);

pub struct Memory {
    shards: Vec<Shard>,
    hasher: foldhash::quality::RandomState,
    room: AtomicUsize,
    swept_at: AtomicU64,
}

impl Memory {
    pub fn new(max_buckets: usize) -> Self {
        let shards = (0..SHARDS).map(|_| Shard::default()).collect();
        Self { shards, hasher: Default::default(), room: max_buckets.into(), swept_at: 0.into() }
    }

    pub fn charge(&self, Charge { key, cost, limit }: Charge, now: u64) -> Allowance {
        self.sweep(now);
        let now = now as u32;
        let fresh = Spending { used: 0, closes_at: now + key.bucket.window_seconds() };
        let mut shard = self.shards[self.hasher.hash_one(key) as usize % SHARDS].0.lock();
        let window = match shard.get_mut(&key) {
            Some(window) if window.closes_at > now => window,
            _ if cost < 0 => return Allowance { allowed: true, used: 0, resets_in: 0 },
            Some(closed) => {
                *closed = fresh;
                closed
            }
            None if self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok() => {
                shard.entry(key).or_insert(fresh)
            }
            None => return Allowance::NO_ROOM,
        };
        let used = (i64::from(window.used) + cost).max(0);
        let allowed = used <= limit.into();
        if allowed {
            window.used = used as u32;
        }
        Allowance { allowed, used: window.used, resets_in: window.closes_at - now }
    }

    /// Drops closed windows from a few shards for each second that has passed, and so from all within a minute.
    fn sweep(&self, now: u64) {
        const PER_SECOND: u64 = (SHARDS as u64).div_ceil(60);
        let last = self.swept_at.load(Relaxed);
        if now <= last || self.swept_at.compare_exchange(last, now, Relaxed, Relaxed).is_err() {
            return;
        }
        for turn in (last * PER_SECOND..now * PER_SECOND).take(SHARDS) {
            let mut shard = self.shards[turn as usize % SHARDS].0.lock();
            let before = shard.len();
            shard.retain(|_, window| u64::from(window.closes_at) > now);
            self.room.fetch_add(before - shard.len(), Relaxed);
        }
    }
}
