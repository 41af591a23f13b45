//! What this server asks a service on its own account, without credentials.

use codec::{AtUri, Did, Handle};
use http::HeaderMap;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Proxy, Request, send, upstream_failure};
use crate::base::{config::proxy::ServiceRef, error::Result, outbound};

const ANSWER_MAX_BYTES: usize = 256 * 1024;

#[derive(Deserialize)]
struct Named {
    did: Did,
}

/// The DID of the service behind a feed, from the feed's record as `service` has it.
pub async fn feed_generator(proxy: &'static Proxy, service: &ServiceRef, feed: &AtUri) -> Result<Option<Did>> {
    const GENERATOR: &str = "app.bsky.feed.generator";

    #[derive(Deserialize)]
    struct Record {
        value: Named,
    }

    let is_generator = feed.collection().is_some_and(|collection| collection.as_str() == GENERATOR);
    let Some(rkey) = feed.rkey().filter(|_| is_generator) else { return Ok(None) };
    let params = [("repo", feed.authority().as_str()), ("collection", GENERATOR), ("rkey", rkey.as_str())];
    let record: Option<Record> = ask(proxy, service, "com.atproto.repo.getRecord", &params).await?;
    Ok(record.map(|record| record.value.did))
}

/// The DID that the configured AppView knows for `handle`.
pub async fn resolve_handle(proxy: &'static Proxy, handle: &Handle) -> Result<Option<Did>> {
    let Some(appview) = &proxy.config.proxy.appview else { return Ok(None) };
    let params = [("handle", handle.as_str())];
    let named: Option<Named> = ask(proxy, appview, "com.atproto.identity.resolveHandle", &params).await?;
    Ok(named.map(|named| named.did))
}

/// `None` if the service refuses or answers something else. A service that cannot answer just now is an error.
async fn ask<T: DeserializeOwned>(
    proxy: &'static Proxy,
    service: &ServiceRef,
    nsid: &str,
    params: &[(&str, &str)],
) -> Result<Option<T>> {
    let mut response = send(proxy, service, Request::query(proxy.config, nsid, params, &HeaderMap::new())?).await?;
    let status = response.status();
    if outbound::is_passing(status) {
        return Err(upstream_failure("Upstream service failed").caused_by(format!("{service}: {nsid}: {status}")));
    }
    let body = response.body_mut().peek(ANSWER_MAX_BYTES).await?.filter(|_| status.is_success());
    Ok(body.and_then(|body| serde_json::from_slice(&body).ok()))
}
