//! What an app says about itself, and the rules that it must keep to.

use protocol::crypto::jwk::Jwk;
use serde::Deserialize;
use url::{Host, Url};

use crate::{
    base::error::{OauthCode, Result},
    resolve::unresolved::Unresolved,
};

const ID_MAX_BYTES: usize = 8 * 1024;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    client_id: String,
    pub client_name: Option<String>,
    application_type: Option<String>,
    pub scope: String,
    grant_types: Option<Vec<String>>,
    response_types: Option<Vec<String>>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    dpop_bound_access_tokens: bool,
    pub jwks: Option<KeySet>,
    pub jwks_uri: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct KeySet {
    pub keys: Vec<Jwk>,
}

/// Where the metadata of a `client_id` comes from.
pub enum Source {
    Published(Url),
    /// `http://localhost`, with the metadata in its query.
    Loopback(Url),
}

impl Source {
    /// `local` also admits a document at any `http` URL or port, which the address guard confines to this machine.
    pub fn of(id: &str, local: bool) -> Result<Self> {
        let refuse = |problem: &str| Err(OauthCode::InvalidClient.because(format!("The client_id {problem}")));
        let url = Url::parse(id).ok().filter(|_| id.len() <= ID_MAX_BYTES && id.bytes().all(|b| b.is_ascii_graphic()));
        let Some(url) =
            url.filter(|url| url.fragment().is_none() && url.username().is_empty() && url.password().is_none())
        else {
            return refuse("must be a URL without credentials or fragment");
        };
        if url.scheme() == "http" && url.authority() == "localhost" && url.path() == "/" {
            return Ok(Self::Loopback(url));
        }
        let public =
            url.scheme() == "https" && url.port().is_none() && url.domain().is_some_and(|name| name.contains('.'));
        if !(public || local) {
            return refuse("must be an https URL with a domain name and no port, or http://localhost");
        }
        if url.as_str() != id || url.path() == "/" {
            return refuse("must be the URL of a metadata document, in its canonical form");
        }
        Ok(Self::Published(url))
    }
}

impl Metadata {
    pub fn loopback(id: &str, url: &Url) -> Result<Self, Unresolved> {
        let mut scope = None;
        let mut redirect_uris = Vec::new();
        for (name, value) in url.query_pairs() {
            match &*name {
                "scope" if scope.is_none() => scope = Some(value.into_owned()),
                "redirect_uri" if Url::parse(&value).is_ok_and(|uri| is_loopback(&uri)) => {
                    redirect_uris.push(value.into_owned());
                }
                _ => {
                    return Err(invalid(
                        "a localhost client_id takes one scope, and redirect_uri at 127.0.0.1 or [::1]",
                    ));
                }
            }
        }
        if redirect_uris.is_empty() {
            redirect_uris = vec!["http://127.0.0.1/".into(), "http://[::1]/".into()];
        }
        let metadata = Self {
            client_id: id.into(),
            application_type: Some("native".into()),
            scope: scope.unwrap_or_else(|| "atproto".into()),
            grant_types: Some(vec!["authorization_code".into(), "refresh_token".into()]),
            redirect_uris,
            dpop_bound_access_tokens: true,
            ..Self::default()
        };
        metadata.check(id, url).map(|()| metadata)
    }

    pub fn check(&self, id: &str, url: &Url) -> Result<(), Unresolved> {
        // A list that is left out stands for its one required value (RFC 7591).
        let has = |list: &Option<Vec<String>>, value: &str| {
            list.as_ref().is_none_or(|list| list.iter().any(|item| item == value))
        };
        let method = self.token_endpoint_auth_method.as_deref();
        let rules = [
            (self.client_id == id, "client_id must be the URL of the document"),
            (self.dpop_bound_access_tokens, "dpop_bound_access_tokens must be true"),
            (self.declares("atproto"), "scope must include atproto"),
            (has(&self.grant_types, "authorization_code"), "grant_types must include authorization_code"),
            (has(&self.response_types, "code"), "response_types must include code"),
            (
                matches!(self.application_type.as_deref(), None | Some("web" | "native")),
                "application_type must be web or native",
            ),
            (
                matches!(method, None | Some("none" | "private_key_jwt")),
                "token_endpoint_auth_method must be none or private_key_jwt",
            ),
            (
                !(self.is_confidential() && self.is_native()),
                "a native client cannot keep a key secret, so it must be public",
            ),
            (
                !self.is_confidential() || self.jwks.is_some() != self.jwks_uri.is_some(),
                "private_key_jwt needs either jwks or jwks_uri",
            ),
            (!self.redirect_uris.is_empty(), "redirect_uris is empty"),
            (
                self.redirect_uris.iter().all(|uri| self.may_redirect(uri, url)),
                "redirect_uris must be https; a native client may also use loopback, or its reversed host as a scheme",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(invalid(rule)))
    }

    pub fn is_confidential(&self) -> bool {
        self.token_endpoint_auth_method.as_deref() == Some("private_key_jwt")
    }

    pub fn refreshes(&self) -> bool {
        self.grant_types.iter().flatten().any(|grant| grant == "refresh_token")
    }

    pub fn declares(&self, scope: &str) -> bool {
        self.scope.split(' ').any(|declared| declared == scope)
    }

    /// The redirect that a request asks for, if it is declared. A loopback one may have any port (RFC 8252).
    pub fn redirect(&self, asked: Option<&str>) -> Option<String> {
        let Some(asked) = asked else {
            return self.redirect_uris.first().filter(|_| self.redirect_uris.len() == 1).cloned();
        };
        let portless = |uri: &str| {
            let mut uri = Url::parse(uri).ok().filter(is_loopback)?;
            uri.set_port(None).ok().map(|()| uri)
        };
        let local = portless(asked);
        let declared = self.redirect_uris.iter().any(|uri| uri == asked || (local.is_some() && portless(uri) == local));
        declared.then(|| asked.to_owned())
    }

    fn is_native(&self) -> bool {
        self.application_type.as_deref() == Some("native")
    }

    fn may_redirect(&self, uri: &str, id: &Url) -> bool {
        let Ok(uri) = Url::parse(uri) else { return false };
        let plain = uri.fragment().is_none() && uri.username().is_empty() && uri.password().is_none();
        let reversed_host = id.domain().unwrap_or_default().rsplit('.').collect::<Vec<_>>().join(".");
        plain
            && match uri.scheme() {
                "https" => uri.host_str() != Some("localhost"),
                // A client that is itself served over plain HTTP is on this machine.
                "http" => is_loopback(&uri) && (self.is_native() || id.scheme() == "http"),
                scheme => self.is_native() && scheme == reversed_host && scheme.contains('.') && !uri.has_host(),
            }
    }
}

fn is_loopback(uri: &Url) -> bool {
    let local = match uri.host() {
        Some(Host::Ipv4(address)) => address == std::net::Ipv4Addr::LOCALHOST,
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => false,
    };
    local && uri.scheme() == "http"
}

pub fn invalid(problem: impl ToString) -> Unresolved {
    Unresolved::Invalid(problem.to_string())
}
