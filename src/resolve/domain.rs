//! From a handle to the DID that its domain names, in DNS or over HTTPS.

use std::collections::BTreeSet;

use codec::{Did, Handle};
use url::Url;

use super::{Resolver, cache::Freshness, unresolved::Unresolved};
use crate::base::{
    error::Result,
    outbound::{self, Outbound, Request},
};

/// Where a handle's host says whose it is.
pub const DID_PATH: &str = "/.well-known/atproto-did";

/// The handle specification's list: none of these exists in the public DNS.
const UNUSABLE_TLDS: [&str; 8] = ["alt", "arpa", "example", "internal", "invalid", "local", "localhost", "onion"];

const WELL_KNOWN_BYTES_MAX: usize = 4096;

const WELL_KNOWN_REDIRECTS: usize = 3;

/// The DID that a handle which is not hosted here points to.
pub async fn ask_domain(resolver: &Resolver, handle: &Handle, freshness: Freshness) -> Result<Did, Unresolved> {
    if is_unusable_name(handle.as_str()) {
        return Err(Unresolved::NotFound);
    }
    resolver.handles.get(handle, freshness, || fetch_handle(resolver.outbound, handle)).await
}

async fn fetch_handle(outbound: &Outbound, handle: &Handle) -> Result<Did, Unresolved> {
    let records = outbound.txt(&format!("_atproto.{handle}")).await;
    let mut claimed = claimed_dids(records.as_deref().unwrap_or_default());
    if let Some(did) = claimed.pop_first() {
        return if claimed.is_empty() { Ok(did) } else { Err(Unresolved::NotFound) };
    }
    match (well_known(outbound, handle).await, records) {
        (Err(_), Err(error)) if error.is_transient() => Err(Unresolved::Unavailable(error.to_string())),
        (answer, _) => answer,
    }
}

/// The DIDs that a name's TXT records give. A name with more than one counts for none of them.
pub(super) fn claimed_dids(records: &[String]) -> BTreeSet<Did> {
    records.iter().filter_map(|record| record.trim().strip_prefix("did=")?.parse().ok()).collect()
}

async fn well_known(outbound: &Outbound, handle: &Handle) -> Result<Did, Unresolved> {
    let url = Url::parse(&format!("https://{handle}{}", DID_PATH)).map_err(|_| Unresolved::NotFound)?;
    let request = Request::get(url).max_bytes(WELL_KNOWN_BYTES_MAX).redirects(WELL_KNOWN_REDIRECTS);
    match outbound.send(request).await {
        Ok(reply) if reply.status().is_success() => {
            let text = String::from_utf8_lossy(reply.body());
            let line = text.trim_start_matches('\u{feff}').trim().lines().next().unwrap_or_default();
            line.trim().parse().map_err(|_| Unresolved::NotFound)
        }
        Ok(reply) if outbound::is_passing(reply.status()) => {
            Err(Unresolved::Unavailable(format!("{handle}: {}", reply.status())))
        }
        Err(error @ outbound::Error::TimedOut) => Err(Unresolved::Unavailable(format!("{handle}: {error}"))),
        // Most domains have no web server, so a refused connection is an answer.
        _ => Err(Unresolved::NotFound),
    }
}

/// Whether the lower-case `name` is under a top-level domain that the public cannot resolve.
pub fn is_unusable_name(name: &str) -> bool {
    name.rsplit('.').next().is_some_and(|tld| UNUSABLE_TLDS.contains(&tld))
}
