//! One request's charges, and the `RateLimit-*` headers that report the tightest of them.

use std::{cell::Cell, net::IpAddr};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::{Bucket, Charge, Key, Limiter, Verdict};
use crate::{
    error::{Kind, Result},
    metrics, runtime,
};

#[derive(Clone, Copy)]
struct Reading {
    limit: u32,
    remaining: u32,
    resets_at: u64,
    window: u32,
}

pub struct Meter {
    limiter: &'static Limiter,
    network: IpAddr,
    exempt: bool,
    admitted: Cell<[Option<Bucket>; 2]>,
    tightest: Cell<Option<Reading>>,
}

impl Meter {
    pub fn new(limiter: &'static Limiter, network: IpAddr, exempt: bool) -> Self {
        Self { limiter, network, exempt, admitted: Cell::default(), tightest: Cell::default() }
    }

    /// The address or IPv6 /64 that the client is counted as.
    pub fn network(&self) -> IpAddr {
        self.network
    }

    pub fn is_exempt(&self) -> bool {
        self.exempt
    }

    /// Charges one request to the client's address.
    pub async fn admit(&self, general: Option<Bucket>, own: Option<Bucket>) -> Result<()> {
        self.admitted.set([general, own]);
        for bucket in [general, own].into_iter().flatten().filter(|_| !self.exempt) {
            self.apply(Key::address(bucket, self.network), 1).await?;
        }
        Ok(())
    }

    /// Gives back what `admit` took, for a request that turned out to be one that limits should not hinder.
    pub async fn refund(&self) {
        self.tightest.set(None);
        for bucket in self.admitted.take().into_iter().flatten().filter(|_| !self.exempt) {
            drop(self.apply(Key::address(bucket, self.network), -1).await);
        }
    }

    /// As `refund`, but the general budget keeps its charge.
    pub async fn refund_own(&self) {
        let [general, own] = self.admitted.get();
        self.admitted.set([None, own]);
        self.refund().await;
        self.admitted.set([general, None]);
    }

    /// Charges the budgets of `subject`, such as a DID.
    pub async fn charge(&self, buckets: &[Bucket], subject: &str, cost: u32) -> Result<()> {
        for &bucket in buckets.iter().filter(|_| !self.exempt) {
            self.apply(Key::named(bucket, subject), cost.into()).await?;
        }
        Ok(())
    }

    /// Undoes a `charge`.
    pub async fn give_back(&self, buckets: &[Bucket], subject: &str, cost: u32) {
        for &bucket in buckets.iter().filter(|_| !self.exempt) {
            drop(self.apply(Key::named(bucket, subject), -i64::from(cost)).await);
        }
    }

    async fn apply(&self, key: Key, cost: i64) -> Result<()> {
        let (limit, window) = (key.bucket.limit(self.limiter.settings), key.bucket.window_seconds());
        if limit == 0 {
            return Ok(());
        }
        let now = runtime::unix_seconds();
        let verdict = if cost > limit.into() {
            Verdict { allowed: false, used: limit, resets_in: window }
        } else {
            self.limiter.charge(Charge { key, cost, limit }, now).await.map_err(|error| {
                metrics::counters().rate_limit_unavailable_total.inc();
                crate::log::sparingly("a rate limit check", &error);
                Kind::RateLimitExceeded.because("Rate limits cannot be checked just now").retry_after(1)
            })?
        };
        let remaining = limit.saturating_sub(verdict.used);
        if !verdict.allowed || self.tightest.get().is_none_or(|tightest| remaining < tightest.remaining) {
            self.tightest.set(Some(Reading {
                limit,
                remaining,
                resets_at: now + u64::from(verdict.resets_in),
                window,
            }));
        }
        if verdict.allowed || cost < 0 {
            return Ok(());
        }
        metrics::counters().rate_limit_refusals_total.with_label_values(&[key.bucket.name()]).inc();
        Err(Kind::RateLimitExceeded.because("Rate Limit Exceeded").retry_after(verdict.resets_in.max(1).into()))
    }

    pub fn report(&self, headers: &mut HeaderMap) {
        let Some(Reading { limit, remaining, resets_at, window }) = self.tightest.get() else { return };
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
