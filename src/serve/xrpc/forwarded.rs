//! What a reverse proxy says about a request, and what it fails to say.

use std::sync::Once;

use http::HeaderName;

use super::Call;

const PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

pub(super) fn is_from_proxy(call: &Call) -> bool {
    !call.peer.is_balanced && call.app.config.server.trusted_proxies.contains(call.peer.address)
}

/// Whether the client used TLS, if that is said. In a list, the first entry is from the proxy nearest to the client.
pub(super) fn says_https(call: &Call) -> Option<bool> {
    let scheme = call.header(PROTO)?.split(',').next()?.trim_ascii();
    let schemes = [("https", true), ("wss", true), ("http", false), ("ws", false)];
    schemes.into_iter().find(|(name, _)| scheme.eq_ignore_ascii_case(name)).map(|(_, is_secure)| is_secure)
}

/// Warns of the first request that a trusted proxy passes on without a client's address that can be read.
pub(super) fn check_address(call: &Call, is_readable: bool) {
    static WARNING: Once = Once::new();
    let headers = &call.head.headers;
    // A proxy's own probes have neither header.
    let is_missing = || is_from_proxy(call) && headers.contains_key(PROTO) && !headers.contains_key(FOR);
    if call.client == call.peer.address && (!is_readable || is_missing()) {
        WARNING.call_once(|| {
            tracing::warn!(
                proxy = %call.peer.address,
                "a trusted proxy sent no usable X-Forwarded-For, so such clients share one budget; \
                 it must send one field of IP addresses without ports (this is said only once)"
            );
        });
    }
}
