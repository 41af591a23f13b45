//! Rules that hold for every response: CORS, and HTTPS only.

use std::net::IpAddr;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use super::{Call, forwarded};
use crate::{
    base::{
        config::{Config, names_this_machine},
        error::{Error, Result},
    },
    serve::http::{Response, respond_empty},
};

/// Where a certificate authority checks, over plain HTTP, that a name leads here.
pub const CHALLENGES: &str = "/.well-known/acme-challenge/";

const EXPOSED: &str = "DPoP-Nonce, WWW-Authenticate, Retry-After, RateLimit-Limit, RateLimit-Remaining, RateLimit-Reset, \
    RateLimit-Policy, Atproto-Repo-Rev, Atproto-Content-Labelers, Atproto-Upstream-Lag, Content-Range, ETag, \
    X-Request-Id";

pub(super) fn add_standard(headers: &mut HeaderMap, config: &Config) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, const { HeaderValue::from_static("*") });
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, const { HeaderValue::from_static(EXPOSED) });
    if https_only(config) {
        headers.insert(header::STRICT_TRANSPORT_SECURITY, const { HeaderValue::from_static("max-age=31536000") });
    }
}

/// Allows whichever headers the app asks for, since a wildcard does not cover `Authorization`.
pub(super) fn preflight(request: &HeaderMap) -> Response {
    let mut response = respond_empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, HEAD, POST"));
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("86400"));
    headers.insert(header::VARY, HeaderValue::from_static("Access-Control-Request-Headers"));
    for asked in request.get_all(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.append(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

fn https_only(config: &Config) -> bool {
    !config.is_dev() && config.server.public_url.is_https()
}

/// Sends a request that did not come over HTTPS to the public origin, unless it is a probe from next door.
pub(super) fn redirect_to_https(call: &Call) -> Result<Option<Response>> {
    let config = &call.app.config;
    if !https_only(config) || call.peer.is_encrypted() {
        return Ok(None);
    }
    // A server that ends TLS itself has its plain port open to everybody, so only a trusted proxy is believed there.
    let ends_tls = config.tls.port.is_some();
    let (is_proxy, says_https) = (forwarded::is_from_proxy(call), forwarded::says_https(call));
    let (host, path) = (call.host().unwrap_or_default(), call.head.uri.path());
    let is_probe = path.starts_with("/health") || path == "/xrpc/_health";
    if (says_https == Some(true) && (is_proxy || !ends_tls)) || (ends_tls && (is_probe || path.starts_with(CHALLENGES)))
    {
        return Ok(None);
    }
    let host = host.trim_matches(['[', ']']);
    // Orchestrators probe by address, and count a redirect as success. The TLS proxy asks before it has a certificate.
    if names_this_machine(host)
        || (host.parse::<IpAddr>().is_ok() && path.starts_with("/health"))
        || path == "/tls-check"
    {
        return Ok(None);
    }
    // A redirect would come back the same way, for ever.
    if is_proxy && says_https.is_none() && !is_probe {
        return Err(Error::invalid("The reverse proxy must set the header X-Forwarded-Proto to https or http"));
    }
    let target = call.head.uri.path_and_query().map(|target| target.as_str()).filter(|target| target.starts_with('/'));
    let location = format!("{}{}", config.server.public_url, target.unwrap_or("/"));
    let is_read = matches!(call.head.method, Method::GET | Method::HEAD);
    let mut response =
        respond_empty(if is_read { StatusCode::MOVED_PERMANENTLY } else { StatusCode::TEMPORARY_REDIRECT });
    response.headers_mut().insert(header::LOCATION, location.try_into().map_err(Error::internal)?);
    Ok(Some(response))
}
