//! What is left of a refused request: a line in the log, a count, and a note on its account.

use std::{
    hash::BuildHasher,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use foldhash::quality::RandomState;
use protocol::client_address;
use quick_cache::sync::Cache;

use super::{Call, auth};
use crate::{
    base::{
        error::{Error, Kind, OauthCode, Refused},
        metrics, runtime,
        trace::Span,
    },
    serve::http::Response,
    store::account::refusal::Refusal,
};

const QUIET_SECONDS: u64 = 60;
const THROTTLED_MAX: usize = 50_000;
const REASON_MAX_CHARS: usize = 300;

/// `method` is an endpoint's name or a well-formed NSID.
pub(super) fn record(call: &Call, method: &str, response: &mut Response, span: &mut Span) {
    static THROTTLE: LazyLock<Throttle> = LazyLock::new(|| Throttle::new(THROTTLED_MAX));
    let refused =
        response.extensions_mut().remove::<Refused>().or_else(|| call.refusal.get().cloned().map(Refused::Here));
    let (status, upstream) = (response.status(), matches!(refused, Some(Refused::Upstream(_))));
    let (error, own) = match &refused {
        Some(Refused::Here(error)) => (error.kind().name(), Some(error)),
        Some(Refused::Upstream(name)) => (name.as_str(), None),
        // A page that shows the refusal of its form, which has been logged.
        None if call.nsid().is_none() => return,
        None => (status.canonical_reason().unwrap_or("Unknown"), None),
    };
    span.set("error.type", error);
    let kind = own.map(Error::kind);
    let count = |quota: &str| metrics::counters().quota_refusals_total.with_label_values(&[quota]).inc();
    match kind {
        Some(Kind::RepoQuotaExceeded) => count("repo"),
        Some(Kind::BlobQuotaExceeded) => count("blob"),
        _ => {}
    }

    // A budget refuses before anybody is authenticated, so the token is read here.
    let account = call.account.get().cloned().or_else(|| auth::token_holder(call));
    let (client, did) = (call.client, account.as_ref().map(|did| did.as_str()));
    if let Some(dropped) = THROTTLE.admit((client_address::network(client), did, error), runtime::unix_seconds()) {
        let status = status.as_u16();
        tracing::info!(request_id = %call.id, %client, did, method, status, error, upstream, dropped, "refused");
    }
    // Every app meets these two in the ordinary course of things, and tries again by itself.
    let is_routine = matches!(kind, Some(Kind::ExpiredToken | Kind::Oauth(OauthCode::UseDpopNonce)));
    if let Some(did) = account.filter(|_| !is_routine) {
        let refusal = Refusal {
            method: method.to_owned(),
            error: error.to_owned(),
            reason: own.and_then(|error| reason(method, error)),
            count: 1,
            last_at: jiff::Timestamp::now(),
            request_id: call.id.to_string(),
        };
        call.app.accounts.refusals.note(did, refusal);
    }
}

/// A message can quote its request. So it is kept only if it describes a limit, or a record that was to be public.
fn reason(method: &str, error: &Error) -> Option<String> {
    let is_limit = matches!(
        error.kind(),
        Kind::RateLimitExceeded | Kind::RepoQuotaExceeded | Kind::BlobQuotaExceeded | Kind::PayloadTooLarge
    );
    let text = error.message().chars().filter(|letter| !letter.is_control()).take(REASON_MAX_CHARS);
    (is_limit || method.starts_with("com.atproto.repo.")).then(|| text.collect())
}

/// A full table forgets a key, whose next refusal is then logged like a first one.
struct Throttle {
    hasher: RandomState,
    seen: Cache<u64, Arc<Seen>>,
}

#[derive(Default)]
struct Seen {
    quiet_until: AtomicU64,
    dropped: AtomicU64,
}

impl Throttle {
    fn new(capacity: usize) -> Self {
        Self { hasher: RandomState::default(), seen: Cache::new(capacity) }
    }

    /// If `key` may be logged at this `second`, gives how often it was left out since it last was.
    fn admit(&self, key: impl std::hash::Hash, second: u64) -> Option<u64> {
        let first = || Ok::<_, std::convert::Infallible>(Arc::default());
        let Ok(seen) = self.seen.get_or_insert_with(&self.hasher.hash_one(key), first);
        let until = seen.quiet_until.load(Relaxed);
        if second >= until && seen.quiet_until.compare_exchange(until, second + QUIET_SECONDS, Relaxed, Relaxed).is_ok()
        {
            return Some(seen.dropped.swap(0, Relaxed));
        }
        seen.dropped.fetch_add(1, Relaxed);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_always_admitted_and_the_next_line_counts_the_rest() {
        let throttle = Throttle::new(1000);
        let admitted = [0, 1, 59, 60, 120].map(|second| throttle.admit("key", second));
        assert_eq!(admitted, [Some(0), None, None, Some(2), Some(0)]);
        assert!((0..10_000).all(|key| throttle.admit(key, 120) == Some(0)));
        assert!(throttle.seen.len() < 2000);
    }
}
