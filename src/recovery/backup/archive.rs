//! The backups in one place: where their files are, and reading them with their checksums.

use std::{collections::HashSet, fs::File, io::Write, path::PathBuf, pin::pin};

use anyhow::{Result, anyhow, bail};
use codec::Cid;
use data_encoding::HEXLOWER;
use futures_util::{StreamExt, TryStreamExt};
use protocol::crypto::sha256;

use super::{
    Damage, Manifest, Secrets, Versions, at, cipher, list,
    place::{Chunks, Place},
};
use crate::{
    base::config::{
        Config,
        backups::{BackupSettings, Destination, Parts},
    },
    store::{
        blob::objects::{Object, hashed},
        space,
    },
};

pub(super) const DUMP: &str = "database.dump";
pub(super) const BLOB_LIST: &str = "blobs.txt";
pub(super) const DIRECTORY: &str = "plc.jsonl";
pub(super) const MANIFEST: &str = "manifest.json";
/// It is written last, so a folder that lacks it is no backup.
pub(super) const SUMS: &str = "SHA256SUMS";
/// Lies in a backup while it is written or deleted. Without it, a backup that lacks its checksums is a damaged one.
pub(super) const UNFINISHED: &str = "unfinished";
pub(super) const BACKUPS: &str = "backups/";
/// An empty file for each blob that was purged from all backups.
pub(super) const PURGED: &str = "purged/";

pub struct Archive {
    pub(super) place: Place,
    /// For files without a name, which last as long as a command.
    scratch: PathBuf,
}

impl Archive {
    pub fn of_host(config: &Config, destination: Destination) -> Self {
        Self { place: Place::new(&config.backups, destination), scratch: space::spool_directory(config) }
    }

    /// Where no host is set up.
    pub fn alone(settings: &BackupSettings, destination: Destination) -> Self {
        Self { place: Place::new(settings, destination), scratch: std::env::temp_dir() }
    }

    /// The folders of the finished backups, the oldest first, and those of the unfinished. The first backup of a
    /// local folder lies at its top.
    pub(super) async fn folders(&self) -> Result<(Vec<String>, Vec<String>)> {
        let below = self.place.children(BACKUPS).await?.into_iter().map(|id| format!("{BACKUPS}{id}/"));
        let (mut finished, mut unfinished) = (Vec::new(), Vec::new());
        for folder in [String::new()].into_iter().chain(below) {
            let names = self.place.children(&folder).await?;
            let has = |wanted: &str| names.iter().any(|name| name == wanted);
            let is_finished = has(SUMS) || (has(MANIFEST) && !has(UNFINISHED));
            if is_finished { &mut finished } else { &mut unfinished }.push(folder);
        }
        Ok((finished, unfinished))
    }

    /// The oldest first. There is at least one, though it may be damaged.
    pub async fn all(&self) -> Result<Vec<Result<Backup<'_>>>> {
        let mut backups = Vec::new();
        for folder in self.folders().await?.0 {
            backups.push(self.open(folder).await);
        }
        match backups.is_empty() {
            true => {
                Err(anyhow!("{} is not a complete backup, and holds none: there is no {SUMS}", self.place.destination))
            }
            false => Ok(backups),
        }
    }

    /// The backup with this id, or the newest.
    pub async fn find(&self, id: Option<&str>) -> Result<Backup<'_>> {
        let is_it = |backup: &Result<Backup>| {
            id.is_none_or(|id| backup.as_ref().is_ok_and(|backup| backup.manifest.id().eq_ignore_ascii_case(id.trim())))
        };
        let absent = || Err(anyhow!("{} has no such backup; see `atoll backup list`", self.place.destination));
        let all = self.all().await?;
        let kinds = Vec::from_iter(all.iter().flatten().map(|backup| backup.manifest.parts));
        if id.is_none() && kinds.iter().any(|parts| *parts != kinds[0]) {
            bail!(
                "{} has backups of different parts, so name one with --id; see `atoll backup list`",
                self.place.destination
            );
        }
        all.into_iter().rfind(is_it).unwrap_or_else(absent)
    }

    /// Checks only the manifest.
    pub(super) async fn open(&self, folder: String) -> Result<Backup<'_>> {
        let read = async |name: &str| {
            let name = format!("{folder}{name}");
            self.place.read(&name).await?.ok_or_else(|| anyhow!(Damage::Missing(self.place.show(&name))))
        };
        let (sums, json) = (String::from_utf8_lossy(&read(SUMS).await?).into_owned(), read(MANIFEST).await?);
        let name = self.place.show(&format!("{folder}{MANIFEST}"));
        let manifest = Manifest::parse(&json).map_err(|error| error.context(name.clone()))?;
        judge(&sums, MANIFEST, name)(sha256(&json))?;
        Ok(Backup { archive: self, folder, manifest, sums })
    }

    pub(super) async fn purged(&self) -> Result<HashSet<Cid>> {
        Ok(self.place.children(PURGED).await?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// One for each set of recipients that backups were made for.
    pub(super) async fn blob_folders(&self) -> Result<Vec<String>> {
        let names = self.place.children("").await?.into_iter();
        Ok(names.filter(|name| name == "blobs" || name.starts_with("blobs-")).map(|name| name + "/").collect())
    }

    pub(super) async fn get(&self, name: &str) -> Result<Chunks<'static>> {
        self.place.get(name).await?.ok_or_else(|| Damage::Missing(self.place.show(name)).into())
    }

    pub(super) fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.scratch).map_err(at(&self.scratch))
    }

    pub(super) async fn stage(&self, chunks: Chunks<'_>) -> Result<File> {
        let (mut file, mut chunks) = (self.scratch_file()?, pin!(chunks));
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).map_err(at(&self.scratch))?;
        }
        Ok(file)
    }
}

