//! DIDs and handles: resolving anyone's, and publishing those of our accounts.

pub mod bulk;
mod cache;
pub mod directory;
mod document;
mod effect;
pub mod handle;
pub mod host;
pub mod journal;
pub mod plc;
mod publish;
pub mod refresh;
pub mod relocation;
mod resolve;
pub mod rotate;
mod service_token;

pub(crate) use cache::Lookups;
pub use document::{Document, Service};
pub use journal::settle;
pub use publish::{
    Changes, Genesis, check_points_here, recommended_credentials, sign_operation, submit_operation, update_handle,
    update_signing_key,
};
pub use resolve::{
    Freshness, Identity, Resolver, Unresolved, ask_domain, own_directory_file, resolve_did, resolve_identifier,
    resolve_identity,
};
pub use service_token::verify_service_token;
