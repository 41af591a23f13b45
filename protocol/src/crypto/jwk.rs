//! The public keys of OAuth clients as JSON Web Keys, and their RFC 7638 thumbprints.

use std::ops::RangeInclusive;

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, de::IgnoredAny};
use smallvec::SmallVec;

use super::{
    Error,
    jwt::{ANY_BASE64, Algorithm, Algorithm::*, Token},
    sha256,
};

/// What a client may sign with. Many take the first that they know, so the cheapest to check leads.
pub const ALGORITHMS: [Algorithm; 12] =
    [ES256, ES256K, ES384, ES512, RS256, RS384, RS512, PS256, PS384, PS512, EdDSA, Ed25519];

/// For an error that tells what `Jwk::key` takes.
pub const KINDS: &str = "P-256, P-384, P-521, secp256k1, Ed25519, or RSA of 2048 to 8192 bits";

/// A larger modulus or exponent would let a stranger choose how long a check takes.
const MODULUS_BYTES: RangeInclusive<usize> = 256..=1024;
const EXPONENT_BYTES: RangeInclusive<usize> = 1..=4;

/// A P-256 point fits without an allocation.
type Number = SmallVec<[u8; 72]>;

/// Other members, such as `alg` and `key_ops`, vary between clients and decide nothing.
#[derive(Debug, Default, Deserialize)]
pub struct Jwk {
    pub kid: Option<String>,
    kty: Option<String>,
    crv: Option<String>,
    x: Option<String>,
    y: Option<String>,
    n: Option<String>,
    e: Option<String>,
    d: Option<IgnoredAny>,
}

/// A key of a known kind and size. Whether its numbers make sense shows when it checks a signature.
pub struct Key(Material);

enum Material {
    /// The point is `0x04 || x || y`.
    Ec {
        curve: &'static Curve,
        point: Number,
    },
    Ed25519(Number),
    Rsa {
        n: Number,
        e: Number,
    },
}

struct Curve {
    name: &'static str,
    coordinate_bytes: usize,
    algorithm: Algorithm,
    check: &'static dyn VerificationAlgorithm,
}

static CURVES: [Curve; 4] = [
    Curve { name: "P-256", coordinate_bytes: 32, algorithm: ES256, check: &signature::ECDSA_P256_SHA256_FIXED },
    Curve { name: "secp256k1", coordinate_bytes: 32, algorithm: ES256K, check: &signature::ECDSA_P256K1_SHA256_FIXED },
    Curve { name: "P-384", coordinate_bytes: 48, algorithm: ES384, check: &signature::ECDSA_P384_SHA384_FIXED },
    Curve { name: "P-521", coordinate_bytes: 66, algorithm: ES512, check: &signature::ECDSA_P521_SHA512_FIXED },
];

impl Jwk {
    /// `None` for any other than the [`KINDS`], and for a key whose secret half is there for all to see.
    pub fn key(&self) -> Option<Key> {
        let material = match (self.kty.as_deref().filter(|_| self.d.is_none())?, self.crv.as_deref()) {
            ("EC", Some(name)) => {
                let curve = CURVES.iter().find(|curve| curve.name == name)?;
                let mut point = Number::from_slice(&[4]);
                for coordinate in [&self.x, &self.y] {
                    let digits = unsigned(coordinate.as_deref()?, 1..=curve.coordinate_bytes)?;
                    point.resize(point.len() + curve.coordinate_bytes - digits.len(), 0);
                    point.extend_from_slice(&digits);
                }
                Material::Ec { curve, point }
            }
            ("OKP", Some("Ed25519")) => Material::Ed25519(decode(self.x.as_deref()?).filter(|x| x.len() == 32)?),
            ("RSA", _) => Material::Rsa {
                n: unsigned(self.n.as_deref()?, MODULUS_BYTES)?,
                e: unsigned(self.e.as_deref()?, EXPONENT_BYTES)?,
            },
            _ => return None,
        };
        Some(Key(material))
    }

