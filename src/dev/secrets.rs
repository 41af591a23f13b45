//! Fresh secrets, and the environment files that keep them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use data_encoding::{BASE64, HEXLOWER};

use super::at;

const KEYS: [&str; 4] =
    ["ATOLL_KEY_ENCRYPTION_KEY", "ATOLL_SESSION_SIGNING_KEY", "ATOLL_OAUTH_NONCE_SECRET", "SECRET_KEY_BASE"];

/// A `NAME=value` line for each secret that a host needs.
pub fn generate() -> String {
    let keys = KEYS.map(|name| format!("{name}={}\n", BASE64.encode(&rand::random::<[u8; 32]>())));
    format!("{}ATOLL_ADMIN_PASSWORD={}\n", keys.concat(), HEXLOWER.encode(&rand::random::<[u8; 24]>()))
}

/// As `generate`, but with the secrets that are `given`, and any previous keys.
pub fn carry_over(given: &HashMap<String, String>) -> String {
    let others = ["ATOLL_ADMIN_PASSWORD", "ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS", "ATOLL_PREVIOUS_SESSION_SIGNING_KEYS"];
    let kept = KEYS.into_iter().chain(others).filter_map(|name| {
        let value = given.get(name)?.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
        Some(format!("{name}=\"{value}\"\n"))
    });
    let generated = generate();
    let is_needed = |line: &&str| line.split_once('=').is_some_and(|(name, _)| !given.contains_key(name));
    kept.chain(generated.split_inclusive('\n').filter(is_needed).map(str::to_owned)).collect()
}

/// Writes a file that only its owner can read: whole or not at all, durably, and never over another.
pub fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(at(path))
}

pub(super) fn read(path: &Path) -> io::Result<Vec<(String, String)>> {
    let lines = dotenvy::from_read_iter(File::open(path).map_err(at(path))?);
    // The parser's own message would quote the secret.
    lines.collect::<Result<_, _>>().map_err(|_| at(path)(io::Error::other("a line is not NAME=value")))
}
