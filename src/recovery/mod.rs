//! An operator's work on the whole host: backing it up, taking one over, checking it, and repairing it.

pub mod backup;
pub mod rewind;
pub mod sealed;
pub mod takeover;
pub mod verify;
