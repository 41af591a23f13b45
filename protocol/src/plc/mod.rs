//! The `did:plc` method: its operations, and the rules for a history of them.

mod log;
pub mod operation;

pub use log::{Entry, Log};
pub use operation::{Data, Invalid, Operation};
