//! Certificates by ACME.

mod first_use;
mod renewal;
mod responder;
pub mod stage;
mod wildcards;
