//! The `did:plc` method.

pub mod client;
mod failure;
mod log;
mod operation;
mod rotation;

pub use failure::{Failure, Outage};
pub use log::{Entry, Log};
pub use operation::{Data, Invalid, Operation};
pub use rotation::RotationKeys;
