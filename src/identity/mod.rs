//! DIDs and handles: resolving anyone's, and publishing those of our accounts.

mod cache;
pub mod directory;
mod document;
pub mod handle;
pub mod host;
pub mod plc;
mod resolve;
mod service_token;

pub use document::{Document, Service};
pub use resolve::{
    Freshness, Identity, Resolver, Unresolved, resolve_did, resolve_handle, resolve_identifier, resolve_identity,
};
pub use service_token::verify_service_token;
