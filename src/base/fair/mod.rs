//! Scarce things, shared so that no one client can exhaust them or stall the others.
//!
//! Only `Resource::take` waits, and it is for work that holds none of that resource yet. A `Hold` grows at once or not
//! at all, so requests never wait for each other in a circle.

mod client;
mod ledger;
pub mod memory;

use std::time::Duration;

pub use client::Client;
use ledger::{Ledger, Refusal};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::base::{
    error::{Error, Kind, Result},
    metrics,
};

type Wake = oneshot::Sender<()>;

/// An amount of something, such as bytes or slots.
pub struct Resource {
    work: &'static str,
    patience: Duration,
    ledger: Mutex<Ledger<Wake>>,
}

impl Resource {
    /// `work` is a plural noun for refusals and metrics, such as "imports". Up to `waiting` may wait for `patience`.
    pub fn new(work: &'static str, total: u64, waiting: usize, patience: Duration) -> Self {
        Self { work, patience, ledger: Mutex::new(Ledger::new(total, waiting as u64)) }
    }

    pub fn used(&self) -> u64 {
        self.ledger.lock().used
    }

    pub fn total(&self) -> u64 {
        self.ledger.lock().total
    }

    /// An empty hold for the current client. It costs nothing until it grows.
    pub fn nothing(&'static self) -> Hold {
        Hold { resource: self, client: Client::current(), amount: 0 }
    }

    /// Waits for the current client's turn. An amount over half of the total counts as half, as it might never fit.
    pub async fn take(&'static self, amount: u64) -> Result<Hold> {
        let client = Client::current();
        let (mut place, served) = {
            let mut ledger = self.ledger.lock();
            let amount = amount.min(ledger.total.div_ceil(2));
            if ledger.take(client, amount).is_ok() {
                return Ok(Hold { resource: self, client, amount });
            }
            let (wake, served) = oneshot::channel();
            let ticket = ledger.join(client, amount, wake).map_err(|refusal| self.refuse(refusal))?;
            (Queued { ticket, hold: Hold { resource: self, client, amount } }, served)
        };
        // Boxed, so that the usual case does not carry a timer around.
        if Box::pin(tokio::time::timeout(self.patience, served)).await.is_err() {
            let refusal = self.ledger.lock().judge(client, place.hold.amount).err();
            return Err(self.refuse(refusal.unwrap_or(Refusal::Full)));
        }
        Ok(Hold { resource: self, client, amount: std::mem::take(&mut place.hold.amount) })
    }

    /// As `take`, for work that cannot wait.
    pub fn take_now(&'static self, amount: u64) -> Result<Hold> {
        let mut hold = self.nothing();
        hold.grow_to(amount.min(self.total().div_ceil(2))).map(|()| hold)
    }

    fn refuse(&self, refusal: Refusal) -> Error {
        let work = self.work;
        metrics::counters().overload_refusals_total.with_label_values(&[work]).inc();
        match refusal {
            Refusal::OverShare => Kind::RateLimitExceeded
                .because(format!("Too many {work} are in progress (one client's share). Try again in 1s."))
                .retry_after(1),
            Refusal::Full => Error::unavailable(format!("The server is busy with other {work}; try again shortly")),
        }
    }
}

fn wake(served: Vec<Wake>) {
    // One that has gone meanwhile gives its amount back as its `Queued` is dropped.
    served.into_iter().for_each(|waiter| waiter.send(()).unwrap_or_default());
}

/// A place in the queue, and the hold that it becomes once it is served.
struct Queued {
    ticket: u64,
    hold: Hold,
}

impl Drop for Queued {
    fn drop(&mut self) {
        let unserved = self.hold.resource.ledger.lock().leave(self.hold.client, self.ticket);
        if let Some(next) = unserved {
            self.hold.amount = 0;
            wake(next);
        }
    }
}

/// Part of a resource, given back on drop.
pub struct Hold {
    resource: &'static Resource,
    client: Client,
    amount: u64,
}

impl Hold {
    pub fn amount(&self) -> u64 {
        self.amount
    }

    /// Grows to at least `amount`, or answers 429 or 503 at once.
    pub fn grow_to(&mut self, amount: u64) -> Result<()> {
        if amount > self.amount {
            let taken = self.resource.ledger.lock().take(self.client, amount - self.amount);
            taken.map_err(|refusal| self.resource.refuse(refusal))?;
            self.amount = amount;
        }
        Ok(())
    }

    /// Grows even past the total, for work that was admitted and can no longer be refused. New work waits the longer.
    pub fn force_to(&mut self, amount: u64) {
        if amount > self.amount {
            self.resource.ledger.lock().add(self.client, amount - self.amount);
            self.amount = amount;
        }
    }

    pub fn shrink_to(&mut self, amount: u64) {
        if amount < self.amount {
            let served = self.resource.ledger.lock().give_back(self.client, self.amount - amount);
            self.amount = amount;
            wake(served);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::base::runtime::forever;

    #[tokio::test]
    async fn a_wait_ends_at_its_deadline_and_an_abandoned_one_keeps_nothing() {
        let slots = forever(Resource::new("tests", 2, 8, Duration::from_millis(10)));
        let take = |name| Client::account(name).scope(slots.take(1));
        let first = take("alice").await.unwrap();
        assert_eq!(take("alice").await.err().unwrap().kind(), Kind::RateLimitExceeded);
        let second = take("bob").await.unwrap();
        assert_eq!(take("carol").await.err().unwrap().kind(), Kind::ServiceUnavailable);

        let mut abandoned = Box::pin(take("carol"));
        let mut next = Box::pin(take("dan"));
        assert!((&mut abandoned).now_or_never().is_none() && (&mut next).now_or_never().is_none());
        drop((first, abandoned));
        drop((next.await.unwrap(), second));
        assert_eq!(slots.used(), 0);
    }
}
