use std::{fmt, str::FromStr, sync::LazyLock};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use ecdsa::{hazmat::sign_prehashed_rfc6979, signature::Verifier};
use multibase::Base::Base58Btc;
use secp256k1::{Message, Secp256k1, SignOnly};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::{Error, random, sha256};

/// An uncompressed point takes 92 characters. Base 58 decodes in quadratic time, so longer text is refused unread.
const MULTIBASE_MAX: usize = 100;

/// libsecp256k1 signs in two thirds of the time that `k256` takes, and each write and proxied call needs a signature.
static K256_SIGNER: LazyLock<Secp256k1<SignOnly>> = LazyLock::new(|| {
    let mut signer = Secp256k1::signing_only();
    signer.seeded_randomize(&random::bytes());
    signer
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Curve {
    K256,
    P256,
}

impl Curve {
    /// The multicodec of the curve's public keys, as a varint.
    pub const fn prefix(self) -> [u8; 2] {
        match self {
            Self::K256 => [0xe7, 0x01],
            Self::P256 => [0x80, 0x24],
        }
    }

    pub fn strip_prefix(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        [Self::K256, Self::P256]
            .into_iter()
            .find_map(|curve| Some((curve, bytes.strip_prefix(&curve.prefix())?)))
            .ok_or(Error::InvalidKey)
    }
}

/// A secret key. It leaves out its public half, which costs as much to work out as a signature.
#[derive(Clone)]
pub enum SigningKey {
    K256(k256::SecretKey),
    P256(p256::SecretKey),
}

impl SigningKey {
    pub fn generate(curve: Curve) -> Self {
        loop {
            // At most one draw in 2^32 falls outside the curve's order.
            if let Ok(key) = Self::from_secret(curve, &Zeroizing::new(random::bytes())) {
                return key;
            }
        }
    }

    pub fn from_secret(curve: Curve, secret: &[u8; 32]) -> Result<Self, Error> {
        match curve {
            Curve::K256 => k256::SecretKey::from_slice(secret).map(Self::K256),
            Curve::P256 => p256::SecretKey::from_slice(secret).map(Self::P256),
        }
        .map_err(|_| Error::InvalidKey)
    }

    pub fn secret(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(match self {
            Self::K256(key) => key.to_bytes().into(),
            Self::P256(key) => key.to_bytes().into(),
        })
    }

    pub fn curve(&self) -> Curve {
        match self {
            Self::K256(_) => Curve::K256,
            Self::P256(_) => Curve::P256,
        }
    }

    pub fn public(&self) -> PublicKey {
        match self {
            Self::K256(key) => PublicKey::K256(key.public_key().into()),
            Self::P256(key) => PublicKey::P256(key.public_key().into()),
        }
    }

    /// Signs the SHA-256 of `message`, deterministically and with a low S, as `r || s`.
    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        let digest = sha256(message);
        match self {
            Self::K256(_) => {
                let mut key =
                    secp256k1::SecretKey::from_byte_array(*self.secret()).expect("both libraries take the same keys");
                let signature = K256_SIGNER.sign_ecdsa(Message::from_digest(digest), &key);
                key.non_secure_erase();
                signature.serialize_compact()
            }
            Self::P256(key) => {
                let (signature, _) = sign_prehashed_rfc6979::<_, Sha256>(&key.to_nonzero_scalar(), &digest, &[]);
                signature.normalize_s().to_bytes().into()
            }
        }
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SigningKey({})", self.public())
    }
}

/// A point on its curve. As text it is a `did:key`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PublicKey {
    K256(k256::ecdsa::VerifyingKey),
    P256(p256::ecdsa::VerifyingKey),
}

impl PublicKey {
    /// From a compressed or uncompressed SEC 1 point. A JWK's point is `0x04 || x || y`.
    pub fn from_sec1(curve: Curve, point: &[u8]) -> Result<Self, Error> {
        match curve {
            Curve::K256 => k256::ecdsa::VerifyingKey::from_sec1_bytes(point).map(Self::K256),
            Curve::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(point).map(Self::P256),
        }
        .map_err(|_| Error::InvalidKey)
    }

    /// From the `publicKeyMultibase` of a `Multikey`, which names its curve.
    fn from_multibase(text: &str) -> Result<Self, Error> {
        let bytes = decode_multibase(text)?;
        let (curve, point) = Curve::strip_prefix(&bytes)?;
        Self::from_sec1(curve, point)
    }

    /// From the `type` and `publicKeyMultibase` of a DID document's verification method, current or legacy.
    pub fn from_verification_method(kind: &str, multibase: &str) -> Result<Self, Error> {
        match kind {
            "Multikey" => Self::from_multibase(multibase),
            "EcdsaSecp256k1VerificationKey2019" => Self::from_sec1(Curve::K256, &decode_multibase(multibase)?),
            "EcdsaSecp256r1VerificationKey2019" => Self::from_sec1(Curve::P256, &decode_multibase(multibase)?),
            _ => Err(Error::InvalidKey),
        }
    }

    pub fn curve(&self) -> Curve {
        match self {
            Self::K256(_) => Curve::K256,
            Self::P256(_) => Curve::P256,
        }
    }

    pub fn to_sec1(&self, compress: bool) -> Vec<u8> {
        match self {
            Self::K256(key) => key.to_sec1_point(compress).as_bytes().to_vec(),
            Self::P256(key) => key.to_sec1_point(compress).as_bytes().to_vec(),
        }
    }

    pub fn to_multibase(&self) -> String {
        multibase::encode(Base58Btc, [&self.curve().prefix()[..], &self.to_sec1(true)].concat())
    }

    /// The rule for commits and PLC operations, which are named by their hash: 64 bytes with a low S.
    pub fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), Error> {
        let low_s = match self {
            Self::K256(_) => k256::ecdsa::Signature::from_slice(signature).is_ok_and(|s| s.normalize_s() == s),
            Self::P256(_) => p256::ecdsa::Signature::from_slice(signature).is_ok_and(|s| s.normalize_s() == s),
        };
        if low_s { self.verify_malleable(message, signature) } else { Err(Error::BadSignature) }
    }

    /// The rule for JWTs, whose signers mostly do not normalise: a high S passes too.
    pub fn verify_malleable(&self, message: &[u8], signature: &[u8]) -> Result<(), Error> {
        let valid = match self {
            Self::K256(key) => k256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature.normalize_s()).is_ok()),
            // aws-lc is four times faster than p256, and each OAuth request verifies one of these.
            Self::P256(key) => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key.to_sec1_point(false).as_bytes())
                .verify(message, signature)
                .is_ok(),
        };
        if valid { Ok(()) } else { Err(Error::BadSignature) }
    }
}

fn decode_multibase(text: &str) -> Result<Vec<u8>, Error> {
    let digits = text.strip_prefix(Base58Btc.code()).filter(|digits| digits.len() < MULTIBASE_MAX);
    Base58Btc.decode(digits.ok_or(Error::InvalidKey)?).map_err(|_| Error::InvalidKey)
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_multibase(text.strip_prefix("did:key:").ok_or(Error::InvalidKey)?)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "did:key:{}", self.to_multibase())
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
