//! Who holds how much of a resource, and who is next. These are the rules alone, without locks or clocks.

use std::collections::VecDeque;

use super::Client;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    /// There is room, but it is kept for clients that have less.
    OverShare,
    Full,
}

/// Whether one who has `own` of the `used` part of `total` may have `more`.
///
/// The part that a client holds may be twelve times the square of the part that stays free. So a lone client gets three
/// quarters, and each further one leaves some for the next: `n` that take all they can leave about a `12n`th. Holdings
/// cannot be taken away, which is why room is kept before anybody asks. One unit is not counted, so that the last slot
/// goes to a client that has none.
fn judge(client: Client, own: u64, more: u64, used: u64, total: u64) -> Result<(), Refusal> {
    let free = total.checked_sub(used.saturating_add(more)).ok_or(Refusal::Full)?;
    let counted = u128::from((own + more).saturating_sub(1));
    if client == Client::SERVER || counted * u128::from(total) <= u128::from(free).pow(2).saturating_mul(12) {
        return Ok(());
    }
    Err(if own > 0 { Refusal::OverShare } else { Refusal::Full })
}

struct Waiter<W> {
    ticket: u64,
    amount: u64,
    wake: W,
}

/// `W` is the way to tell a waiter that it has been served.
pub(super) struct Ledger<W> {
    pub total: u64,
    pub used: u64,
    pub waiting: u64,
    waiting_max: u64,
    held: foldhash::HashMap<Client, u64>,
    /// Each client's waiters, oldest first. No queue is empty.
    queues: foldhash::HashMap<Client, VecDeque<Waiter<W>>>,
    /// The clients that have a queue, in the order of their turns.
    turns: VecDeque<Client>,
    tickets: u64,
}

impl<W> Ledger<W> {
    pub fn new(total: u64, waiting_max: u64) -> Self {
        let (held, queues, turns) = Default::default();
        Self { total, used: 0, waiting: 0, waiting_max, held, queues, turns, tickets: 0 }
    }

    pub fn held_by(&self, client: Client) -> u64 {
        self.held.get(&client).copied().unwrap_or(0)
    }

    pub fn judge(&self, client: Client, amount: u64) -> Result<(), Refusal> {
        judge(client, self.held_by(client), amount, self.used, self.total)
    }

    /// What fits passes those who wait, as none of them fits.
    pub fn take(&mut self, client: Client, amount: u64) -> Result<(), Refusal> {
        self.judge(client, amount).map(|()| self.add(client, amount))
    }

    pub fn add(&mut self, client: Client, amount: u64) {
        *self.held.entry(client).or_default() += amount;
        self.used += amount;
    }

    /// Returns the waiters that this has served.
    pub fn give_back(&mut self, client: Client, amount: u64) -> Vec<W> {
        let rest = self.held.remove(&client).unwrap_or(0) - amount;
        if rest > 0 {
            self.held.insert(client, rest);
        }
        self.used -= amount;
        self.serve()
    }

    /// Returns a ticket. Places in the queue are shared by the same rule as the resource.
    pub fn join(&mut self, client: Client, amount: u64, wake: W) -> Result<u64, Refusal> {
        let own = self.queues.get(&client).map_or(0, VecDeque::len) as u64;
        judge(client, own, 1, self.waiting, self.waiting_max)?;
        match own {
            // Many requests may depend on it, as on the rate limiter.
            0 if client == Client::SERVER => self.turns.push_front(client),
            0 => self.turns.push_back(client),
            _ => {}
        }
        (self.tickets, self.waiting) = (self.tickets + 1, self.waiting + 1);
        self.queues.entry(client).or_default().push_back(Waiter { ticket: self.tickets, amount, wake });
        Ok(self.tickets)
    }

    /// Returns the waiters that were held up by this one, or `None` if it has been served.
    pub fn leave(&mut self, client: Client, ticket: u64) -> Option<Vec<W>> {
        let queue = self.queues.get_mut(&client)?;
        let place = queue.binary_search_by_key(&ticket, |waiter| waiter.ticket).ok()?;
        queue.remove(place);
        self.waiting -= 1;
        if queue.is_empty() {
            self.queues.remove(&client);
            self.turns.retain(|other| *other != client);
            return Some(Vec::new());
        }
        Some(self.serve())
    }

