//! Request headers that have a grammar of their own.

pub mod accept_encoding;
pub mod range;
pub mod traceparent;