    /// Of the members as the client spells them, because the client works out its `dpop_jkt` from those.
    pub fn thumbprint(&self) -> String {
        let Self { kty, crv, x, y, n, e, .. } = self;
        let members: &[_] = match kty.as_deref() {
            Some("RSA") => &[("e", e), ("kty", kty), ("n", n)],
            Some("OKP") => &[("crv", crv), ("kty", kty), ("x", x)],
            _ => &[("crv", crv), ("kty", kty), ("x", x), ("y", y)],
        };
        let members = members.iter().map(|(name, value)| (*name, value.as_deref().unwrap_or_default()));
        BASE64URL_NOPAD.encode(&sha256(&object(members)))
    }
}

impl Key {
    /// The token's algorithm must be one that is meant for this kind of key.
    pub fn verify(&self, token: &Token) -> Result<(), Error> {
        let (message, signature) = (token.signed().as_bytes(), token.signature());
        let outcome = match (&self.0, token.algorithm) {
            (Material::Ec { curve, point }, algorithm) if algorithm == curve.algorithm => {
                UnparsedPublicKey::new(curve.check, point).verify(message, signature)
            }
            (Material::Ed25519(x), EdDSA | Ed25519) => {
                UnparsedPublicKey::new(&signature::ED25519, x).verify(message, signature)
            }
            (Material::Rsa { n, e }, algorithm) => {
                let scheme = match algorithm {
                    RS256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                    RS384 => &signature::RSA_PKCS1_2048_8192_SHA384,
                    RS512 => &signature::RSA_PKCS1_2048_8192_SHA512,
                    PS256 => &signature::RSA_PSS_2048_8192_SHA256,
                    PS384 => &signature::RSA_PSS_2048_8192_SHA384,
                    PS512 => &signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::BadSignature),
                };
                RsaPublicKeyComponents { n: &n[..], e: &e[..] }.verify(scheme, message, signature)
            }
            _ => return Err(Error::BadSignature),
        };
        outcome.map_err(|_| Error::BadSignature)
    }

    /// The SHA-512 thumbprint of the key in its proper spelling. The reference PDS pins a client's key by that, so we
    /// do too, and its sessions carry over.
    pub fn pin(&self) -> String {
        let text = |bytes: &[u8]| BASE64URL_NOPAD.encode(bytes);
        let members = match &self.0 {
            Material::Ec { curve, point } => {
                let (x, y) = point[1..].split_at(curve.coordinate_bytes);
                object([("crv", curve.name), ("kty", "EC"), ("x", &text(x)), ("y", &text(y))])
            }
            Material::Ed25519(x) => object([("crv", "Ed25519"), ("kty", "OKP"), ("x", &text(x))]),
            Material::Rsa { n, e } => object([("e", &*text(e)), ("kty", "RSA"), ("n", &text(n))]),
        };
        text(&<sha2::Sha512 as sha2::Digest>::digest(members))
    }
}

fn decode(text: &str) -> Option<Number> {
    let mut bytes = Number::from_elem(0, ANY_BASE64.decode_len(text.len()).ok()?);
    let len = ANY_BASE64.decode_mut(text.as_bytes(), &mut bytes).ok()?;
    bytes.truncate(len);
    Some(bytes)
}

/// A number without its leading zeros. Java's big integers add one for the sign, and drop those that belong there.
fn unsigned(text: &str, size: RangeInclusive<usize>) -> Option<Number> {
    let bytes = decode(text)?;
    let digits = &bytes[bytes.iter().position(|&byte| byte != 0)?..];
    size.contains(&digits.len()).then(|| Number::from_slice(digits))
}

/// JSON without spaces, with the members in the order given.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let mut json = Vec::with_capacity(192);
    for (name, value) in members {
        json.push(if json.is_empty() { b'{' } else { b',' });
        codec::json::write_string(&mut json, name);
        json.push(b':');
        codec::json::write_string(&mut json, value);
    }
    json.push(b'}');
    json
}

/// SHA-256 as JOSE and PKCE write it.
pub fn digest(text: &str) -> String {
    BASE64URL_NOPAD.encode(&sha256(text.as_bytes()))
}
