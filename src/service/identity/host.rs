//! The server's own identity.

use protocol::document::{self, Service};
use serde_json::Value;

use crate::{base::config::Config, resolve::did};

/// The document of the server's DID, if that is a `did:web`.
pub fn document(config: &Config) -> Option<Value> {
    let server = &config.server;
    did::web_url(&server.did)?;
    let key = config.identity.service_key.as_ref().map(|key| key.public().to_string());
    let pds = Service::pds(server.public_url.as_str());
    Some(document::render(
        &server.did,
        &[],
        key.as_deref().map(|key| (document::SIGNING_KEY, key)),
        [(document::PDS, &pds)],
    ))
}
