//! Fresh secrets, and the environment files that keep them.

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
