use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use crate::base::{
    error::Result,
    fair::{Hold, Resource},
};

/// The one disk budget for bodies in transit.
pub struct Spool {
    directory: PathBuf,
    pub space: Resource,
}

impl Spool {
    pub fn new(directory: PathBuf, max_bytes: u64) -> Self {
        Self { directory, space: Resource::new("transfers", max_bytes, 0, Duration::ZERO) }
    }

    /// A file without a name, so that not even a crash leaves it behind. It blocks: use it off the cores.
    pub fn file(&'static self) -> Result<SpoolFile> {
        self.file_in(self.space.nothing())
    }

    /// As `file`, with `room` of the spool's space that was set aside for it.
    pub fn file_in(&self, room: Hold) -> Result<SpoolFile> {
        Ok(SpoolFile { file: tempfile::tempfile_in(&self.directory)?, size: 0, room })
    }
}

/// Appending through `Write` charges the budget.
pub struct SpoolFile {
    file: File,
    size: u64,
    room: Hold,
}

impl SpoolFile {
    /// For positioned reads and mapping.
    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Gives back the room that was set aside and not needed.
    pub fn trim(&mut self) {
        self.room.shrink_to(self.size);
    }
}

impl Write for SpoolFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room.grow_to(self.size + bytes.len() as u64)?;
        self.size += bytes.len() as u64;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
