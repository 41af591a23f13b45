//! A bounded cache of look-ups that merges those in progress.

use std::{
    hash::Hash,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quick_cache::{Weighter, sync::Cache};
use tokio::sync::OnceCell;

use super::unresolved::Unresolved;
use crate::base::metrics;

/// How long an answer stands in while its source is being asked again, or is down.
const STALE_MAX: Duration = Duration::from_hours(24);
/// How long a request that could use such an answer waits for a new one.
const GRACE: Duration = Duration::from_millis(500);
/// An entry's own size in bytes, with room for its key.
const ENTRY_WEIGHT: usize = 512;

type SharedFetch<V> = OnceCell<Result<V, Unresolved>>;

#[derive(Clone)]
struct CachedAnswer<V> {
    known: Option<(Instant, V)>,
    /// Alive for as long as somebody waits for it.
    lookup: Weak<SharedFetch<V>>,
}

enum Known<V> {
    Usable(V),
    /// It is time to ask again, and nobody is doing so.
    Stale(V),
    Nothing,
}

#[derive(Clone)]
struct Scale<V>(fn(&V) -> usize);

impl<K, V> Weighter<K, CachedAnswer<V>> for Scale<V> {
    fn weight(&self, _: &K, entry: &CachedAnswer<V>) -> u64 {
        (ENTRY_WEIGHT + entry.known.as_ref().map_or(0, |(_, value)| (self.0)(value))) as u64
    }
}

pub(crate) struct Lookups<K, V> {
    /// The label in metrics.
    name: &'static str,
    entries: Cache<K, CachedAnswer<V>, Scale<V>>,
    /// Held to change an entry; a hit does not take it.
    changing: Mutex<()>,
    ttl: Duration,
}

impl<K: Clone + Eq + Hash, V: Clone> Lookups<K, V> {
    pub fn new(name: &'static str, ttl: Duration, bytes_max: usize, weigh: fn(&V) -> usize) -> Self {
        let entries = Cache::with_weighter(bytes_max / (4 * ENTRY_WEIGHT), bytes_max as u64, Scale(weigh));
        Self { name, entries, changing: Mutex::new(()), ttl }
    }

    /// Failures are shared by those who waited for them, and never kept.
    pub async fn get<F>(&self, key: &K, freshness: Freshness, fetch: impl FnOnce() -> F) -> Result<V, Unresolved>
    where
        F: Future<Output = Result<V, Unresolved>>,
    {
        match self.known(key, freshness) {
            Known::Usable(value) => Ok(value),
            Known::Stale(value) => self.ask(key, Some(value), fetch).await,
            Known::Nothing => self.ask(key, None, fetch).await,
        }
    }

    /// As `get`, but a stale answer also stands in for a source that is slow. The look-up then ends in the background.
    pub async fn get_promptly<F>(
        &'static self,
        key: &K,
        freshness: Freshness,
        fetch: impl FnOnce() -> F,
    ) -> Result<V, Unresolved>
    where
        K: Send + Sync,
        V: Send + Sync,
        F: Future<Output = Result<V, Unresolved>> + Send + 'static,
    {
        match self.known(key, freshness) {
            Known::Usable(value) => Ok(value),
            Known::Stale(value) => {
                let key = key.clone();
                let stale = value.clone();
                let fetching = Box::pin(fetch());
                let asking = tokio::spawn(async move { self.ask(&key, Some(stale), || fetching).await });
                Box::pin(tokio::time::timeout(GRACE, asking)).await.ok().and_then(Result::ok).unwrap_or(Ok(value))
            }
            Known::Nothing => self.ask(key, None, fetch).await,
        }
    }

    fn known(&self, key: &K, freshness: Freshness) -> Known<V> {
        if freshness == Freshness::Cached
            && let Some(CachedAnswer { known: Some((since, value)), lookup }) = self.entries.get(key)
            && let age = since.elapsed()
            && age < STALE_MAX
        {
            if age >= self.ttl && lookup.strong_count() == 0 {
                return Known::Stale(value);
            }
            metrics::cache(self.name, true);
            return Known::Usable(value);
        }
        Known::Nothing
    }

    async fn ask<F>(&self, key: &K, stale: Option<V>, fetch: impl FnOnce() -> F) -> Result<V, Unresolved>
    where
        F: Future<Output = Result<V, Unresolved>>,
    {
        metrics::cache(self.name, false);
        let lookup = self.join(key);
        // Boxed, so that the future of a hit stays small.
        let result = lookup.get_or_init(|| Box::pin(async { self.finish(key, &lookup, fetch().await) })).await;
        match (result, stale) {
            (Err(Unresolved::Unavailable(_)), Some(value)) => Ok(value),
            _ => result.clone(),
        }
    }

    /// Drops what is known, and disowns a look-up that began before the change.
    pub fn forget(&self, key: &K) {
        let _changing = self.changing.lock();
        self.entries.remove(key);
    }

    fn join(&self, key: &K) -> Arc<SharedFetch<V>> {
        let _changing = self.changing.lock();
        let entry = self.entries.peek(key);
        entry.as_ref().and_then(|entry| entry.lookup.upgrade()).unwrap_or_else(|| {
            let lookup = Arc::default();
            let known = entry.and_then(|entry| entry.known);
            self.entries.insert(key.clone(), CachedAnswer { known, lookup: Arc::downgrade(&lookup) });
            lookup
        })
    }

    fn finish(&self, key: &K, lookup: &Arc<SharedFetch<V>>, result: Result<V, Unresolved>) -> Result<V, Unresolved> {
        let _changing = self.changing.lock();
        if let Some(entry) = self.entries.peek(key).filter(|entry| entry.lookup.as_ptr() == Arc::as_ptr(lookup)) {
            let known = match &result {
                Ok(value) if !self.ttl.is_zero() => Some((Instant::now(), value.clone())),
                Err(Unresolved::Unavailable(_)) => entry.known,
                _ => None,
            };
            match known {
                Some(_) => self.entries.insert(key.clone(), CachedAnswer { known, lookup: Weak::new() }),
                None => drop(self.entries.remove(key)),
            }
        }
        result
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// A recent answer will do, and an older one while the source is down.
    Cached,
    Fresh,
}
