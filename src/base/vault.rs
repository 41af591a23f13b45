use std::iter;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use codec::Did;
use data_encoding::HEXLOWER;
use protocol::crypto::{Curve, Error, SigningKey, random};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

/// Seals secrets for storage, as `nonce || ciphertext || tag` under AES-256-GCM.
///
/// The context is authenticated but not stored, so a secret copied to another row does not open there.
pub struct Vault {
    /// The active key, then those that only open, each after its fingerprint.
    keys: Vec<(String, LessSafeKey)>,
}

impl Vault {
    pub fn new(active: &[u8; 32], previous: &[[u8; 32]]) -> Self {
        let load = |key: &[u8; 32]| {
            let hash = Sha256::new().chain_update("atoll key fingerprint").chain_update(key).finalize();
            let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("the key has 32 bytes"));
            (HEXLOWER.encode(&hash[..8]), key)
        };
        Self { keys: iter::once(active).chain(previous).map(load).collect() }
    }

    /// Names for the keys that give nothing away, the active one first.
    pub fn fingerprints(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|(fingerprint, _)| fingerprint.as_str())
    }

    /// The fingerprint of the key that seals.
    pub fn active(&self) -> &str {
        &self.keys[0].0
    }

    pub fn seal(&self, secret: &[u8], context: &str) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = random::bytes();
        let mut sealed = [&nonce, secret].concat();
        let (_, key) = &self.keys[0];
        let tag = key
            .seal_in_place_separate_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(context),
                &mut sealed[NONCE_LEN..],
            )
            .expect("secrets are far below GCM's limit of 64 GiB");
        sealed.extend_from_slice(tag.as_ref());
        sealed
    }

    pub fn open(&self, sealed: &[u8], context: &str) -> Result<Zeroizing<Vec<u8>>, Error> {
        self.unseal(sealed, context).map(|(_, secret)| secret).ok_or(Error::Unsealable)
    }

    /// The fingerprint of the key that opens it.
    pub fn sealer(&self, sealed: &[u8], context: &str) -> Option<&str> {
        self.unseal(sealed, context).map(|(fingerprint, _)| fingerprint)
    }

    /// The same secret under the active key, if a previous one seals it.
    pub fn rewrap(&self, sealed: &[u8], context: &str) -> Option<Vec<u8>> {
        let (fingerprint, secret) = self.unseal(sealed, context)?;
        (fingerprint != self.active()).then(|| self.seal(&secret, context))
    }

    fn unseal(&self, sealed: &[u8], context: &str) -> Option<(&str, Zeroizing<Vec<u8>>)> {
        let (nonce, ciphertext) = sealed.split_first_chunk()?;
        let attempt = |key: &LessSafeKey| {
            let mut secret = Zeroizing::new(ciphertext.to_vec());
            let nonce = Nonce::assume_unique_for_key(*nonce);
            let length = key.open_in_place(nonce, Aad::from(context), &mut secret).ok()?.len();
            secret.truncate(length);
            Some(secret)
        };
        self.keys.iter().find_map(|(fingerprint, key)| Some((fingerprint.as_str(), attempt(key)?)))
    }

    /// Seals the signing key of an account.
    pub fn seal_key(&self, key: &SigningKey, owner: &Did) -> Vec<u8> {
        self.seal_key_in(key, owner.as_str())
    }

    pub fn open_key(&self, sealed: &[u8], owner: &Did) -> Result<SigningKey, Error> {
        self.open_key_in(sealed, owner.as_str())
    }

    /// Seals any other key, such as one that is reserved for an account yet to come.
    pub fn seal_key_in(&self, key: &SigningKey, context: &str) -> Vec<u8> {
        self.seal(&Zeroizing::new([&key.curve().prefix()[..], &key.secret()[..]].concat()), context)
    }

    pub fn open_key_in(&self, sealed: &[u8], context: &str) -> Result<SigningKey, Error> {
        let bytes = self.open(sealed, context)?;
        let (curve, secret) = Curve::strip_prefix(&bytes)?;
        SigningKey::from_secret(curve, secret.try_into().map_err(|_| Error::InvalidKey)?)
    }
}
