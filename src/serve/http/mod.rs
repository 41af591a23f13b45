//! HTTP on a core: listening, TLS, the life of a connection, bodies, and the client's address.

mod body;
mod compress;
mod compressed;
mod compressor;
mod connection;
mod coverage;
mod handshake;
mod http1;
mod http2;
pub mod listener;
mod orders;
mod peer;
mod refusal;
mod request_body;
mod service;
mod sockets;
mod tickets;
mod watchdog;
pub mod websocket;
mod wire;

pub use body::{Body, NO_STORE, Response, respond, respond_empty};
pub use compress::compress;
pub use compressed::Decoder;
pub use peer::Peer;
pub use request_body::RequestBody;
pub use service::Service;
