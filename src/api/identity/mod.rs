//! `com.atproto.identity`.

mod web;

pub use web::endpoints;

/// Twice the largest operation that the directory takes.
const OPERATION_BODY_MAX: u64 = 16 * 1024;
