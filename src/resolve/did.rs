//! From a DID to its document.

use std::sync::Arc;

use codec::Did;
use protocol::document::Document;
use url::Url;

use super::{
    Resolver,
    cache::Freshness,
    unresolved::{Unresolved, document_body},
};
use crate::{
    base::{error::Result, outbound::Request},
    resolve,
};

/// Fails with `DidNotFound`, `DidDeactivated` or, if the source is down, `UpstreamFailure`.
pub async fn resolve_did(resolver: &'static Resolver, did: &Did, freshness: Freshness) -> Result<Arc<Document>> {
    let fetch = || {
        let did = did.clone();
        async move { fetch_document(resolver, &did).await }
    };
    Ok(resolver.documents.get_promptly(did, freshness, fetch).await?)
}

async fn fetch_document(resolver: &Resolver, did: &Did) -> Result<Arc<Document>, Unresolved> {
    let invalid = |why: &str| Unresolved::Invalid(why.to_owned());
    let body = match did.method() {
        "plc" => resolve::plc::document(resolver, did).await?,
        "web" => {
            let url = web_url(did).ok_or_else(|| invalid("a did:web must name a host and nothing more"))?;
            document_body(resolver.outbound.send(Request::get(url)).await?)?
        }
        _ => return Err(invalid("only did:plc and did:web are supported")),
    };
    Document::parse(did, &body).map(Arc::new).ok_or_else(|| invalid("the reply is not this DID's document"))
}

/// Where the document of a `did:web` lives.
pub fn web_url(did: &Did) -> Option<Url> {
    let name = did.as_str().strip_prefix("did:web:")?.to_ascii_lowercase();
    let (host, port) = name.split_once("%3a").unwrap_or((&name, ""));
    let plain = host.bytes().all(|c| c.is_ascii_alphanumeric() || b".-".contains(&c));
    let scheme = if host == "localhost" { "http" } else { "https" };
    let url = Url::parse(&format!("{scheme}://{host}:{port}/.well-known/did.json")).ok();
    url.filter(|_| plain && port.bytes().all(|c| c.is_ascii_digit()))
}
