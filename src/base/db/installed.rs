//! Finds PostgreSQL's programs, of which a machine may have several versions.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Each copy of a program with its major version, those on `PATH` first. `command` prepares the call that asks for it.
pub fn copies(program: &str, command: impl Fn(&Path) -> Command) -> impl Iterator<Item = (u32, PathBuf)> {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    // Debian and PostgreSQL's own RPMs keep each version in a folder that is not on PATH.
    for (parent, prefix) in [("/usr/lib/postgresql", ""), ("/usr", "pgsql-")] {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let versions = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        folders.extend(versions.map(|version| version.path().join("bin")));
    }
    folders.into_iter().filter(|folder| folder.is_absolute()).filter_map(move |folder| {
        let path = Some(folder.join(program)).filter(|path| path.is_file())?;
        let output = command(&path).arg("--version").output().ok()?;
        Some((major(&String::from_utf8_lossy(&output.stdout))?, path))
    })
}

/// The major version in a text such as `pg_dump (PostgreSQL) 15.4` or `18beta1`.
pub fn major(text: &str) -> Option<u32> {
    text.split_whitespace().find_map(|word| word.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}
