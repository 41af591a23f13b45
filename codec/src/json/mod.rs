//! The JSON form of the data model, converted to and from DAG-CBOR without a tree in between.

mod from_cbor;
mod lexer;
mod normalize;
mod to_cbor;

use std::sync::LazyLock;

use data_encoding::{BASE64_NOPAD, Encoding};
pub use from_cbor::{write_from_cbor, write_string};
pub use normalize::normalize;
pub use to_cbor::{record_to_cbor, to_cbor};

use crate::cbor::MAX_DEPTH;

/// The largest integer that JavaScript holds exactly, and so the largest that JSON input may hold.
pub const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

/// `$bytes` is written without padding, and read with or without. Bits left over at the end are ignored.
fn decode_bytes(text: &[u8]) -> Option<Vec<u8>> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| {
        let mut rules = BASE64_NOPAD.specification();
        rules.check_trailing_bits = false;
        rules.encoding().expect("the rules are those of base64")
    });
    let digits = text.iter().rposition(|&byte| byte != b'=').map_or(0, |last| last + 1);
    LENIENT.decode(&text[..digits]).ok().filter(|_| text.len() <= digits.next_multiple_of(4))
}

/// JSON that is not an object of the data model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("malformed JSON at byte {0}")]
    Syntax(usize),
    #[error("the value must be an object")]
    NotAnObject,
    #[error("objects and arrays are nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("floats are not allowed; numbers must be integers")]
    Float,
    #[error("integers must be between -{MAX_SAFE_INTEGER} and {MAX_SAFE_INTEGER}")]
    UnsafeInteger,
    /// Only the encoder's first attempt ends in this, so no caller sees it.
    #[error("an object has a repeated key")]
    RepeatedKey,
    #[error("$link must be the only key of its object, and hold a CID")]
    Link,
    #[error("$bytes must be the only key of its object, and hold base64")]
    Bytes,
    #[error("a blob must have exactly $type, ref (a link), mimeType (a string) and size (an integer from 0)")]
    Blob,
    #[error("$type must be a string that is not empty")]
    Type,
    #[error("Invalid $type: expected {expected}, got {found:.320}")]
    WrongType { expected: String, found: String },
}

/// How many bytes at the start of `text` stand for themselves in a JSON string. Looks at eight at a time.
#[inline]
fn plain_prefix(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the high bit of the first byte that is under `limit`, and of none before it.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES * 0x80);
    let equal = |word: u64, byte: u8| under(word ^ (ONES * u64::from(byte)), 1);

    let (words, tail) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let special = under(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}
