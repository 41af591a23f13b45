//! `com.atproto.repo`, but for blobs.

pub mod read;
pub mod write;
