//! A small file system for blobs, which really fills.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;

use crate::harness::{Process, eventually, scratch};

pub struct Disk {
    pub path: PathBuf,
    /// The process in whose private namespace it is mounted. Where that is not allowed, it is a plain folder.
    holder: Option<Process>,
    _folder: TempDir,
}

impl Disk {
    pub fn mount() -> Self {
        let (folder, mut command) = (scratch(), Command::new("unshare"));
        let script = r#"mount -t tmpfs -o size=64m blobs "$0" && echo ready && exec sleep infinity"#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
        let mut holder = Process::spawn(command);
        eventually("the mount", || holder.has_exited() || holder.log() == "ready\n");
        if holder.has_exited() {
            println!("the disk will not fill, as none could be mounted: {}", holder.log());
            return Self { path: folder.path().to_owned(), holder: None, _folder: folder };
        }
        let path = format!("/proc/{}/root{}", holder.id(), folder.path().display()).into();
        Self { path, holder: Some(holder), _folder: folder }
    }

    pub fn can_fill(&self) -> bool {
        self.holder.is_some()
    }

    pub fn while_full(&self, meanwhile: impl FnOnce()) {
        assert!(self.can_fill());
        let ballast = self.path.join("ballast");
        let error = io::copy(&mut io::repeat(1), &mut File::create(&ballast).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        meanwhile();
        fs::remove_file(ballast).unwrap();
    }
}
