use std::{fmt, time::Duration};

use codec::Did;
use http::HeaderName;

use super::{Origin, Setting};

settings! {
    /// Proxying
    pub struct ProxySettings {
        /// The AppView, as `DID#service`, such as `did:web:api.bsky.app#bsky_appview`. Unset, a request that names no
        /// service of its own answers 501.
        appview: Option<ServiceRef> = "ATOLL_APPVIEW_PROXY";
        /// The moderation service, as `DID#service`. It gets `tools.ozone.*`, and its tokens act as a moderator.
        moderation: Option<ServiceRef> = "ATOLL_MOD_SERVICE_PROXY";
        /// Where reports go, as `DID#service`. Unset, they go to the moderation service.
        reports: Option<ServiceRef> = "ATOLL_REPORT_SERVICE_PROXY";
        /// The AppView's address. Unset, it is the one in its DID document.
        appview_url: Option<Origin> = "ATOLL_APPVIEW_URL";
        /// The same for the moderation service.
        moderation_url: Option<Origin> = "ATOLL_MOD_SERVICE_URL";
        /// The same for the service that gets reports.
        reports_url: Option<Origin> = "ATOLL_REPORT_SERVICE_URL";
        /// The URL of an image that the AppView has not indexed yet: HTTPS, with `%s` for preset, DID and CID in turn.
        /// Unset, this server's `getBlob` serves it.
        image_pattern: Option<ImagePattern> = "ATOLL_IMAGE_CDN_URL_PATTERN";
        /// Request headers to pass on besides the standard ones, separated by commas.
        extra_headers: Vec<ExtraHeader> = "ATOLL_PROXY_EXTRA_HEADERS";
        /// How long a service may take to begin its reply.
        reply_timeout: Duration = "ATOLL_PROXY_REPLY_TIMEOUT_SECONDS", default "10", in 1..=600;
        /// How long a service may take over the rest of its reply. Time spent waiting for the client does not count.
        body_timeout: Duration = "ATOLL_PROXY_BODY_TIMEOUT_SECONDS", default "30", in 1..=600;
        /// The largest request body that is passed on.
        request_max_bytes: u64 = "ATOLL_PROXY_MAX_REQUEST_BYTES", default "10485760", in 1024..=1 << 40;
        /// The largest reply that is passed back.
        reply_max_bytes: u64 = "ATOLL_PROXY_MAX_REPLY_BYTES", default "10485760", in 1024..=1 << 40;
        /// Requests in flight from this node to one destination, shared equally among the threads. More answer 503.
        in_flight_max: usize = "ATOLL_PROXY_MAX_IN_FLIGHT", default "6000", in 1..=10_000_000;
    }
}

impl ProxySettings {
    /// Where a method goes when the request names no service, and the setting that says so.
    pub fn default_for(&self, nsid: &str) -> (Option<&ServiceRef>, &'static str) {
        if nsid == "com.atproto.moderation.createReport" {
            (self.reports.as_ref().or(self.moderation.as_ref()), "ATOLL_REPORT_SERVICE_PROXY")
        } else if nsid.starts_with("tools.ozone.") {
            (self.moderation.as_ref(), "ATOLL_MOD_SERVICE_PROXY")
        } else {
            (self.appview.as_ref(), "ATOLL_APPVIEW_PROXY")
        }
    }

    /// The address that the operator gave for a service, in place of the one in its DID document.
    pub fn url_of(&self, service: &ServiceRef) -> Option<&Origin> {
        let given = [
            (&self.appview, &self.appview_url),
            (&self.moderation, &self.moderation_url),
            (&self.reports, &self.reports_url),
        ];
        given.into_iter().find_map(|(known, url)| url.as_ref().filter(|_| known.as_ref() == Some(service)))
    }

    /// The services that the operator chose.
    pub fn configured(&self) -> impl Iterator<Item = &ServiceRef> {
        [&self.appview, &self.moderation, &self.reports].into_iter().flatten()
    }
}

/// One service in a DID document: `did:web:api.bsky.app#bsky_appview`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRef {
    did: Did,
    text: Box<str>,
}

impl ServiceRef {
    pub fn new(did: Did, id: &str) -> Self {
        Self { text: format!("{did}#{id}").into(), did }
    }

    pub fn did(&self) -> &Did {
        &self.did
    }

    /// What follows the `#`.
    pub fn id(&self) -> &str {
        &self.text[self.did.as_str().len() + 1..]
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl Setting for ServiceRef {
    fn parse(text: &str) -> Result<Self, String> {
        let is_id = |id: &str| (1..=256).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_graphic() && b != b'#');
        let parts = text.split_once('#').filter(|(_, id)| is_id(id));
        let service = parts.and_then(|(did, id)| Some(Self::new(did.parse().ok()?, id)));
        service.ok_or_else(|| "must be DID#service, such as did:web:api.bsky.app#bsky_appview".to_owned())
    }
}

impl fmt::Display for ServiceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The text around the three slots of an image URL.
pub struct ImagePattern([String; 4]);

impl ImagePattern {
    pub fn fill(&self, preset: &str, did: &str, cid: &str) -> String {
        let [start, after_preset, after_did, end] = &self.0;
        [start, preset, after_preset, did, after_did, cid, end].concat()
    }
}

impl Setting for ImagePattern {
    fn parse(text: &str) -> Result<Self, String> {
        let pieces: Vec<_> = text.split("%s").map(str::to_owned).collect();
        let pattern = pieces.try_into().map(Self).ok().filter(|pattern| {
            let sample = pattern.fill("preset", "did", "cid");
            sample.starts_with("https://") && !sample.contains(char::is_whitespace) && url::Url::parse(&sample).is_ok()
        });
        pattern.ok_or_else(|| "must be an HTTPS URL with three %s, for preset, DID and CID".to_owned())
    }
}

/// A header that carries no credential and says nothing of the connection.
pub struct ExtraHeader(pub HeaderName);

impl Setting for ExtraHeader {
    fn parse(text: &str) -> Result<Self, String> {
        const NEVER: &str = "accept-encoding authorization connection content-encoding content-length content-type \
            cookie dpop expect host keep-alive proxy-authorization te trailer transfer-encoding upgrade";
        let name = HeaderName::try_from(text).map_err(|_| "must be the name of a header")?;
        if NEVER.split(' ').any(|never| name == never) {
            return Err("is a credential or a header that the proxy sets itself".to_owned());
        }
        Ok(Self(name))
    }
}
