//! Which headers cross the proxy. Whatever is not named here stays behind.

use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

use crate::base::{config::proxy::ProxySettings, outbound::USER_AGENT};

pub(super) const REPO_REV: HeaderName = HeaderName::from_static("atproto-repo-rev");

/// Room for the headers that are added later, so that a map does not grow.
const CAPACITY: usize = 12;

pub(super) fn outward(settings: &ProxySettings, method: &Method, client: &HeaderMap) -> HeaderMap {
    let mut headers = only(client, |name| match name {
        "accept-encoding" | "accept-language" | "atproto-accept-labelers" | "x-bsky-topics" => true,
        "content-type" | "content-encoding" => method == Method::POST,
        _ => name.starts_with("x-atproto-") || settings.extra_headers.iter().any(|extra| extra.0.as_str() == name),
    });
    // Without this header a service may choose any encoding.
    headers.entry(header::ACCEPT_ENCODING).or_insert(const { HeaderValue::from_static("identity") });
    headers.entry(header::USER_AGENT).or_insert(const { HeaderValue::from_static(USER_AGENT) });
    headers
}

pub(super) fn homeward(method: &Method, service: &HeaderMap) -> HeaderMap {
    only(service, |name| match name {
        "content-type" | "content-encoding" | "content-language" => true,
        "atproto-repo-rev" | "atproto-content-labelers" | "retry-after" => true,
        // Otherwise the body itself tells its length.
        "content-length" => method == Method::HEAD,
        _ => false,
    })
}

fn only(all: &HeaderMap, passes: impl Fn(&str) -> bool) -> HeaderMap {
    let mut kept = HeaderMap::with_capacity(CAPACITY);
    for (name, value) in all.iter().filter(|(name, _)| passes(name.as_str())) {
        kept.append(name, value.clone());
    }
    kept
}
