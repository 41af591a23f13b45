//! Compact JWTs. This module checks form and signature; the caller checks the claims.

use std::{iter, sync::LazyLock};

use aws_lc_rs::hmac;
use data_encoding::{BASE64URL_NOPAD, Encoding};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use smallvec::SmallVec;

use super::{Curve, Error, PublicKey, SigningKey};
use crate::json::Lenient;

pub const TOKEN_MAX: usize = 16 * 1024;

/// Session and service tokens fit without an allocation.
type Buffer = SmallVec<[u8; 512]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    HS256,
    ES256,
    ES256K,
    ES384,
    ES512,
    RS256,
    RS384,
    RS512,
    PS256,
    PS384,
    PS512,
    EdDSA,
    /// The newer name of `EdDSA` with an Ed25519 key.
    Ed25519,
    #[serde(other)]
    Other,
}

/// Base64 as any JOSE library writes it: in either alphabet, with or without padding and line breaks.
pub(super) static ANY_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut rules = BASE64URL_NOPAD.specification();
    (rules.translate.from, rules.translate.to) = ("+/".into(), "-_".into());
    (rules.ignore, rules.check_trailing_bits) = ("= \t\r\n".into(), false);
    rules.encoding().expect("the rules are those of base64")
});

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
    header_json: Lenient,
    claims_json: Lenient,
}

impl<'a> Token<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        Self::decode(text, &BASE64URL_NOPAD)
    }

    /// For an OAuth client's token, whose parts may be in any spelling of base64.
    pub fn parse_loosely(text: &'a str) -> Result<Self, Error> {
        Self::parse(text).or_else(|_| Self::decode(text, &ANY_BASE64))
    }

    fn decode(text: &'a str, base64: &Encoding) -> Result<Self, Error> {
        let (signed, signature) =
            text.rsplit_once('.').filter(|_| text.len() <= TOKEN_MAX).ok_or(Error::MalformedToken)?;
        let (header, claims) = signed.split_once('.').ok_or(Error::MalformedToken)?;
        let mut parts = Buffer::from_elem(0, text.len() / 4 * 3 + 9);
        let mut decode = |part: &str, start: usize| {
            let most = start + base64.decode_len(part.len()).map_err(|_| Error::MalformedToken)?;
            let written = base64.decode_mut(part.as_bytes(), &mut parts[start..most]);
            written.map(|len| start + len).map_err(|_| Error::MalformedToken)
        };
        let header_end = decode(header, 0)?;
        let claims_end = decode(claims, header_end)?;
        let end = decode(signature, claims_end)?;
        parts.truncate(end);
        let (header_json, claims_json) = <(Lenient, Lenient)>::default();
        let Ok(Header { typ, alg: algorithm, crit: None }) = header_json.object(&parts[..header_end]) else {
            return Err(Error::MalformedToken);
        };
        Ok(Self { algorithm, typ, signed, parts, header_end, claims_end, header_json, claims_json })
    }

    /// For the rest of the header, such as `kid` or `jwk`.
    pub fn header<'t, T: Deserialize<'t>>(&'t self) -> Result<T, Error> {
        self.header_json.object(&self.parts[..self.header_end]).map_err(|_| Error::MalformedToken)
    }

    pub fn claims<'t, T: Deserialize<'t>>(&'t self) -> Result<T, Error> {
        self.claims_json.object(&self.parts[self.header_end..self.claims_end]).map_err(|_| Error::MalformedToken)
    }

    /// Whether `typ` says that this is a DPoP proof. It is a media type, so it has other spellings (RFC 7515).
    pub fn is_dpop(&self) -> bool {
        #[derive(Deserialize)]
        struct Typed {
            typ: String,
        }

        let names_it = |Typed { typ }| matches!(&*typ.to_ascii_lowercase(), "dpop+jwt" | "application/dpop+jwt");
        self.typ == Type::Dpop || self.header().is_ok_and(names_it)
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
