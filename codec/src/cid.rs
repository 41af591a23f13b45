//! Content identifiers.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use crate::{
    InlineStr, SyntaxError, base32, car,
    id::{debug_and_serde_as_text, syntax_error},
};

const VERSION: u8 = 1;
const DAG_CBOR: u8 = 0x71;
const RAW: u8 = 0x55;
const SHA_256: u8 = 0x12;
const DIGEST_LEN: u8 = 32;
const MAX_ANY_TEXT_LEN: usize = 256;
const OTHER_KIND: SyntaxError = syntax_error("CID", "it must be a version 1 SHA-256 CID of DAG-CBOR or raw bytes");

/// A CID of the kind that repositories and blobs use: version 1, SHA-256, of DAG-CBOR or raw bytes.
///
/// It takes 36 bytes, and no other kind of CID fits in it. It converts to and from the `cid` crate's general type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cid([u8; Self::LEN]);

impl Cid {
    /// Length of the binary form.
    pub const LEN: usize = 36;
    /// Length of the text form.
    pub const TEXT_LEN: usize = 1 + base32::encoded_len(Self::LEN);

    /// The CID of a DAG-CBOR block.
    pub fn of_cbor(block: &[u8]) -> Self {
        Self::cbor_from_digest(Sha256::digest(block).into())
    }

    /// The CID of a blob.
    pub fn of_raw(bytes: &[u8]) -> Self {
        Self::raw_from_digest(Sha256::digest(bytes).into())
    }

    pub fn cbor_from_digest(digest: [u8; 32]) -> Self {
        Self::new(DAG_CBOR, digest)
    }

    pub fn raw_from_digest(digest: [u8; 32]) -> Self {
        Self::new(RAW, digest)
    }

    fn new(codec: u8, digest: [u8; 32]) -> Self {
        let mut bytes = [0; Self::LEN];
        bytes[..4].copy_from_slice(&[VERSION, codec, SHA_256, DIGEST_LEN]);
        bytes[4..].copy_from_slice(&digest);
        Self(bytes)
    }

    /// Parses the binary form.
    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SyntaxError> {
        match <[u8; Self::LEN]>::try_from(bytes) {
            Ok(bytes @ [VERSION, DAG_CBOR | RAW, SHA_256, DIGEST_LEN, ..]) => Ok(Self(bytes)),
            _ => Err(OTHER_KIND),
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The SHA-256 digest.
    pub fn digest(&self) -> &[u8] {
        &self.0[4..]
    }

    /// Whether this names a blob rather than a DAG-CBOR block.
    pub fn is_raw(&self) -> bool {
        self.0[1] == RAW
    }

    /// Whether `content` is what this CID names.
    pub fn matches(&self, content: &[u8]) -> bool {
        self.digest() == Sha256::digest(content).as_slice()
    }

    /// Whether `text` is a version 1 CID in base32, of any codec and hash. Records may link to those too.
    pub fn is_any_v1(text: &str) -> bool {
        parse_any_v1(text).is_some()
    }

    /// The text form, without an allocation.
    #[inline]
    pub fn text(&self) -> InlineStr<{ Self::TEXT_LEN }> {
        let mut text = [b'b'; Self::TEXT_LEN];
        base32::encode(&self.0, &mut text[1..]);
        InlineStr::from_ascii(text)
    }
}

/// The binary form of a version 1 CID in base32, of any codec and hash.
pub(crate) fn parse_any_v1(text: &str) -> Option<SmallVec<[u8; Cid::LEN]>> {
    let digits = text.strip_prefix('b').filter(|digits| digits.len() <= MAX_ANY_TEXT_LEN)?;
    let mut bytes = SmallVec::from_elem(0, digits.len() * 5 / 8);
    base32::decode(digits.as_bytes(), &mut bytes)?;
    let mut digest = bytes.strip_prefix(&[VERSION])?;
    let [_codec, _hash, digest_len] =
        [shortest_varint(&mut digest)?, shortest_varint(&mut digest)?, shortest_varint(&mut digest)?];
    (digest_len == digest.len()).then_some(bytes)
}

/// Other libraries refuse a CID with a padded number, and with it the whole record that links to it.
fn shortest_varint(input: &mut &[u8]) -> Option<usize> {
    let start = *input;
    let number = car::read_varint(input).ok()?;
    (!matches!(start[..start.len() - input.len()], [_, .., 0])).then_some(number)
}

impl FromStr for Cid {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let mut bytes = [0; Self::LEN];
        text.strip_prefix('b')
            .and_then(|digits| base32::decode(digits.as_bytes(), &mut bytes))
            .ok_or(syntax_error("CID", "it must be 59 lower-case base32 characters that start with `b`"))?;
        Self::from_bytes(&bytes)
    }
}

impl From<Cid> for ::cid::Cid {
    fn from(cid: Cid) -> Self {
        let hash = ::cid::multihash::Multihash::wrap(SHA_256.into(), cid.digest()).expect("32 bytes fit in 64");
        Self::new_v1(cid.0[1].into(), hash)
    }
}

impl TryFrom<::cid::Cid> for Cid {
    type Error = SyntaxError;

    fn try_from(cid: ::cid::Cid) -> Result<Self, SyntaxError> {
        // Version 0 has a codec of its own, so it needs no check.
        match (cid.codec().try_into(), cid.hash().code().try_into(), cid.hash().digest().try_into()) {
            (Ok(codec @ (DAG_CBOR | RAW)), Ok(SHA_256), Ok(digest)) => Ok(Self::new(codec, digest)),
            _ => Err(OTHER_KIND),
        }
    }
}

impl fmt::Display for Cid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

debug_and_serde_as_text!(Cid);