/// As `sha256sum` writes it.
pub(super) fn sum_line(name: &str, digest: [u8; 32]) -> String {
    format!("{}  {name}\n", HEXLOWER.encode(&digest))
}

fn judge(sums: &str, name: &str, shown: String) -> impl FnOnce([u8; 32]) -> Result<()> + use<> {
    let (sums, name) = (sums.to_owned(), name.to_owned());
    move |digest| match sums.lines().any(|listed| listed == sum_line(&name, digest).trim_end()) {
        true => Ok(()),
        false => Err(Damage::Changed(shown).into()),
    }
}

/// A backup that was finished.
pub struct Backup<'a> {
    pub(super) archive: &'a Archive,
    /// Empty, or ending with a slash.
    pub(super) folder: String,
    pub manifest: Manifest,
    sums: String,
}

impl Backup<'_> {
    /// The names of its own files, but for the manifest and the checksums.
    pub(super) fn files(&self) -> Vec<String> {
        let dump = (self.manifest.parts != Parts::Blobs).then(|| self.secret_name(DUMP));
        [BLOB_LIST.to_owned(), self.secret_name(DIRECTORY)].into_iter().chain(dump).collect()
    }

    /// The name of a file that is encrypted if the backup is.
    pub(super) fn secret_name(&self, name: &str) -> String {
        format!("{name}{}", cipher::ending(&self.manifest.recipients))
    }

    /// The bytes as they are stored, and then an error unless they match their checksum.
    pub(super) async fn stored(&self, name: &str) -> Result<Chunks<'static>> {
        let whole = format!("{}{name}", self.folder);
        let judge = judge(&self.sums, name, self.archive.place.show(&whole));
        Ok(hashed(self.archive.get(&whole).await?, judge).boxed_local())
    }

    pub(super) async fn plain(&self, name: &str, secrets: &Secrets) -> Result<Chunks<'static>> {
        secrets.decrypt(self.archive.place.show(&format!("{}{name}", self.folder)), self.stored(name).await?).await
    }

    /// The blobs that it lists, by shard, but for those that were lost when it was taken.
    pub(super) async fn blobs(&self) -> Result<impl Iterator<Item = Result<(String, Vec<Object>)>>> {
        let shards = list::by_shard(self.archive.stage(self.stored(BLOB_LIST).await?).await?)?;
        Ok(shards.map(|shard| {
            let (shard, mut objects) = shard?;
            objects.retain(|object| !self.manifest.lost_blobs.contains(&object.cid));
            Ok((shard, objects))
        }))
    }

    /// A blob's bytes, and then an error unless they match its CID.
    pub(super) async fn blob(&self, cid: Cid, secrets: &Secrets) -> Result<Chunks<'static>> {
        let name = self.manifest.blob_name(&cid);
        let shown = self.archive.place.show(&name);
        let chunks = secrets.decrypt(shown.clone(), self.archive.get(&name).await?).await?;
        let judge = move |digest| if digest == *cid.digest() { Ok(()) } else { Err(Damage::Changed(shown).into()) };
        Ok(hashed(chunks, judge).boxed_local())
    }

    /// The dump's own file, if it is on this machine and not encrypted.
    pub(super) fn local_dump(&self) -> Option<PathBuf> {
        self.archive.place.local_path(&format!("{}{DUMP}", self.folder)).filter(|_| self.manifest.recipients.is_empty())
    }

    /// `None` if it has no dump.
    pub fn versions(&self) -> Result<Option<Versions>> {
        match (self.manifest.postgres, self.local_dump()) {
            (None, Some(path)) if self.manifest.parts != Parts::Blobs => Versions::of_dump(&path).map(Some),
            (recorded, _) => Ok(recorded),
        }
    }
}
