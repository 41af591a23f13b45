//! Compact JWTs. This module checks form and signature; the caller checks the claims.

use std::iter;

use aws_lc_rs::hmac;
use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smallvec::SmallVec;

use super::{Curve, Error, PublicKey, SigningKey};

pub const TOKEN_MAX: usize = 16 * 1024;

/// Session and service tokens fit without an allocation.
type Buffer = SmallVec<[u8; 512]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    HS256,
    ES256,
    ES256K,
    #[serde(other)]
    Other,
}

impl From<Curve> for Algorithm {
    fn from(curve: Curve) -> Self {
        match curve {
            Curve::K256 => Self::ES256K,
            Curve::P256 => Self::ES256,
        }
    }
}

/// The `typ` header.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    #[serde(rename = "JWT")]
    Jwt,
    #[serde(rename = "at+jwt")]
    Access,
    #[serde(rename = "refresh+jwt")]
    Refresh,
    #[serde(rename = "dpop+jwt")]
    Dpop,
    /// Absent or unknown.
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(default)]
    typ: Type,
    alg: Algorithm,
    /// Extensions that a verifier must understand, and we know none.
    #[serde(skip_serializing)]
    crit: Option<IgnoredAny>,
}

/// A decoded token, whose signature is yet to be checked unless it came from [`Secret::verify`].
pub struct Token<'a> {
    pub algorithm: Algorithm,
    pub typ: Type,
    signed: &'a str,
    /// Header, claims and signature, decoded, back to back.
    parts: Buffer,
    header_end: usize,
    claims_end: usize,
}

impl<'a> Token<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let (signed, signature) =
            text.rsplit_once('.').filter(|_| text.len() <= TOKEN_MAX).ok_or(Error::MalformedToken)?;
        let (header, claims) = signed.split_once('.').ok_or(Error::MalformedToken)?;
        let mut parts = Buffer::from_elem(0, text.len() / 4 * 3 + 9);
        let mut decode = |part: &str, start: usize| {
            let end = start + BASE64URL_NOPAD.decode_len(part.len()).map_err(|_| Error::MalformedToken)?;
            BASE64URL_NOPAD.decode_mut(part.as_bytes(), &mut parts[start..end]).map_err(|_| Error::MalformedToken)?;
            Ok(end)
        };
        let header_end = decode(header, 0)?;
        let claims_end = decode(claims, header_end)?;
        let end = decode(signature, claims_end)?;
        parts.truncate(end);
        let Header { typ, alg: algorithm, crit: None } = object(&parts[..header_end])? else {
            return Err(Error::MalformedToken);
        };
        Ok(Self { algorithm, typ, signed, parts, header_end, claims_end })
    }

    /// For the rest of the header, such as `kid` or `jwk`.
    pub fn header<'t, T: Deserialize<'t>>(&'t self) -> Result<T, Error> {
        object(&self.parts[..self.header_end])
    }

    pub fn claims<'t, T: Deserialize<'t>>(&'t self) -> Result<T, Error> {
        object(&self.parts[self.header_end..self.claims_end])
    }

    /// Checks an ES256 or ES256K signature. The key decides which, never the header.
    pub fn verify(&self, key: &PublicKey) -> Result<(), Error> {
        if self.algorithm != key.curve().into() {
            return Err(Error::BadSignature);
        }
        key.verify_malleable(self.signed.as_bytes(), self.signature())
    }

    /// The text that the signature covers.
    pub fn signed(&self) -> &'a str {
        self.signed
    }

    pub fn signature(&self) -> &[u8] {
        &self.parts[self.claims_end..]
    }
}

/// Serde would also fill a struct from an array.
fn object<'t, T: Deserialize<'t>>(json: &'t [u8]) -> Result<T, Error> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Error::MalformedToken);
    }
    serde_json::from_slice(json).map_err(|_| Error::MalformedToken)
}

/// Signs with ES256K or ES256, as the key's curve has it.
pub fn sign(key: &SigningKey, typ: Type, claims: &impl Serialize) -> String {
    encode(typ, key.curve().into(), claims, |signed| key.sign(signed))
}

/// The HS256 keys of the tokens that this server issues to itself.
pub struct Secret {
    /// The active key, then those that only verify.
    keys: Vec<hmac::Key>,
}

impl Secret {
    pub fn new<K: AsRef<[u8]>>(active: &K, previous: &[K]) -> Self {
        let keys = iter::once(active).chain(previous).map(|key| hmac::Key::new(hmac::HMAC_SHA256, key.as_ref()));
        Self { keys: keys.collect() }
    }

    pub fn sign(&self, typ: Type, claims: &impl Serialize) -> String {
        encode(typ, Algorithm::HS256, claims, |signed| hmac::sign(&self.keys[0], signed))
    }

    pub fn verify<'a>(&self, text: &'a str) -> Result<Token<'a>, Error> {
        let token = Token::parse(text)?;
        let signed_by = |key| hmac::verify(key, token.signed.as_bytes(), token.signature()).is_ok();
        if token.algorithm == Algorithm::HS256 && self.keys.iter().any(signed_by) {
            Ok(token)
        } else {
            Err(Error::BadSignature)
        }
    }
}

fn encode<S: AsRef<[u8]>>(typ: Type, alg: Algorithm, claims: &impl Serialize, sign: impl FnOnce(&[u8]) -> S) -> String {
    let mut token = String::with_capacity(512);
    push_json(&mut token, &Header { typ, alg, crit: None });
    token.push('.');
    push_json(&mut token, claims);
    let signature = sign(token.as_bytes());
    token.push('.');
    BASE64URL_NOPAD.encode_append(signature.as_ref(), &mut token);
    token
}

fn push_json(token: &mut String, value: &impl Serialize) {
    let mut json = Vec::with_capacity(384);
    serde_json::to_writer(&mut json, value).expect("claims are plain data");
    BASE64URL_NOPAD.encode_append(&json, token);
}
