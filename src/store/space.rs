//! Whether the folders that a node writes to have room.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use crate::base::{
    config::{Config, blobs::Backend},
    error::{Error, Result},
};

const PROBE_BYTES: usize = 1 << 20;

pub fn spool_directory(config: &Config) -> PathBuf {
    config.server.data_directory.clone().unwrap_or_else(|| "/var/tmp".into())
}

/// Fails with the name of a folder whose disk is full.
pub async fn probe(config: &'static Config) -> Result<()> {
    let blobs = config.blobs.directory.clone().filter(|_| config.blobs.storage == Backend::Disk);
    let folders = [spool_directory(config)].into_iter().chain(blobs);
    let full = tokio::task::spawn_blocking(move || folders.into_iter().find(|folder| is_full(folder)));
    match full.await.map_err(Error::internal)? {
        Some(folder) => Err(Error::unavailable(format!("The disk of {} is full", folder.display()))),
        None => Ok(()),
    }
}

/// Some users may write past what a disk calls available, so when that is little, a write decides.
fn is_full(folder: &Path) -> bool {
    let is_tight = |disk: rustix::fs::StatVfs| {
        disk.f_bavail * disk.f_frsize < PROBE_BYTES as u64 || disk.f_favail == 0 && disk.f_files > 0
    };
    let write = || tempfile::tempfile_in(folder)?.write_all(&vec![1; PROBE_BYTES]);
    rustix::fs::statvfs(folder).is_ok_and(is_tight)
        && write().is_err_and(|error| error.kind() == ErrorKind::StorageFull)
}
