//! HTTP/1.1 on a core: listening, the life of a connection, bodies, and the client's address.

mod body;
pub mod client_address;
mod compressed;
mod connection;
pub mod listener;
mod request_body;
mod watchdog;
pub mod websocket;

pub use body::{Body, NO_STORE, Response, respond, respond_empty};
pub use compressed::Decoder;
pub use connection::{Peer, Service};
pub use request_body::RequestBody;
