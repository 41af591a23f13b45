//! Keys, signatures, sealed secrets, tokens and password hashes.

pub mod jwk;
pub mod jwt;
mod key;
pub mod random;

pub use key::{Curve, PublicKey, SigningKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a valid k256 or P-256 key")]
    InvalidKey,
    #[error("the signature does not verify")]
    BadSignature,
    #[error("poorly formatted JWT")]
    MalformedToken,
    #[error("a stored secret cannot be decrypted with any configured key encryption key")]
    Unsealable,
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    <sha2::Sha256 as sha2::Digest>::digest(bytes).into()
}

/// Compares secrets in a time that reveals neither their content nor their length.
pub fn secrets_match(a: &[u8], b: &[u8]) -> bool {
    subtle::ConstantTimeEq::ct_eq(&sha256(a)[..], &sha256(b)[..]).into()
}
