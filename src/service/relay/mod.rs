//! Relays: asking them to crawl this host, checking that they do, and telling them about repositories again.

pub mod announce;
mod announcement;
pub mod crawl;
pub mod lost;
pub mod owed;
mod refusal;
pub mod status;

use std::ops::Deref;

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::Response;
use serde::Deserialize;
use url::Url;

use crate::{
    base::{
        config::{Config, Origin, relays::https_hostname},
        outbound::{self, Outbound, Request},
    },
    resolve::domain::is_unusable_name,
    store::Stores,
};

const ANSWER_MAX_BYTES: usize = 4096;

/// The configured relays, each once, and the name by which they know this host.
pub struct Relays {
    hostname: &'static str,
    origins: Vec<&'static Origin>,
}

impl Relays {
    pub fn configured(config: &'static Config) -> Result<Self> {
        // The handle specification allows `.test` in development only.
        let is_public = |name: &str| !is_unusable_name(name) && (config.is_dev() || !name.ends_with(".test"));
        let origins: Vec<_> = config.relays.distinct().collect();
        if let Some(origin) = origins.iter().find(|origin| origin.is_https() && !is_public(origin.host())) {
            bail!("ATOLL_RELAY_URLS holds {origin}, which is a reserved name");
        }
        if origins.is_empty() {
            bail!("no relay is configured; set ATOLL_RELAY_URLS");
        }
        let public_url = &config.server.public_url;
        let hostname = https_hostname(public_url).filter(|name| is_public(name)).ok_or_else(|| {
            let rule = "ATOLL_PUBLIC_URL must use HTTPS on port 443, with a DNS name that is not reserved";
            anyhow!("no relay can crawl {public_url}: {rule}")
        })?;
        Ok(Self { hostname, origins })
    }
}

fn url_of(relay: &Origin, method: &str) -> Url {
    let mut url = relay.url().clone();
    url.set_path(&format!("/xrpc/com.atproto.sync.{method}"));
    url
}

/// Fails if the relay gives no answer in time, or too long a one.
async fn ask(outbound: &Outbound, relay: &Origin, request: Request) -> Result<Response<Bytes>, outbound::Error> {
    let answer = outbound.send(request.trusted().max_bytes(ANSWER_MAX_BYTES)).await;
    answer.inspect_err(|error| tracing::warn!(%relay, %error, "a relay is unavailable"))
}

#[derive(Default, Deserialize)]
struct XrpcError {
    error: Option<String>,
    message: Option<String>,
}

impl XrpcError {
    /// It is empty if the answer has another form.
    fn of(answer: &Response<Bytes>) -> Self {
        serde_json::from_slice(answer.body()).unwrap_or_default()
    }
}

/// Whether `answer` is the XRPC error of that name.
fn is_error(answer: &Response<Bytes>, name: &str) -> bool {
    XrpcError::of(answer).error.as_deref() == Some(name)
}

/// The stores, and the way to ask relays what they make of them.
pub struct Relaying {
    pub stores: &'static Stores,
    pub outbound: &'static Outbound,
}

impl Deref for Relaying {
    type Target = Stores;

    fn deref(&self) -> &Stores {
        self.stores
    }
}
