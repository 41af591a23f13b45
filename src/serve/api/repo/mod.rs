//! `com.atproto.repo`, but for blobs.

pub mod import;
pub mod read;
pub mod write;
