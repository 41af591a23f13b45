//! Certificates by ACME.

mod first_use;
mod renewal;
mod responder;
mod stage;
mod wildcards;
