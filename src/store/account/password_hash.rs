//! Argon2id with OWASP's parameters (19 MiB, two passes, one lane), as PHC strings.
//!
//! Hashes from the reference PDS are scrypt, as `salt:hex`, and can be verified too.
//!
//! Each call takes tens of milliseconds: keep them off the cores.

use argon2::{
    Algorithm, Argon2, Params, Version,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use data_encoding::HEXLOWER;
use protocol::crypto::{random, secrets_match, sha256};

const MEMORY_KIB: u32 = 19 * 1024;
const PASSES: u32 = 2;
/// Stands in for a hash, and no password matches it.
pub const VOID: &str = "void";

fn hasher() -> Argon2<'static> {
    let params = Params::new(MEMORY_KIB, PASSES, 1, None).expect("the parameters are within Argon2's ranges");
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
}

pub fn hash(password: &str) -> String {
    hash_with_salt(password, &random::bytes())
}

fn hash_with_salt(password: &str, salt: &[u8; 16]) -> String {
    hasher().hash_password_with_salt(password.as_bytes(), salt).expect("a password is shorter than 4 GiB").to_string()
}

/// Without a stored hash this fails in the same time, so as not to reveal which accounts exist.
pub fn verify(password: &str, stored: Option<&str>) -> bool {
    if let Some((stored, (salt, _))) = stored.and_then(|stored| Some((stored, stored.split_once(':')?))) {
        return secrets_match(scrypt(password, salt).as_bytes(), stored.as_bytes());
    }
    match stored.and_then(|stored| PasswordHash::new(stored).ok()) {
        Some(stored) => hasher().verify_password(password.as_bytes(), &stored).is_ok(),
        None => {
            std::hint::black_box(hash(password));
            false
        }
    }
}

/// As the reference PDS stores a password. The salt is hexadecimal, and is used as text.
pub fn scrypt(password: &str, salt: &str) -> String {
    let params = scrypt::Params::new(14, 8, 1).expect("these are Node's defaults");
    let mut hash = [0; 64];
    scrypt::scrypt(password.as_bytes(), salt.as_bytes(), &params, &mut hash).expect("the output is not empty");
    format!("{salt}:{}", HEXLOWER.encode(&hash))
}

pub fn is_outdated(stored: &str) -> bool {
    stored.contains(':')
}

/// What replaces an outdated hash. Its salt comes from that hash, so that two sign-ins at once agree on it.
pub fn upgrade(password: &str, outdated: &str) -> String {
    hash_with_salt(password, sha256(outdated.as_bytes()).first_chunk().expect("a digest has 32 bytes"))
}
