//! The server's own identity.

use protocol::document::{self, Service};
use serde_json::Value;

use crate::{base::config::Config, resolve::did};

/// The document of the server's DID, if that is a `did:web`. An alias has its own, at the `host` that it names.
pub fn document(config: &Config, host: &str) -> Option<Value> {
    let server = &config.server;
    let is_at_host =
        |did: &&_| did::web_url(did).is_some_and(|url| url.host_str().is_some_and(|it| it.eq_ignore_ascii_case(host)));
    let own = config.own_dids().find(is_at_host).unwrap_or(&server.did);
    did::web_url(own)?;
    let key = config.identity.service_key.as_ref().map(|key| key.public().to_string());
    let pds = Service::pds(server.public_url.as_str());
    Some(document::render(own, &[], key.as_deref().map(|key| (document::SIGNING_KEY, key)), [(document::PDS, &pds)]))
}
