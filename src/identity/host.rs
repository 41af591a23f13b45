//! The server's own identity.

use serde_json::Value;

use super::{Service, document, resolve};
use crate::app::App;

/// The document of the server's DID, if that is a `did:web`.
pub fn document(app: &App) -> Option<Value> {
    let server = &app.config.server;
    resolve::web_url(&server.did)?;
    let key = app.config.identity.service_key.as_ref().map(|key| key.public().to_string());
    let pds = Service::pds(server.public_url.as_str());
    Some(document::render(
        &server.did,
        &[],
        key.as_deref().map(|key| (document::SIGNING_KEY, key)),
        [(document::PDS, &pds)],
    ))
}
