//! One request's charges, and the `RateLimit-*` headers that report the tightest of them.

use std::{
    cell::{Cell, OnceCell},
    net::IpAddr,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::SignedDuration;

use super::{Allowance, Bucket, Charge, Holders, Key, Limiter, Room};
use crate::base::{
    error::{Error, Kind, Result},
    log, metrics, runtime,
};

#[derive(Clone, Copy)]
struct Reading {
    bucket: Bucket,
    limit: u32,
    remaining: u32,
    resets_at: u64,
}

impl Reading {
    fn new(bucket: Bucket, limit: u32, Allowance { used, resets_in, .. }: Allowance, now: u64) -> Self {
        Self { bucket, limit, remaining: limit.saturating_sub(used), resets_at: now + u64::from(resets_in) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    key: Key,
    /// 0 means no limit.
    size: u32,
}

pub struct Meter {
    pub(super) limiter: &'static Limiter,
    network: IpAddr,
    exempt: bool,
    /// The account and the app whose token the request carries, where those may have budgets of their own.
    bearers: OnceCell<Vec<String>>,
    admitted: Cell<[Option<Bucket>; 2]>,
    tightest: Cell<Option<Reading>>,
    deferred: Cell<Option<Error>>,
}

impl Meter {
    pub fn new(limiter: &'static Limiter, network: IpAddr, exempt: bool) -> Self {
        Self {
            limiter,
            network,
            exempt,
            bearers: OnceCell::new(),
            admitted: Cell::default(),
            tightest: Cell::default(),
            deferred: Cell::default(),
        }
    }

    /// The address or IPv6 /64 that the client is counted as.
    pub fn network(&self) -> IpAddr {
        self.network
    }

    pub fn is_exempt(&self) -> bool {
        self.exempt
    }

    /// Lets the own budgets of these subjects stand in for the address's. The first that has one counts.
    pub fn count_for(&self, bearers: impl FnOnce() -> Vec<String>) {
        if !self.exempt && self.limiter.own.follow_tokens() {
            self.bearers.get_or_init(bearers);
        }
    }

    /// Whether this request's size of a budget is 0, which lifts it.
    pub fn is_lifted(&self, bucket: Bucket) -> bool {
        self.of_address(bucket).size == 0
    }

    /// A bearer is counted apart at each address, so that no user of an app can spend what its servers need.
    fn of_address(&self, bucket: Bucket) -> Budget {
        let own = &self.limiter.own;
        let mut bearers = self.bearers.get().filter(|_| bucket.holders() == Holders::Anyone).into_iter().flatten();
        match bearers.find_map(|name| Some((name, own.of_name(bucket, name)?))) {
            Some((name, size)) => Budget { key: Key::named(bucket, &format!("{} {name}", self.network)), size },
            None => self.budget(Key::address(bucket, self.network), own.of_address(bucket, self.network)),
        }
    }

    fn of_name(&self, bucket: Bucket, name: &str) -> Budget {
        self.budget(Key::named(bucket, name), self.limiter.own.of_name(bucket, name))
    }

    /// Without a size of its `own`, it has that of the settings.
    pub(super) fn budget(&self, key: Key, own: Option<u32>) -> Budget {
        Budget { key, size: own.unwrap_or_else(|| key.bucket.limit(self.limiter.settings)) }
    }

    /// Charges one request to the client's address.
    pub async fn admit(&self, general: Option<Bucket>, own: Option<Bucket>) -> Result<()> {
        self.admitted.set([general, own]);
        for bucket in [general, own].into_iter().flatten() {
            self.charge_address(bucket).await?;
        }
        Ok(())
    }

    /// As `admit`, but a refusal by `own` waits in `deferred_refusal`, for a handler that lets some requests off.
    pub async fn admit_deferring(&self, general: Option<Bucket>, own: Bucket) -> Result<()> {
        self.admit(general, None).await?;
        match self.charge_address(own).await {
            Ok(()) => self.admitted.set([general, Some(own)]),
            Err(refusal) => self.deferred.set(Some(refusal)),
        }
        Ok(())
    }

    pub fn deferred_refusal(&self) -> Option<Error> {
        self.deferred.take()
    }

    /// The budget besides the general one under which the request was admitted, unless it has been refunded.
    pub(super) fn own(&self) -> Option<Bucket> {
        self.admitted.get()[1]
    }

    /// Gives back what `admit` took, for a request that turned out to be one that limits should not hinder.
    pub async fn refund(&self) {
        for bucket in self.admitted.take().into_iter().flatten() {
            self.put_back(self.of_address(bucket), 1).await;
        }
    }

    /// As `refund`, but the general budget keeps its charge.
    pub async fn refund_own(&self) {
        let [general, own] = self.admitted.get();
        self.admitted.set([None, own]);
        self.refund().await;
        self.admitted.set([general, None]);
    }

    /// Charges a further budget of the client's address, which no refund gives back.
    pub async fn charge_address(&self, bucket: Bucket) -> Result<()> {
        self.take(self.of_address(bucket), 1).await.map(drop)
    }

    /// Charges the budgets of `subject`, such as a DID.
    pub async fn charge(&self, buckets: &[Bucket], subject: &str, cost: u32) -> Result<()> {
        for &bucket in buckets.iter().filter(|_| !self.exempt) {
            self.take(self.of_name(bucket, subject), cost).await?;
        }
        Ok(())
    }

    /// Undoes a `charge`.
    pub async fn give_back(&self, buckets: &[Bucket], subject: &str, cost: u32) {
        for &bucket in buckets {
            self.put_back(self.of_name(bucket, subject), cost).await;
        }
    }

    /// Charges one to the budgets of a `name` that the caller may have made up.
    pub async fn charge_chosen(&self, buckets: &[Bucket], name: &str) -> Result<()> {
        for &bucket in buckets {
            self.take(self.budget(Key::chosen(bucket, name), None), 1).await?;
        }
        Ok(())
    }

    /// Undoes a `charge_chosen`.
    pub async fn give_back_chosen(&self, buckets: &[Bucket], name: &str) {
        for &bucket in buckets {
            self.put_back(self.budget(Key::chosen(bucket, name), None), 1).await;
        }
    }

    /// Returns the budget that paid. While there is no room for chosen keys, the client's address pays for all of its
    /// new ones together. So a flood of made-up names neither shuts others out nor lifts the limit.
    pub(super) async fn take(&self, budget: Budget, cost: u32) -> Result<Budget> {
        let Some(limit) = self.limit(budget) else { return Ok(budget) };
        let mut key = budget.key;
        let now = runtime::unix_seconds();
        let allowance = loop {
            let allowance = if cost > limit {
                Allowance { allowed: false, used: limit, resets_in: key.bucket.window_seconds() }
            } else {
                self.ask(Charge { key, cost: cost.into(), limit }, now).await?
            };
            if allowance != Allowance::NO_ROOM || key.room != Room::Chosen {
                break allowance;
            }
            key = Key::address(key.bucket, self.network);
        };
        let reading = Reading::new(key.bucket, limit, allowance, now);
        if !allowance.allowed || self.tightest.get().is_none_or(|tightest| reading.remaining < tightest.remaining) {
            self.tightest.set(Some(reading));
        }
        if allowance.allowed { Ok(Budget { key, ..budget }) } else { Err(refusal(key.bucket, limit, allowance)) }
    }

    pub(super) async fn put_back(&self, budget: Budget, cost: u32) {
        let Some(limit) = self.limit(budget) else { return };
        let key = budget.key;
        let now = runtime::unix_seconds();
        if let Ok(allowance) = self.ask(Charge { key, cost: -i64::from(cost), limit }, now).await
            && self.tightest.get().is_some_and(|tightest| tightest.bucket == key.bucket)
        {
            self.tightest.set(Some(Reading::new(key.bucket, limit, allowance, now)));
        }
    }

    /// `None` if the budget does not apply.
    fn limit(&self, budget: Budget) -> Option<u32> {
        Some(budget.size).filter(|&limit| limit > 0 && !self.exempt)
    }

    async fn ask(&self, charge: Charge, now: u64) -> Result<Allowance> {
        self.limiter.charge(charge, now).await.map_err(|error| {
            metrics::counters().rate_limit_unavailable_total.inc();
            log::sparingly("a rate limit check", &error);
            Kind::RateLimitExceeded.because("Rate limits cannot be checked just now. Try again in 1s.").retry_after(1)
        })
    }

    pub fn report(&self, headers: &mut HeaderMap) {
        let Some(Reading { bucket, limit, remaining, resets_at }) = self.tightest.get() else { return };
        let window = bucket.window_seconds();
        // One buffer holds all four values, and the policy starts with the limit.
        let mut text = String::with_capacity(48);
        let mut push = |prefix, number: u64| {
            text.extend([prefix, itoa::Buffer::new().format(number)]);
            text.len()
        };
        let ends =
            [push("", limit.into()), push(";w=", window.into()), push("", remaining.into()), push("", resets_at)];
        let text = Bytes::from(text);
        for (name, part) in [
            (const { HeaderName::from_static("ratelimit-limit") }, 0..ends[0]),
            (const { HeaderName::from_static("ratelimit-policy") }, 0..ends[1]),
            (const { HeaderName::from_static("ratelimit-remaining") }, ends[1]..ends[2]),
            (const { HeaderName::from_static("ratelimit-reset") }, ends[2]..ends[3]),
        ] {
            headers.insert(name, HeaderValue::from_maybe_shared(text.slice(part)).expect("digits are header text"));
        }
    }
}

/// Counts the refusal. Its first three words are the reference's, which apps look for.
fn refusal(bucket: Bucket, limit: u32, allowance: Allowance) -> Error {
    metrics::counters().rate_limit_refusals_total.with_label_values(&[bucket.name()]).inc();
    let time = |seconds: u32| SignedDuration::from_secs(seconds.into());
    let name = bucket.name();
    let window = time(bucket.window_seconds());
    let wait = allowance.resets_in.max(1);
    let why = if allowance == Allowance::NO_ROOM {
        format!("the server has no room to count another client (budget {name})")
    } else {
        format!("too many {} (budget {name}, {limit} in {window:#})", bucket.counts())
    };
    let message = format!("Rate Limit Exceeded: {why}. Try again in {:#}.", time(wait));
    Kind::RateLimitExceeded.because(message).retry_after(wait.into())
}
