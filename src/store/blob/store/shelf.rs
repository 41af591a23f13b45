//! The small files that a folder or a bucket holds beside its blobs, and what is needed to tell whose it is.

use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::SystemTime,
};

use aws_sdk_s3::types::Object;
use bytes::Bytes;
use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Medium, Store,
    disk::{Disk, flush_folder, if_present},
    s3::{PREFIX, S3},
};
use crate::base::{error::Result, runtime::Pool};

/// Names the database that owns the store. In a bucket these are under `blobs/` too, as the keys may reach no further.
pub const MARK: &str = "owner.json";
/// The folder in which other hosts say which blobs they need.
pub const NOTES: &str = "shared";
const PAGE: i32 = 1000;

#[derive(Clone, Copy)]
pub enum Shelf {
    Disk(&'static Disk, &'static Pool),
    S3(&'static S3),
}

impl Store {
    /// `None` for the store that is part of the database.
    pub fn shelf(self) -> Option<Shelf> {
        match self.medium {
            Medium::Postgres(_) => None,
            Medium::S3(s3) => Some(Shelf::S3(s3)),
            Medium::Disk(disk) => Some(Shelf::Disk(disk, &self.blobs.writes)),
        }
    }
}

impl Shelf {
    pub async fn read(self, name: &'static str) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Disk(disk, pool) => pool.run(move || Ok(if_present(fs::read(disk.root.join(name)))?)).await,
            Self::S3(s3) => match s3.get(&format!("{PREFIX}{name}"), None).await? {
                Some((_, chunks)) => Ok(Some(chunks.try_collect::<Vec<_>>().await?.concat())),
                None => Ok(None),
            },
        }
    }

    /// Replaces the file at once, and returns when it is durable.
    pub async fn write(self, name: String, bytes: Bytes) -> Result<()> {
        match self {
            Self::Disk(disk, pool) => pool.run(move || Ok(write_file(disk, &disk.root.join(name), &bytes)?)).await,
            Self::S3(s3) => {
                let size = bytes.len() as u64;
                s3.put_at(&format!("{PREFIX}{name}"), size, move |_| stream::iter([Ok(bytes.clone())]).boxed()).await
            }
        }
    }

    pub async fn remove(self, name: String) -> Result<()> {
        match self {
            Self::Disk(disk, pool) => {
                pool.run(move || Ok(if_present(fs::remove_file(disk.root.join(name))).map(drop)?)).await
            }
            Self::S3(s3) => s3.delete_at(&format!("{PREFIX}{name}")).await,
        }
    }

    /// The names of up to a page of notes that start with `prefix`.
    pub async fn notes(self, prefix: String) -> Result<Vec<String>> {
        match self {
            Self::Disk(disk, pool) => {
                let list = move || {
                    let entries = if_present(fs::read_dir(disk.root.join(NOTES)))?.into_iter().flatten();
                    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
                    let wanted = |name: &Result<String>| name.as_ref().map_or(true, |name| name.starts_with(&prefix));
                    names.filter(wanted).take(PAGE as usize).collect()
                };
                pool.run(list).await
            }
            Self::S3(s3) => {
                let page = s3.list_under(&format!("{PREFIX}{NOTES}/{prefix}"), PAGE, None).await?;
                Ok(page.contents().iter().filter_map(name_of).collect())
            }
        }
    }

    /// The first blobs by name, about `limit` of them, each with the time it was written. Names are hashes, so these are
    /// a fair sample.
    pub async fn sample(self, limit: usize) -> Result<Vec<(SystemTime, Cid)>> {
        let s3 = match self {
            Self::Disk(disk, pool) => return pool.run(move || Ok(sample_folder(disk, limit)?)).await,
            Self::S3(s3) => s3,
        };
        let blob = |object: &Object| Some((object.last_modified?.try_into().ok()?, name_of(object)?.parse().ok()?));
        let mut found = Vec::new();
        let mut cursor = None;
        for _ in 0..limit.div_ceil(PAGE as usize) {
            let page = s3.list_under(&format!("{PREFIX}baf"), PAGE, cursor.as_deref()).await?;
            found.extend(page.contents().iter().filter_map(blob));
            cursor = page.next_continuation_token.filter(|token| !token.is_empty());
            if cursor.is_none() {
                break;
            }
        }
        Ok(found)
    }
}

/// The last part of an object's key. Some services encode the slashes and some do not.
fn name_of(object: &Object) -> Option<String> {
    let key = percent_encoding::percent_decode_str(object.key()?).decode_utf8().ok()?;
    key.rsplit('/').next().map(str::to_owned)
}

fn write_file(disk: &Disk, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = disk.incoming()?;
    let folder = path.with_file_name("");
    draft.write_all(bytes)?;
    // Another host on the store may run as another user.
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.as_file().sync_all()?;
    disk.make_folder(&folder)?;
    draft.persist(path)?;
    flush_folder(&folder)
}

fn sample_folder(disk: &Disk, limit: usize) -> io::Result<Vec<(SystemTime, Cid)>> {
    let mut found = Vec::new();
    for byte in 0..=u8::MAX {
        for entry in if_present(fs::read_dir(disk.folder(byte)))?.into_iter().flatten() {
            let entry = entry?;
            let written = if_present(entry.metadata().and_then(|metadata| metadata.modified()))?;
            found.extend(written.zip(entry.file_name().to_str().and_then(|name| name.parse::<Cid>().ok())));
            if found.len() == limit {
                return Ok(found);
            }
        }
    }
    Ok(found)
}
