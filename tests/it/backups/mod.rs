//! Backups, and the drill of `docs/backups.md`.

mod drill;
pub mod recovery;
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
