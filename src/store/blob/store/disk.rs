//! Blobs as files: `<root>/<first byte of the digest, in hex>/<cid>`.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    num::NonZero,
    ops::Range,
    os::unix::fs::{MetadataExt, fchown, lchown},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use codec::Cid;
use rustix::{
    fs::{Advice, CWD, Mode, OFlags, ResolveFlags, fadvise, openat2},
    process::geteuid,
};
use tempfile::NamedTempFile;

use super::damaged;
use crate::base::{error::Result, runtime::Pool};

const INCOMING: &str = "incoming";
/// Longer than any upload may stall.
const ABANDONED_AFTER: Duration = Duration::from_secs(2 * 3600);
const FLUSH_STRIDE: u64 = 256 << 10;

/// All but `open` block.
pub struct Disk {
    pub(super) root: PathBuf,
    laid_out: AtomicBool,
    /// The user and group that new files go to. It is set where root works in another user's folder.
    heir: OnceLock<(u32, u32)>,
}

impl Disk {
    pub fn new(root: PathBuf) -> Self {
        Self { root, laid_out: AtomicBool::new(false), heir: OnceLock::new() }
    }

    /// A file for an upload, on the same file system as its final place.
    pub fn incoming(&self) -> io::Result<NamedTempFile> {
        if !self.laid_out.load(Relaxed) {
            self.lay_out()?;
            self.laid_out.store(true, Relaxed);
        }
        let file = NamedTempFile::with_prefix_in("upload-", self.root.join(INCOMING))?;
        if let Some(&(user, group)) = self.heir.get() {
            // Some file systems have no owners to change, and work as they are.
            drop(fchown(&file, Some(user), Some(group)));
        }
        Ok(file)
    }

    pub fn put(&self, cid: &Cid, incoming: NamedTempFile) -> io::Result<()> {
        let path = self.path(cid);
        // A new name is nobody's blob until this returns. Naming it first lets one journal commit serve both flushes.
        match incoming.persist_noclobber(&path) {
            Ok(file) => {
                file.sync_data()?;
                // Uploads would otherwise push the database out of the page cache, and each pay for fresh pages.
                fadvise(&file, 0, None, Advice::DontNeed)?;
            }
            // What is there may be a crash's torn copy, or a good one that only flushed bytes may replace.
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => {
                taken.file.as_file().sync_data()?;
                taken.file.persist(&path)?;
            }
            Err(failed) => return Err(failed.error),
        }
        flush_folder(&self.folder(cid.digest()[0]))
    }

    pub async fn open(&self, pool: &Pool, cid: &Cid, size: u64) -> Result<File> {
        let path = self.path(cid);
        let cid = *cid;
        let checked = move |file: File| if file.metadata()?.len() == size { Ok(file) } else { Err(damaged(&cid)) };
        // The kernel refuses this open instead of going to the disk for it, so a core can afford to try.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOATIME;
        match openat2(CWD, &path, flags, Mode::empty(), ResolveFlags::CACHED) {
            Ok(file) => checked(file.into()),
            Err(_) => pool.run(move || checked(if_present(File::open(path))?.ok_or_else(|| damaged(&cid))?)).await,
        }
    }

    pub fn delete(&self, cid: &Cid) -> io::Result<()> {
        if_present(fs::remove_file(self.path(cid)))?.map_or(Ok(()), |()| flush_folder(&self.folder(cid.digest()[0])))
    }

    pub fn sweep(&self) -> io::Result<()> {
        for entry in if_present(fs::read_dir(self.root.join(INCOMING)))?.into_iter().flatten() {
            let entry = entry?;
            let written = if_present(entry.metadata().and_then(|metadata| metadata.modified()))?;
            if written.and_then(|written| written.elapsed().ok()).is_some_and(|idle| idle > ABANDONED_AFTER) {
                if_present(fs::remove_file(entry.path()))?;
            }
        }
        Ok(())
    }

    /// Makes every folder once, so that no upload has more than its own to flush.
    fn lay_out(&self) -> io::Result<()> {
        // Otherwise a command under `sudo` would leave blobs that the server cannot read.
        let nearest = self.root.ancestors().find_map(|folder| fs::metadata(folder).ok());
        if let Some(folder) = nearest.filter(|folder| geteuid().is_root() && folder.uid() != 0) {
            self.heir.get_or_init(|| (folder.uid(), folder.gid()));
        }
        self.make_folder(&self.root)?;
        self.make_folder(&self.root.join(INCOMING))?;
        (0..=u8::MAX).try_for_each(|byte| self.make_folder(&self.folder(byte)))?;
        flush_folder(&self.root)?;
        flush_folder(&self.root.join(".."))
    }

    pub(super) fn make_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)?;
        if let Some(&(user, group)) = self.heir.get() {
            drop(lchown(path, Some(user), Some(group)));
        }
        Ok(())
    }

    pub(super) fn folder(&self, byte: u8) -> PathBuf {
        self.root.join(format!("{byte:02x}"))
    }

    fn path(&self, cid: &Cid) -> PathBuf {
        self.folder(cid.digest()[0]).join(&*cid.text())
    }
}

/// Sends the strides that `written` has completed on their way to the disk, so that `put` has little left to wait for.
pub fn start_flush(file: &File, written: Range<u64>) -> io::Result<()> {
    let [start, end] = [written.start, written.end].map(|offset| offset - offset % FLUSH_STRIDE);
    NonZero::new(end - start).map_or(Ok(()), |length| Ok(fadvise(file, start, Some(length), Advice::DontNeed)?))
}

pub(super) fn flush_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
