//! Requests that another service answers: the AppView, a moderation service, or any that a DID document names.
//!
//! A request stays on its core and in its task from the client to the service and back. Dropping it cancels it.

mod connection;
mod exchange;
mod headers;
mod lookup;
mod pool;
pub mod read_after_write;
mod read_ahead;
mod reply;
mod request;
mod token;

pub use exchange::send;
pub use lookup::{feed_generator, resolve_handle};
pub use pool::Pool;
pub use reply::Reply;
pub use request::Request;
pub use token::service_token;

use crate::error::{Error, Kind};

pub type Response = http::Response<Reply>;

fn upstream_failure(what: &'static str) -> Error {
    Kind::UpstreamFailure.because(what)
}
