//! Public keys as JSON Web Keys, and their RFC 7638 thumbprints.

use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, de::IgnoredAny};

use super::{Curve, PublicKey, sha256};

/// Other members, such as `alg` and `key_ops`, vary between clients and decide nothing.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Jwk {
    pub kid: Option<String>,
    kty: String,
    crv: String,
    x: String,
    y: String,
    d: Option<IgnoredAny>,
}

impl Jwk {
    /// `None` for any other kind than P-256 or secp256k1, and for a key whose secret half is there for all to see.
    pub fn key(&self) -> Option<PublicKey> {
        let curve = match (self.kty.as_str(), self.crv.as_str(), &self.d) {
            ("EC", "P-256", None) => Curve::P256,
            ("EC", "secp256k1", None) => Curve::K256,
            _ => return None,
        };
        let mut point = [4; 65];
        let (x, y) = point[1..].split_at_mut(32);
        let decode = |text: &str, out| {
            BASE64URL_NOPAD.decode_len(text.len()) == Ok(32) && BASE64URL_NOPAD.decode_mut(text.as_bytes(), out).is_ok()
        };
        let whole = decode(&self.x, x) && decode(&self.y, y);
        PublicKey::from_sec1(curve, &point).ok().filter(|_| whole)
    }

    pub fn thumbprint(&self) -> String {
        digest(&self.canonical())
    }

    /// The reference PDS pins a client's key by its SHA-512 thumbprint, so we do too, and its sessions carry over.
    pub fn pin(&self) -> String {
        BASE64URL_NOPAD.encode(&<sha2::Sha512 as sha2::Digest>::digest(self.canonical()))
    }

    fn canonical(&self) -> String {
        let Self { crv, kty, x, y, .. } = self;
        format!(r#"{{"crv":"{crv}","kty":"{kty}","x":"{x}","y":"{y}"}}"#)
    }
}

/// SHA-256 as JOSE and PKCE write it.
pub fn digest(text: &str) -> String {
    BASE64URL_NOPAD.encode(&sha256(text.as_bytes()))
}
