//! Backups of the database and the blobs, taken while the host runs. `docs/backups.md` has the layout.
//!
//! A `place` is a folder or a bucket. The `archive` in it holds many backups, which share their blobs, and the
//! `erasures` that a restore must repeat.

mod archive;
mod cipher;
mod create;
pub mod erasures;
mod fetch;
mod list;
mod manifest;
mod owner;
mod place;
mod programs;
mod prune;
mod purge;
mod register;
mod replay;
mod restore;
mod target;
mod verify;
mod versions;

use std::{io, path::Path};

use anyhow::{Error, anyhow};
pub use archive::{Archive, Backup};
pub use cipher::Secrets;
pub use create::{Plan, create};
pub use manifest::Manifest;
pub use owner::{Claim, Hold};
pub use programs::Programs;
pub use prune::prune;
pub use purge::purge_blob;
pub use register::taken_at;
pub use restore::Restore;
pub use verify::verify;
pub use versions::Versions;

/// Blobs in flight.
const PARALLEL: usize = 8;

/// Takes a line that says how far the work has come.
pub type ShowProgress<'a> = &'a dyn Fn(std::fmt::Arguments);

/// What to do about a blob that cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    Fail,
    Skip,
}

/// A file of a backup that is missing or wrong. Unlike an outage, it does not pass.
#[derive(Debug, thiserror::Error)]
enum Damage {
    #[error("{0} is missing")]
    Missing(String),
    #[error("{0} is damaged: it does not match its checksum")]
    Changed(String),
}

/// Names the file in an error.
fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| anyhow!("{}: {error}", path.display())
}
