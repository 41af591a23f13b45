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
use protocol::{crypto::jwk::Jwk, json::Lenient};
use serde::de::DeserializeOwned;
use url::Url;

use super::Oauth;
use crate::{
    base::{
        config::Config,
        error::{Error, OauthCode, Result},
        outbound::{Outbound, Request},
    },
    resolve::{
        cache::{Freshness, Lookups},
        unresolved::Unresolved,
    },
};

const DOCUMENT_MAX_BYTES: usize = 512 * 1024;
const CACHE_BYTES: usize = 64 * 1024 * 1024;
const CACHED_FOR: Duration = Duration::from_secs(10 * 60);
const KEYS_MAX: usize = 100;

pub struct Client {
    pub id: String,
    pub metadata: Metadata,
    keys: Vec<Jwk>,
    fetched: Instant,
    weight: usize,
}

pub(super) type Clients = Lookups<String, Arc<Client>>;

/// While a client's host is down, its last metadata stands in, so that its users stay signed in.
pub(super) fn cache() -> Clients {
    Lookups::new("oauth_client", CACHED_FOR, CACHE_BYTES, |client| client.weight)
}

impl Client {
    pub async fn get(oauth: &Oauth, id: &str) -> Result<Arc<Self>> {
        Self::find(oauth, id, Freshness::Cached).await
    }

    pub(super) async fn no_older_than(oauth: &Oauth, id: &str, age: Duration) -> Result<Arc<Self>> {
        let client = Self::get(oauth, id).await?;
        if client.fetched.elapsed() < age { Ok(client) } else { Self::find(oauth, id, Freshness::Fresh).await }
    }

    async fn find(oauth: &Oauth, id: &str, freshness: Freshness) -> Result<Arc<Self>> {
        let found = match Source::of(id, oauth.config.outbound.loopback)? {
            Source::Published(url) => {
                oauth.clients.get(&id.to_owned(), freshness, || Self::fetch(oauth.outbound, url)).await
            }
            Source::Loopback(url) => {
                Metadata::loopback(id, &url).map(|metadata| Self::new(id, metadata, Vec::new(), 0))
            }
        };
        found.map_err(|error| match error {
            Unresolved::Invalid(why) => {
                OauthCode::InvalidClientMetadata.because(format!("Invalid client metadata: {why}"))
            }
            Unresolved::Unavailable(why) => {
                Error::unavailable(format!("The client's metadata cannot be fetched: {why}"))
            }
            other => other.into(),
        })
    }

    async fn fetch(outbound: &Outbound, url: Url) -> Result<Arc<Self>, Unresolved> {
        let (mut metadata, mut weight) = fetch_json::<Metadata>(outbound, url.clone()).await?;
        metadata.check(url.as_str(), &url)?;
        let mut keys = metadata.jwks.take().unwrap_or_default().keys;
        if let Some(uri) = metadata.jwks_uri.as_deref().filter(|_| metadata.is_confidential()) {
            let uri = uri.parse().map_err(|_| invalid("jwks_uri is not a URL"))?;
            let (set, bytes) = fetch_json::<KeySet>(outbound, uri).await?;
            (keys, weight) = (set.keys, weight + bytes);
        }
        if keys.len() > KEYS_MAX {
            return Err(invalid(format!("there are more than {KEYS_MAX} keys")));
        }
        Ok(Self::new(url.as_str(), metadata, keys, weight))
    }

    fn new(id: &str, metadata: Metadata, keys: Vec<Jwk>, weight: usize) -> Arc<Self> {
        Arc::new(Self { id: id.into(), metadata, keys, fetched: Instant::now(), weight })
    }

    /// Whether the key with this pin may still sign for the client.
    pub(super) fn publishes(&self, pin: &str) -> bool {
        self.metadata.is_confidential() && self.keys.iter().filter_map(Jwk::key).any(|key| key.pin() == pin)
    }

    /// Whether the operator vouches for it.
    pub fn is_trusted(&self, config: &Config) -> bool {
        config.oauth.trusted_clients.contains(&self.id)
    }

    /// Anyone can pose as a public client, so consent given to one says nothing about its next request.
    pub fn keeps_consent(&self, config: &Config) -> bool {
        self.metadata.is_confidential() || self.is_trusted(config)
    }
}

/// The document and its size.
async fn fetch_json<T: DeserializeOwned>(outbound: &Outbound, url: Url) -> Result<(T, usize), Unresolved> {
    let request = Request::get(url)
        .max_bytes(DOCUMENT_MAX_BYTES)
        .header(header::ACCEPT, HeaderValue::from_static("application/json"));
    let reply = outbound.send(request).await?;
    if reply.status() != StatusCode::OK {
        return Err(Unresolved::of_status(reply.status()));
    }
    let kind = reply.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let kind = kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    if kind != "application/json" && !kind.ends_with("+json") {
        return Err(invalid("it is not served as application/json"));
    }
    let document = Lenient::default().object(reply.body());
    Ok((
        document.map_err(|error| invalid(format!("it has the wrong shape at line {}", error.line())))?,
        reply.body().len(),
    ))
}
