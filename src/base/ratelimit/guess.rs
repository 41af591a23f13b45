//! Budgets against guessing, which count only failures.
//!
//! An attempt is charged before it is checked and refunded if it succeeds, so guesses that are sent together cannot
//! pass the limit. The attempts of one address take turns. Otherwise a crowd of right passwords could use up a budget
//! while they wait for their refunds, and one address could fill the queue of password hashes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Bucket, Key, Meter, Room};
use crate::base::error::{Error, Result};

const WAITING_PER_ADDRESS_MAX: usize = 512;
const WAITING_MAX: usize = 10_000;
const WAIT_MAX: Duration = Duration::from_secs(30);

impl Meter {
    /// Runs the check of an account's password. A refusal counts against the identifier at this address, and against
    /// the address's own budget for sign-ins if the request was admitted under one.
    pub async fn try_password<T>(&self, identifier: &str, check: impl Future<Output = Result<T>>) -> Result<T> {
        let own = self.own().filter(|own| matches!(own, Bucket::Login | Bucket::AccountLogin));
        if own.is_some() {
            self.refund_own().await;
        }
        let subject = format!("{} {identifier}", self.network());
        let by_identifier = Bucket::SIGN_IN.iter().map(|&bucket| Key::chosen(bucket, &subject));
        let keys = own.map(|own| Key::address(own, self.network())).into_iter().chain(by_identifier);
        self.attempt(Key::address(Bucket::SignIn, self.network()), keys, check).await
    }

    /// Runs the check of an operator's or a moderator's credentials.
    pub async fn try_operator<T>(&self, check: impl Future<Output = Result<T>>) -> Result<T> {
        let key = Key::address(Bucket::Admin, self.network());
        // Boxed, so that public reads, which an operator may also make, do not carry its size.
        Box::pin(self.attempt(key, [key], check)).await
    }

    /// As `try_operator`, but each node counts for itself, as metrics matter most while the backend is down.
    pub async fn try_scraper(&self, check: impl Future<Output = Result<()>>) -> Result<()> {
        let key = Key { room: Room::Node, ..Key::address(Bucket::Admin, self.network()) };
        self.attempt(key, [key], check).await
    }

    async fn attempt<T>(
        &self,
        queue: Key,
        keys: impl IntoIterator<Item = Key>,
        check: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.is_exempt() {
            return check.await;
        }
        let place = self.limiter.queues.join(queue)?;
        let _turn =
            tokio::time::timeout(WAIT_MAX, place.turn.acquire()).await.map_err(|_| busy())?.map_err(Error::internal)?;

        let mut charged = Vec::new();
        let admitted: Result<()> = async {
            for key in keys {
                charged.push(self.take(self.budget(key, None), 1).await?);
            }
            Ok(())
        }
        .await;
        let was_checked = admitted.is_ok();
        let outcome = async { admitted.map(|()| check)?.await }.await;
        // A fault of the server says nothing about the guess.
        let was_wrong = was_checked && outcome.as_ref().is_err_and(|error| !error.kind().is_server_fault());
        for budget in charged.into_iter().filter(|_| !was_wrong) {
            self.put_back(budget, 1).await;
        }
        outcome
    }
}

fn busy() -> Error {
    Error::unavailable("Too many sign-ins are waiting to be checked; try again shortly")
}

/// The attempts that wait on this node, by address.
#[derive(Default)]
pub(super) struct Queues(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    total: usize,
    /// The single permit of each queue, and how many hold it or wait for it.
    queues: foldhash::HashMap<Key, (Arc<Semaphore>, usize)>,
}

impl Queues {
    fn join(&self, key: Key) -> Result<QueueTicket<'_>> {
        let Waiting { total, queues } = &mut *self.0.lock();
        if *total >= WAITING_MAX || queues.get(&key).is_some_and(|&(_, length)| length >= WAITING_PER_ADDRESS_MAX) {
            return Err(busy());
        }
        let (turn, length) = queues.entry(key).or_insert_with(|| (Arc::new(Semaphore::new(1)), 0));
        *length += 1;
        *total += 1;
        Ok(QueueTicket { queues: self, key, turn: turn.clone() })
    }
}

/// A place in a queue, given up on drop.
struct QueueTicket<'a> {
    queues: &'a Queues,
    key: Key,
    turn: Arc<Semaphore>,
}

impl Drop for QueueTicket<'_> {
    fn drop(&mut self) {
        let Waiting { total, queues } = &mut *self.queues.0.lock();
        *total -= 1;
        match queues.get_mut(&self.key) {
            Some((_, length @ 2..)) => *length -= 1,
            _ => drop(queues.remove(&self.key)),
        }
    }
}
