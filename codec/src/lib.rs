//! The data formats of the AT Protocol: DAG-CBOR, its JSON form, CIDs, CAR files and identifiers.
//!
//! Nothing here opens a file or a socket, and no input makes it panic.

mod base32;
pub mod blob;
pub mod car;
pub mod cbor;
mod cid;
mod id;
pub mod json;

pub use id::{AtIdentifier, AtUri, Did, Handle, InlineStr, Nsid, RecordKey, SyntaxError, Tid};

pub use self::cid::Cid;
