//! Apps. Each is known by the URL of its metadata, which is fetched through the address guard and cached.

mod assertion;
mod metadata;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use assertion::{Authenticated, Credentials};
use http::{HeaderValue, StatusCode, header};
use metadata::{KeySet, Metadata, Source, invalid};
use quick_cache::{Weighter, sync::Cache};
use serde::de::DeserializeOwned;
use url::Url;

use super::jwk::Jwk;
use crate::{app::App, error::Result, outbound::Request};

const DOCUMENT_MAX_BYTES: usize = 512 * 1024;
const CACHE_BYTES: u64 = 64 * 1024 * 1024;
const CACHED_FOR: Duration = Duration::from_secs(10 * 60);
const KEYS_MAX: usize = 100;

pub struct Client {
    pub id: String,
    pub metadata: Metadata,
    keys: Vec<Jwk>,
    fetched: Instant,
    weight: usize,
}

pub struct Clients(Cache<String, Arc<Client>, ByWeight>);

#[derive(Clone)]
struct ByWeight;

impl Weighter<String, Arc<Client>> for ByWeight {
    fn weight(&self, id: &String, client: &Arc<Client>) -> u64 {
        (1024 + id.len() + client.weight) as u64
    }
}

impl Default for Clients {
    fn default() -> Self {
        Self(Cache::with_weighter(1024, CACHE_BYTES, ByWeight))
    }
}

impl Client {
    pub async fn get(app: &App, id: &str) -> Result<Arc<Self>> {
        Self::no_older_than(app, id, CACHED_FOR).await
    }

    /// Callers that ask together share one fetch.
    pub(super) async fn no_older_than(app: &App, id: &str, age: Duration) -> Result<Arc<Self>> {
        let url = match Source::of(id, app.config.outbound.loopback)? {
            Source::Published(url) => url,
            Source::Loopback(url) => {
                let metadata = Metadata::loopback(id, &url)?;
                metadata.check(id, &url)?;
                return Ok(Arc::new(Self {
                    id: id.into(),
                    metadata,
                    keys: Vec::new(),
                    fetched: Instant::now(),
                    weight: 0,
                }));
            }
        };
        let cache = &app.oauth.clients.0;
        cache.remove_if(id, |client| client.fetched.elapsed() >= age);
        cache.get_or_insert_async(id, Box::pin(Self::fetch(app, id, url))).await
    }

    async fn fetch(app: &App, id: &str, url: Url) -> Result<Arc<Self>> {
        let (mut metadata, mut weight) = fetch_json::<Metadata>(app, url.clone()).await?;
        metadata.check(id, &url)?;
        let mut keys = metadata.jwks.take().unwrap_or_default().keys;
        if let Some(uri) = metadata.jwks_uri.as_deref().filter(|_| metadata.is_confidential()) {
            let uri = uri.parse().map_err(|_| invalid("jwks_uri is not a URL"))?;
            let (set, bytes) = fetch_json::<KeySet>(app, uri).await?;
            (keys, weight) = (set.keys, weight + bytes);
        }
        if keys.len() > KEYS_MAX {
            return Err(invalid(format!("there are more than {KEYS_MAX} keys")));
        }
        Ok(Arc::new(Self { id: id.into(), metadata, keys, fetched: Instant::now(), weight }))
    }

    /// Whether the key with this pin may still sign for the client.
    pub(super) fn publishes(&self, pin: &str) -> bool {
        self.metadata.is_confidential() && self.keys.iter().any(|key| key.pin() == pin)
    }

    /// Whether the operator vouches for it.
    pub fn is_trusted(&self, app: &App) -> bool {
        app.config.oauth.trusted_clients.contains(&self.id)
    }

    /// Anyone can pose as a public client, so consent given to one says nothing about its next request.
    pub fn keeps_consent(&self, app: &App) -> bool {
        self.metadata.is_confidential() || self.is_trusted(app)
    }
}

/// The document and its size.
async fn fetch_json<T: DeserializeOwned>(app: &App, url: Url) -> Result<(T, usize)> {
    let request = Request::get(url)
        .max_bytes(DOCUMENT_MAX_BYTES)
        .header(header::ACCEPT, HeaderValue::from_static("application/json"));
    let unreachable =
        |why: String| crate::error::Error::unavailable(format!("The client's metadata cannot be fetched: {why}"));
    let reply = match app.outbound.send(request).await {
        Ok(reply) if reply.status().is_server_error() => return Err(unreachable(format!("status {}", reply.status()))),
        Ok(reply) => reply,
        Err(error) if error.is_transient() => return Err(unreachable(error.to_string())),
        Err(error) => return Err(invalid(error)),
    };
    if reply.status() != StatusCode::OK {
        return Err(invalid(format!("its URL answers {}", reply.status())));
    }
    let kind = reply.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let kind = kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    if kind != "application/json" && !kind.ends_with("+json") {
        return Err(invalid("it is not served as application/json"));
    }
    let document = serde_json::from_slice(reply.body());
    Ok((
        document.map_err(|error| invalid(format!("it has the wrong shape at line {}", error.line())))?,
        reply.body().len(),
    ))
}
