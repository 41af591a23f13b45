//! Budgets that nodes share. Checks that arrive together make one round trip.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::{Charge, Verdict};
use crate::error::{Error, Result};

const BATCH_MAX: usize = 512;
const WAITING_MAX: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Store: Send + 'static {
    /// Applies the charges in order, and gives a verdict on each.
    fn charge(&mut self, charges: &[Charge]) -> impl Future<Output = Result<Vec<Verdict>>> + Send;
}

struct Check {
    charge: Charge,
    asked_at: Instant,
    reply: oneshot::Sender<Result<Verdict>>,
}

pub(super) struct Shared(mpsc::Sender<Check>);

impl Shared {
    pub fn start(mut store: impl Store) -> Self {
        let (sender, mut waiting) = mpsc::channel(WAITING_MAX);
        let shared = Self(sender);
        tokio::spawn(async move {
            let mut batch = Vec::<Check>::new();
            while waiting.recv_many(&mut batch, BATCH_MAX).await > 0 {
                // Dropping a check fails it. Behind a stalled store, each batch of the queue would wait out a timeout.
                let fresh = batch.drain(..).filter(|check| check.asked_at.elapsed() < TIMEOUT);
                let (charges, replies): (Vec<_>, Vec<_>) = fresh.map(|check| (check.charge, check.reply)).unzip();
                if charges.is_empty() {
                    continue;
                }
                let verdicts =
                    tokio::time::timeout(TIMEOUT, store.charge(&charges)).await.map_err(Error::internal).flatten();
                for (index, reply) in replies.into_iter().enumerate() {
                    let verdict = verdicts.as_ref().map_err(Error::clone).map(|verdicts| verdicts.get(index).copied());
                    drop(reply.send(verdict.and_then(|verdict| verdict.ok_or_else(|| Error::internal("no verdict")))));
                }
            }
        });
        shared
    }

    pub async fn charge(&self, charge: Charge) -> Result<Verdict> {
        let (reply, verdict) = oneshot::channel();
        let check = Check { charge, asked_at: Instant::now(), reply };
        self.0.try_send(check).map_err(|_| Error::internal("too many checks are waiting"))?;
        verdict.await.map_err(|_| Error::internal("the check waited too long for its turn"))?
    }
}

impl Verdict {
    /// From a store's reply, in which a window of no length means that there was no room for one.
    pub(super) fn stored(allowed: bool, used: i64, resets_in: i64) -> Self {
        if !allowed && resets_in == 0 {
            return Self::NO_ROOM;
        }
        Self { allowed, used: used as u32, resets_in: resets_in as u32 }
    }
}
