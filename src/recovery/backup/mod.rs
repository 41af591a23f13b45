//! Backups of the database and the blobs, taken while the host runs.
//!
//! ```text
//! database.dump     from `pg_dump`, without the bytes of blobs
//! blobs.txt         the CID, size and backend of each blob that the dump's snapshot has
//! blobs/xx/<cid>    the bytes, whichever backend held them; the name is their checksum
//! plc.jsonl         the directory of an `atoll dev` instance that is its own; otherwise empty
//! manifest.json
//! SHA256SUMS        of the four files above. It is written last, so a folder that lacks it is no backup
//! ```

use anyhow::{Error, anyhow};

mod create;
mod folder;
mod manifest;
mod programs;
mod restore;
mod target;
mod versions;

use std::{io, path::Path};

pub use create::{Unreadable, create};
pub use folder::Backup;
pub use manifest::Manifest;
pub use programs::Programs;
pub use restore::restore;
pub use versions::Versions;

/// Blobs in flight.
const PARALLEL: usize = 8;

/// Takes a line that says how far the work has come.
pub type ShowProgress<'a> = &'a dyn Fn(std::fmt::Arguments);

/// Names the file in an error.
fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| anyhow!("{}: {error}", path.display())
}
