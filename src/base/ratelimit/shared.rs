//! Budgets that nodes share. Checks that arrive together make one round trip.

use std::{
    iter,
    time::{Duration, Instant},
};

use super::{Allowance, Charge};
use crate::base::{
    error::{Error, Result},
    runtime::{self, Asker, Batches},
};

const BATCH_MAX: usize = 512;
const WAITING_MAX: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait SharedCounters: Send + 'static {
    /// Applies the charges in order, and gives an allowance on each.
    fn charge(&mut self, charges: &[Charge]) -> impl Future<Output = Result<Vec<Allowance>>> + Send;
}

struct WaitingCharge {
    charge: Charge,
    asked_at: Instant,
}

pub(super) struct Shared(Asker<WaitingCharge, Result<Allowance>>);

impl Shared {
    pub fn start(store: impl SharedCounters) -> Self {
        let (asker, batches) = runtime::batches(WAITING_MAX, BATCH_MAX);
        tokio::spawn(serve(store, batches));
        Self(asker)
    }

    pub async fn charge(&self, charge: Charge) -> Result<Allowance> {
        let answer = self.0.ask(WaitingCharge { charge, asked_at: Instant::now() });
        let answer = answer.ok_or_else(|| Error::internal("too many checks are waiting"))?;
        answer.await.map_err(|_| Error::internal("the store did not answer the check"))?
    }
}

async fn serve(mut store: impl SharedCounters, mut batches: Batches<WaitingCharge, Result<Allowance>>) {
    while let Some((checks, mut replies)) = batches.next().await {
        // Behind a stalled store, each batch of the queue would otherwise wait out a timeout.
        let overdue = checks.iter().take_while(|check| check.asked_at.elapsed() >= TIMEOUT).count();
        replies
            .send_first(overdue, iter::repeat_with(|| Err(Error::internal("the check waited too long for its turn"))));
        let charges: Vec<_> = checks.into_iter().skip(overdue).map(|check| check.charge).collect();
        if charges.is_empty() {
            continue;
        }
        match tokio::time::timeout(TIMEOUT, store.charge(&charges)).await.map_err(Error::internal).flatten() {
            Ok(answers) => replies.send(answers.into_iter().map(Ok)),
            Err(error) => replies.send(iter::repeat_with(|| Err(error.clone()))),
        }
    }
}

impl Allowance {
    /// From a store's reply, in which a window of no length means that there was no room for one.
    pub(super) fn stored(allowed: bool, used: i64, resets_in: i64) -> Self {
        if !allowed && resets_in == 0 {
            return Self::NO_ROOM;
        }
        Self { allowed, used: used as u32, resets_in: resets_in as u32 }
    }
}
