//! The `did:plc` method.

pub mod client;
mod log;
mod operation;
mod rotation;

pub use log::{Entry, Log};
pub use operation::{Data, Invalid, Operation};
pub use rotation::RotationKeys;
