//! The `did:plc` method.

mod log;
mod operation;

pub use log::{Entry, Log};
pub use operation::{Data, Invalid, Operation};