    /// Serves one waiter of each client in turn. A client whose waiter does not fit keeps its place.
    fn serve(&mut self) -> Vec<W> {
        let mut served = Vec::new();
        let mut place = 0;
        while self.used < self.total
            && let Some(&client) = self.turns.get(place)
        {
            if self.take(client, self.queues[&client][0].amount).is_err() {
                place += 1;
                continue;
            }
            self.turns.remove(place);
            self.waiting -= 1;
            let mut queue = self.queues.remove(&client).unwrap_or_default();
            served.extend(queue.pop_front().map(|waiter| waiter.wake));
            if !queue.is_empty() {
                self.queues.insert(client, queue);
                self.turns.push_back(client);
            }
        }
        served
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn client(n: u64) -> Client {
        Client::account(&n.to_string())
    }

    fn take_all(ledger: &mut Ledger<u64>, client: Client, step: u64) -> u64 {
        std::iter::from_fn(|| ledger.take(client, step).ok().map(|()| step)).sum()
    }

    #[test]
    fn each_greedy_client_leaves_room_for_the_next() {
        let mut slots = Ledger::new(10, 0);
        assert_eq!([0, 1, 2, 3].map(|n| take_all(&mut slots, client(n), 1)), [7, 2, 1, 0]);

        let mut bytes = Ledger::new(256 << 20, 0);
        assert_eq!(take_all(&mut bytes, client(0), 1 << 16), 192 << 20);
        assert_eq!(bytes.take(client(0), 1 << 16), Err(Refusal::OverShare));
        assert!((1..20).all(|n| take_all(&mut bytes, client(n), 1 << 16) > 0));
        assert_eq!(bytes.take(client(20), 2 << 20), Err(Refusal::Full));
    }

    #[test]
    fn clients_take_turns_however_many_waiters_each_has() {
        let mut ledger = Ledger::new(1, 8);
        ledger.take(client(0), 1).unwrap();
        while ledger.join(client(0), 1, 0).is_ok() {}
        ledger.join(client(1), 1, 1).unwrap();
        let mut holder = 0;
        let order = [(); 4].map(|()| {
            holder = ledger.give_back(client(holder), 1)[0];
            holder
        });
        assert_eq!(order, [0, 1, 0, 0]);
    }

    #[test]
    fn any_traffic_stays_within_bounds_and_leaves_nobody_waiting_for_nothing() {
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let total = [1, 3, 10, 1000, 1 << 40][seed as usize % 5];
            let mut ledger = Ledger::new(total, 20);
            // Each is a client and an amount. A waiter is woken by the number of its step.
            let mut holds = Vec::new();
            let mut waiters = Vec::<(u64, u64, (Client, u64))>::new();
            for step in 0.. {
                let served = match if step < 300 { random.random_range(0..8) } else { 0 } {
                    0..3 if !holds.is_empty() => {
                        let (client, amount) = holds.swap_remove(random.random_range(0..holds.len()));
                        ledger.give_back(client, amount)
                    }
                    _ if step >= 300 => break,
                    3 if !waiters.is_empty() => {
                        let (_, ticket, (client, _)) = waiters.remove(random.random_range(0..waiters.len()));
                        ledger.leave(client, ticket).unwrap()
                    }
                    _ => {
                        let most = (total >> random.random_range(1..8)).max(1);
                        let client = client(random.random_range(0..5));
                        let amount = random.random_range(1..=most);
                        if ledger.take(client, amount).is_ok() {
                            holds.push((client, amount));
                        } else if let Ok(ticket) = ledger.join(client, amount, step) {
                            waiters.push((step, ticket, (client, amount)));
                        }
                        Vec::new()
                    }
                };
                for (_, ticket, hold) in waiters.extract_if(.., |(step, ..)| served.contains(step)) {
                    assert!(ledger.leave(hold.0, ticket).is_none(), "seed {seed}");
                    holds.push(hold);
                }
                assert_eq!(ledger.used, holds.iter().map(|hold| hold.1).sum::<u64>(), "seed {seed}");
                assert_eq!(ledger.waiting, waiters.len() as u64, "seed {seed}");
                assert!(ledger.used <= total && ledger.waiting <= 20, "seed {seed}");
                assert!(ledger.held.values().all(|&held| held <= total * 3 / 4 + 1), "seed {seed}");
                let fits = |(client, queue): (&Client, &VecDeque<Waiter<_>>)| ledger.judge(*client, queue[0].amount);
                assert!(ledger.queues.iter().map(fits).all(|fits| fits.is_err()), "seed {seed}");
            }
            assert!(waiters.is_empty() && ledger.held.is_empty() && ledger.turns.is_empty(), "seed {seed}");
        }
    }
}
