//! The rules of the AT Protocol that need no database, file or network: keys and tokens, DID documents and PLC
//! operations, commits, lexicons, OAuth scopes, and checks of uploads and of what clients and balancers send. The
//! parsers of what an operator gives the server are here too, so that they can be fuzzed.

pub mod client_address;
pub mod commit;
pub mod crypto;
pub mod document;
pub mod headers;
pub mod http2_frames;
pub mod json;
pub mod lexicon;
pub mod media;
pub mod operator;
pub mod plc;
pub mod postgres;
pub mod proxy_header;
pub mod scope;
mod words;

pub use words::Words;
