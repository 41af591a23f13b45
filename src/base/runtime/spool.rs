use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crate::base::error::{Error, Result};

/// The one disk budget for bodies in transit.
pub struct Spool {
    directory: PathBuf,
    max_bytes: u64,
    used: AtomicU64,
}

impl Spool {
    pub fn new(directory: PathBuf, max_bytes: u64) -> Self {
        Self { directory, max_bytes, used: AtomicU64::new(0) }
    }

    pub fn used_bytes(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// An empty claim on the budget, for a file that the caller keeps itself.
    pub fn reservation(&'static self) -> Reservation {
        Reservation { spool: self, bytes: 0 }
    }

    /// A file without a name, so that not even a crash leaves it behind. It blocks: use it off the cores.
    pub fn file(&'static self) -> Result<SpoolFile> {
        Ok(SpoolFile { file: tempfile::tempfile_in(&self.directory)?, reservation: self.reservation() })
    }
}

/// Bytes of the budget, given back on drop.
pub struct Reservation {
    spool: &'static Spool,
    bytes: u64,
}

impl Reservation {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        let Spool { used, max_bytes, .. } = self.spool;
        used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|total| total <= max_bytes))
            .map_err(|_| Error::unavailable("The server has no room for more transfers; try again shortly"))?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.spool.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// Appending through `Write` charges the budget.
pub struct SpoolFile {
    file: File,
    reservation: Reservation,
}

impl SpoolFile {
    /// For positioned reads and mapping.
    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn size(&self) -> u64 {
        self.reservation.bytes
    }
}

impl Write for SpoolFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reservation.grow(bytes.len() as u64)?;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
