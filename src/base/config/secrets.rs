//! The secrets of a new host, as lines of an environment file.

use std::collections::HashMap;

use data_encoding::BASE64;
use protocol::crypto::random;

use super::env_file;

const KEYS: [&str; 4] =
    ["ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_SESSION_SIGNING_KEY", "ATOLL_OAUTH_NONCE_SECRET", "SECRET_KEY_BASE"];
/// A host can do without these, and a fresh value would be no use in place of a lost one.
const OPTIONAL: [&str; 5] = [
    "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS",
    "ATOLL_PREVIOUS_SESSION_SIGNING_KEYS",
    "ATOLL_PLC_ROTATION_KEY",
    "ATOLL_PREVIOUS_PLC_ROTATION_KEYS",
    "ATOLL_REFERENCE_JWT_SECRET",
];

/// A fresh value for each secret that a host needs.
pub fn generate() -> String {
    carry_over(&HashMap::new())
}

/// Every secret that is `given`, and a fresh value for each other one that a host needs.
pub fn carry_over(given: &HashMap<String, String>) -> String {
    let needed = KEYS.map(|name| (name, Some(BASE64.encode(&random::bytes::<32>()))));
    let all = needed.into_iter().chain([("ATOLL_ADMIN_PASSWORD", Some(random::hex::<24>()))]);
    let all = all.chain(OPTIONAL.map(|name| (name, None)));
    all.filter_map(|(name, fresh)| Some(env_file::line(name, given.get(name).or(fresh.as_ref())?))).collect()
}
