//! Backups, and the drill of `docs/backups.md`.

mod archives;
mod drill;
mod off_site;
mod parts;
mod recovery;
mod refusals;
mod versions;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use tempfile::TempDir;

use crate::harness::{Output, Pds, scratch};

/// A place for a backup.
struct Shelf(TempDir);

impl Shelf {
    fn new() -> Self {
        Self(scratch())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join("backup").join(name)
    }

    fn command(&self, pds: &Pds, action: &str) -> Command {
        let mut command = pds.command(&["backup", action]);
        command.arg(self.file(""));
        command
    }

    fn run(&self, pds: &Pds, action: &str) -> Output {
        crate::harness::run(self.command(pds, action), "")
    }
}

/// A key of `age`, in a file as an editor on Windows would save it.
struct AgeKey {
    public: String,
    file: String,
    _folder: TempDir,
}

impl AgeKey {
    #[expect(deprecated, reason = "Debian's `age` must open what is encrypted to it")]
    fn new() -> Self {
        use age::secrecy::ExposeSecret;
        let (key, folder) = (age::x25519::Identity::generate(), scratch());
        let file = folder.path().join("key.txt").display().to_string();
        fs::write(&file, format!("# ours\r\n{}\r\n\r\n", key.to_string().expose_secret())).unwrap();
        Self { public: key.to_public().to_string(), file, _folder: folder }
    }
}

fn files_in(path: &std::path::Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.exists().then(|| path.to_owned())),
    }
}

/// The copies of a blob among the files of backups.
fn copies(folder: &std::path::Path, blob: &crate::harness::Value) -> Vec<PathBuf> {
    let is_copy = |file: &PathBuf| {
        let name = file.strip_prefix(folder).unwrap().to_str().unwrap();
        name.starts_with("blobs") && name.contains(&crate::blobs::cid(blob))
    };
    files_in(folder).into_iter().filter(is_copy).collect()
}

/// Stands before one of PostgreSQL's programs: it notes the arguments, and lets the program start once it is opened.
struct Gate(TempDir);

impl Gate {
    fn before(program: &str, command: &mut Command) -> Self {
        let (folder, path) = (scratch(), std::env::var("PATH").unwrap());
        let script = r#"#!/bin/sh
            [ "$1" = --version ] && PATH=${PATH#*:} exec "$(basename "$0")" "$@"
            here=$(dirname "$0"); echo "$*" > "$here/draft"; mv "$here/draft" "$here/arguments"
            while [ -e "$here/closed" ]; do sleep 0.05; done
            [ -e "$here/arguments" ] && PATH=${PATH#*:} exec "$(basename "$0")" "$@""#;
        fs::write(folder.path().join(program), script).unwrap();
        fs::set_permissions(folder.path().join(program), fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(folder.path().join("closed"), "").unwrap();
        command.env("PATH", format!("{}:{path}", folder.path().display()));
        Self(folder)
    }

    fn arguments(&self) -> Option<String> {
        fs::read_to_string(self.0.path().join("arguments")).ok()
    }

    fn open(&self) {
        fs::remove_file(self.0.path().join("closed")).unwrap();
    }
}
