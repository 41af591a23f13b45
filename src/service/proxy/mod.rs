//! Requests that another service answers: the AppView, a moderation service, or any that a DID document names.
//!
//! A request stays on its core and in its task from the client to the service and back. Dropping it cancels it.

mod connection;
mod encoding;
mod exchange;
mod headers;
mod lookup;
mod pool;
pub mod read_after_write;
mod refusal;
mod reply;
mod request;
mod token;

pub use exchange::send;
pub use lookup::{feed_generator, resolve_handle};
pub use reply::Reply;
pub use request::Request;
pub use token::service_token;

use crate::{
    base::{
        config::Config,
        db::Reads,
        error::{Error, Kind},
        outbound::Outbound,
        vault::Vault,
    },
    resolve::Resolver,
};

/// One core's proxy: what it uses, and its connections to services.
pub struct Proxy {
    pub config: &'static Config,
    pub vault: &'static Vault,
    outbound: &'static Outbound,
    resolver: &'static Resolver,
    reads: &'static Reads,
    pool: pool::Pool,
}

impl Proxy {
    pub fn new(resolver: &'static Resolver, vault: &'static Vault, reads: &'static Reads) -> Self {
        let config = resolver.config;
        Self { config, vault, outbound: resolver.outbound, resolver, reads, pool: pool::Pool::new(config) }
    }
}

pub type Response = http::Response<Reply>;

fn upstream_failure(what: &'static str) -> Error {
    Kind::UpstreamFailure.because(what)
}
