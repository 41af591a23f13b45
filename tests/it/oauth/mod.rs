//! OAuth, second factors and the pages.

mod account_pages;
mod authorization;
pub mod chromium;
mod clients;
mod credentials;
pub mod factors;
mod keys;
mod permission_sets;
mod proofs;
mod scopes;
mod slips;
pub mod stage;
pub mod surfer;
mod tokens;
