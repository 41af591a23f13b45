//! Limits on how many subscribe, to a node and from one address.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use crate::base::{
    config,
    error::{Kind, Result},
    metrics,
};

pub struct Occupancy {
    pub active: usize,
    pub pending: usize,
    /// Sequence numbers by which the slowest subscriber trails.
    pub lag: i64,
}

pub(super) struct Subscriber {
    network: IpAddr,
    pub connected: AtomicBool,
    pub cursor: AtomicI64,
}

#[derive(Default)]
pub(super) struct Quota(Mutex<Vec<Arc<Subscriber>>>);

impl Quota {
    /// An `exempt` address is held only to the node's limit.
    pub fn reserve(
        &'static self,
        settings: &config::firehose::FirehoseSettings,
        network: IpAddr,
        exempt: bool,
    ) -> Result<Seat> {
        let mut all = self.0.lock();
        let from_there = all.iter().filter(|other| !exempt && other.network == network).count();
        let full =
            all.len() >= settings.max_connections as usize || from_there >= settings.max_connections_per_ip as usize;
        metrics::counters()
            .firehose_admissions_total
            .with_label_values(&[if full { "full" } else { "accepted" }])
            .inc();
        if full {
            let (whose, most) = match all.len() >= settings.max_connections as usize {
                true => ("to this server", settings.max_connections),
                false => ("from this address", settings.max_connections_per_ip),
            };
            let message = format!("Too many firehose connections {whose} ({most} at once). Try again in 5s.");
            return Err(Kind::RateLimitExceeded.because(message).retry_after(5));
        }
        let subscriber = Arc::new(Subscriber { network, connected: false.into(), cursor: i64::MAX.into() });
        all.push(subscriber.clone());
        Ok(Seat { quota: self, subscriber })
    }

    pub fn occupancy(&self, head: i64) -> Occupancy {
        let all = self.0.lock();
        let active = all.iter().filter(|subscriber| subscriber.connected.load(Relaxed)).count();
        let slowest = all.iter().map(|subscriber| subscriber.cursor.load(Relaxed)).min();
        Occupancy { active, pending: all.len() - active, lag: slowest.map_or(0, |cursor| (head - cursor).max(0)) }
    }
}

/// A place within the limits, given up on drop.
pub(super) struct Seat {
    quota: &'static Quota,
    pub subscriber: Arc<Subscriber>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.quota.0.lock().retain(|other| !Arc::ptr_eq(other, &self.subscriber));
    }
}
