//! HTTP/1.1 on a core: listening, the life of a connection, bodies, and the client's address.

mod body;
mod compressed;
mod connection;
pub mod listener;
mod peer;
mod request_body;
mod watchdog;
pub mod websocket;

pub use body::{Body, NO_STORE, Response, respond, respond_empty};
pub use compressed::Decoder;
pub use connection::Service;
pub use peer::Peer;
pub use request_body::RequestBody;
