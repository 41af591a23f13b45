//! A backup's files: where they are, writing them privately and durably, and checking them.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail};
use codec::Cid;
use data_encoding::HEXLOWER;
use futures_util::{Stream, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::{Manifest, PARALLEL, ShowProgress, Versions, at};
use crate::{
    base::config::Setting,
    store::blob::{Backend, objects::Object},
};

pub(super) const DUMP: &str = "database.dump";
pub(super) const BLOB_LIST: &str = "blobs.txt";
pub(super) const DIRECTORY: &str = "plc.jsonl";
const MANIFEST: &str = "manifest.json";
const SUMS: &str = "SHA256SUMS";
const SUMMED: [&str; 4] = [MANIFEST, BLOB_LIST, DIRECTORY, DUMP];
const BLOBS: &str = "blobs";
pub(super) const READ_BYTES: usize = 1 << 20;

pub(super) struct Folder(PathBuf);

impl Folder {
    /// Makes the folder, or takes an empty one.
    pub fn create(path: &Path) -> Result<Self> {
        private_folder(path)?;
        if fs::read_dir(path).map_err(at(path))?.next().is_some() {
            bail!("{} is not empty; each backup needs its own folder", path.display());
        }
        fs::set_permissions(path, Permissions::from_mode(0o700)).map_err(at(path))?;
        private_folder(&path.join(BLOBS)).map(|()| Self(path.to_owned()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn blob_path(&self, cid: &Cid) -> PathBuf {
        self.0.join(format!("{BLOBS}/{:02x}/{cid}", cid.digest()[0]))
    }

    /// One line of the list of blobs.
    pub fn list_line(Object { cid, size, backend }: Object) -> String {
        format!("{cid} {size} {}\n", backend.as_str())
    }

    /// The listed blobs, but for the `lost`.
    pub fn blobs<'a>(&self, lost: &'a [Cid]) -> Result<impl Stream<Item = Result<Object>> + use<'a>> {
        let parse = |line: &str| {
            let mut words = line.split(' ');
            let cid = words.next()?.parse().ok()?;
            let size = words.next()?.parse().ok()?;
            Some(Object { cid, size, backend: Backend::parse(words.next()?).ok()? })
        };
        let path = self.path(BLOB_LIST);
        let lines = BufReader::new(File::open(&path).map_err(at(&path))?).lines();
        let objects = lines.map(move |line| parse(&line.map_err(at(&path))?).ok_or_else(|| damaged(&path)));
        Ok(stream::iter(objects.filter(move |object| !object.as_ref().is_ok_and(|object| lost.contains(&object.cid)))))
    }

    /// Makes the folder a backup. Its other files have been flushed.
    pub fn finish(&self, manifest: &Manifest) -> Result<()> {
        write_new(&self.path(MANIFEST), (serde_json::to_string_pretty(manifest)? + "\n").as_bytes())?;
        for shard in fs::read_dir(self.path(BLOBS))? {
            flush(&shard?.path())?;
        }
        [BLOBS, ".", ".."].into_iter().try_for_each(|folder| flush(&self.path(folder)))?;
        let sums: Result<String> = SUMMED.into_iter().map(|name| self.sum_line(name)).collect();
        write_new(&self.path(SUMS), sums?.as_bytes())?;
        flush(&self.0)
    }

    /// As `sha256sum` writes it.
    fn sum_line(&self, name: &str) -> Result<String> {
        Ok(format!("{}  {name}\n", HEXLOWER.encode(&hash(&self.path(name))?)))
    }
}

/// A backup that was finished.
pub struct Backup {
    pub(super) folder: Folder,
    pub manifest: Manifest,
    sums: String,
}

impl Backup {
    /// Checks only the manifest.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Folder(path.to_owned());
        let sums = fs::read_to_string(folder.path(SUMS)).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                anyhow!("{} is not a complete backup: it has no {SUMS}", path.display())
            }
            _ => at(&folder.path(SUMS))(error),
        })?;
        let manifest = Manifest::parse(&fs::read(folder.path(MANIFEST)).map_err(at(&folder.path(MANIFEST)))?)?;
        let backup = Self { folder, manifest, sums };
        backup.check_sum(MANIFEST).map(|()| backup)
    }

    pub fn versions(&self) -> Result<Versions> {
        self.manifest.postgres.map_or_else(|| Versions::of_dump(&self.folder.path(DUMP)), Ok)
    }

    /// Reads every byte.
    pub async fn verify(&self, progress: ShowProgress<'_>) -> Result<()> {
        progress(format_args!("checking the dump"));
        SUMMED.into_iter().try_for_each(|name| self.check_sum(name))?;
        let checks = self.folder.blobs(&self.manifest.lost_blobs)?.map_ok(|Object { cid, .. }| {
            let path = self.folder.blob_path(&cid);
            blocking(move || if hash(&path)? == cid.digest() { Ok(()) } else { Err(damaged(&path)) })
        });
        let count = async |checked: u64, ()| {
            progress(format_args!("checked {checked} of {} blobs", self.manifest.blobs));
            Ok(checked + 1)
        };
        checks.try_buffer_unordered(PARALLEL).try_fold(0, count).await.map(drop)
    }

    fn check_sum(&self, name: &str) -> Result<()> {
        let line = self.folder.sum_line(name)?;
        if self.sums.lines().any(|listed| listed == line.trim_end()) {
            Ok(())
        } else {
            Err(damaged(&self.folder.path(name)))
        }
    }
}

/// Makes a file that only its owner can read, and the folder for it.
pub(super) fn new_file(path: &Path) -> Result<File> {
    path.parent().map(private_folder).transpose()?;
    File::options().write(true).create_new(true).mode(0o600).open(path).map_err(at(path))
}

pub(super) fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = new_file(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(at(path))
}

fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))
}

pub(super) fn flush(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(at(path))
}

fn hash(path: &Path) -> Result<[u8; 32]> {
    let mut file = File::open(path).map_err(at(path))?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; READ_BYTES];
    loop {
        match file.read(&mut buffer).map_err(at(path))? {
            0 => return Ok(hasher.finalize().into()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

async fn blocking(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    tokio::task::spawn_blocking(work).await?
}

fn damaged(path: &Path) -> Error {
    anyhow!("{} is damaged: it does not match its checksum", path.display())
}
