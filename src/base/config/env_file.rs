//! Reading and writing files of `NAME=value` lines.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use anyhow::{Result, anyhow};
pub use protocol::operator::env_file::{Entry, line};
use protocol::operator::env_file::{parse, rewritten};

/// Of two lines with one name, the later counts.
pub fn read(path: &Path) -> Result<HashMap<String, String>> {
    Ok(entries(path)?.into_iter().map(|entry| (entry.name, entry.value)).collect())
}

/// Every assignment, in the order of the file.
pub fn entries(path: &Path) -> Result<Vec<Entry>> {
    load(path).map(|(_, entries)| entries)
}

fn load(path: &Path) -> Result<(String, Vec<Entry>)> {
    let refused = |problem: String| anyhow!("cannot read {}: {problem}", path.display());
    let bytes = std::fs::read(path).map_err(|error| refused(error.to_string()))?;
    // This follows a byte order mark, which is how Windows marks UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(refused("it is in another encoding; save it as UTF-8".to_owned()));
    }
    parse(&text).map(|entries| (text.to_string(), entries)).map_err(refused)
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
    write().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// Replaces the file with its [`rewritten`] text, and keeps its owner and mode.
pub fn rewrite(path: &Path, changes: &[(String, String)]) -> Result<()> {
    let (text, entries) = load(path)?;
    let text = rewritten(&text, &entries, changes);
    let write = || {
        let path = path.canonicalize()?;
        let (old, folder) = (path.metadata()?, path.parent().unwrap_or(&path));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(|error| {
        anyhow!("cannot replace {}, which takes the right to write to its folder: {error}", path.display())
    })
}
