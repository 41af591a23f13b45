//! XRPC handlers and the host's other machine-facing routes. They only translate; the domain does the work.

mod acme;
mod admin;
mod blob;
mod firehose;
mod host;
mod identity;
mod metrics;
mod oauth;
mod preferences;
mod proxy;
mod repo;
mod server;
mod sync;

use crate::serve::xrpc::Endpoint;

pub fn endpoints() -> Vec<Endpoint> {
    let areas = [
        host::endpoints(),
        acme::endpoints(),
        metrics::endpoints(),
        server::endpoints(),
        identity::endpoints(),
        repo::read::endpoints(),
        repo::write::endpoints(),
        repo::import::endpoints(),
        blob::endpoints(),
        sync::endpoints(),
        firehose::endpoints(),
        admin::endpoints(),
        preferences::endpoints(),
        proxy::endpoints(),
        oauth::endpoints(),
    ];
    areas.into_iter().flatten().collect()
}
