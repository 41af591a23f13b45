//! TLS, HTTP/2, inherited listeners and the PROXY protocol.

mod balancers;
mod frames;
mod handshakes;
mod http2;
mod restarts;
pub mod stage;
mod streams;
