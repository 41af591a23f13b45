//! DAG-CBOR: a writer of the canonical form and a reader that borrows from its input.

mod reader;
mod writer;

use std::cmp::Ordering;

pub use reader::{Item, Reader, validate};
pub use writer::Writer;

/// How many maps and arrays may enclose a value.
pub const MAX_DEPTH: usize = 128;

/// The first byte of an item, with a zero argument.
pub(crate) mod major {
    pub const UNSIGNED: u8 = 0x00;
    pub const NEGATIVE: u8 = 0x20;
    pub const BYTES: u8 = 0x40;
    pub const TEXT: u8 = 0x60;
    pub const ARRAY: u8 = 0x80;
    pub const MAP: u8 = 0xa0;
    pub const TAG: u8 = 0xc0;
    pub const SIMPLE: u8 = 0xe0;
}

const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
const NULL: u8 = 0xf6;
const LINK_TAG: u64 = 42;

/// The order of map keys: shorter first, then by bytes.
#[inline]
pub fn key_order(left: &[u8], right: &[u8]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

/// Bytes that are not the DAG-CBOR expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("CBOR ends in the middle of a value")]
    Truncated,
    #[error("CBOR goes on after the end of its value")]
    Trailing,
    #[error("CBOR is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("CBOR is not canonical: {0}")]
    NotCanonical(&'static str),
    #[error("CBOR holds {0}, which the data model does not allow")]
    Forbidden(&'static str),
    #[error("CBOR holds something else where {0} belongs")]
    Expected(&'static str),
    #[error("CBOR lacks the field `{0}`")]
    MissingField(&'static str),
}
