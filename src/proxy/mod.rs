//! Requests that another service answers.

mod token;

pub use token::service_token;
