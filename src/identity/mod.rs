//! DIDs and handles: resolving anyone's, and publishing those of our accounts.

pub mod directory;
mod document;
pub mod plc;

pub use document::{Document, Service};
