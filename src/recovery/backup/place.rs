//! Named files in a folder or a bucket. Each appears whole or not at all, and only its owner can read it.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    pin::pin,
};

use anyhow::{Error, Result, anyhow};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::at;
use crate::{
    base::{
        config::backups::{BackupSettings, Destination},
        error,
    },
    store::blob::{Bucket, S3},
};

const READ_BYTES: usize = 256 << 10;
/// Ends the name of a file in a folder while it is written.
pub(super) const DRAFT: &str = ".part";

pub(super) type Chunks<'a> = stream::LocalBoxStream<'a, Result<Bytes>>;

enum Medium {
    Folder(PathBuf),
    Bucket(Box<S3>, String),
}

pub(super) struct Place {
    pub destination: Destination,
    medium: Medium,
}

impl Place {
    pub fn new(settings: &BackupSettings, destination: Destination) -> Self {
        let medium = match &destination {
            Destination::Folder(path) => Medium::Folder(path.clone()),
            Destination::Bucket { name, prefix } => {
                let region = &settings.s3_region;
                let aws = format!("https://s3.{region}.amazonaws.com");
                let bucket = S3::at(&Bucket {
                    name,
                    endpoint: settings.s3_endpoint.as_ref().map_or(&aws, |url| url.as_str()),
                    region,
                    path_style: settings.s3_path_style,
                    keys: settings.s3_access_key_id.as_deref().zip(settings.s3_secret_access_key.as_deref()),
                    session_token: None,
                });
                Medium::Bucket(bucket.into(), prefix.clone())
            }
        };
        Self { destination, medium }
    }

    /// For messages.
    pub fn show(&self, name: &str) -> String {
        format!("{}/{name}", self.destination)
    }

    pub fn local_path(&self, name: &str) -> Option<PathBuf> {
        if let Medium::Folder(root) = &self.medium { Some(root.join(name)) } else { None }
    }

    pub fn make_private(&self) -> Result<()> {
        let Medium::Folder(root) = &self.medium else { return Ok(()) };
        private_folder(root)?;
        fs::set_permissions(root, Permissions::from_mode(0o700)).map_err(at(root))
    }

    /// In a folder, the name outlasts a crash only after `settle`.
    pub async fn put(&self, name: &str, size_guess: u64, chunks: impl Stream<Item = Result<Bytes>>) -> Result<()> {
        match &self.medium {
            Medium::Folder(root) => put_file(&root.join(name), chunks).await,
            Medium::Bucket(bucket, prefix) => {
                let key = format!("{prefix}{name}");
                Box::pin(bucket.put_stream(&key, size_guess, chunks)).await.map_err(self.failed(name))?
            }
        }
    }

    /// Stores a small file for good.
    pub async fn write(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.put(name, 0, stream::iter([Ok(bytes.into())])).await?;
        self.settle(name.rsplit_once('/').unwrap_or_default().0).await
    }

    /// Flushes the names in a folder, and in those that lead to it.
    pub async fn settle(&self, folder: &str) -> Result<()> {
        let Medium::Folder(root) = &self.medium else { return Ok(()) };
        let mut paths = Vec::from_iter(Path::new(folder).ancestors().map(|folder| root.join(folder)));
        paths.push(root.join(".."));
        tokio::task::spawn_blocking(move || paths.iter().try_for_each(|path| flush(path))).await?
    }

    pub async fn get(&self, name: &str) -> Result<Option<Chunks<'static>>> {
        match &self.medium {
            Medium::Folder(root) => {
                let path = root.join(name);
                let file = if_present(tokio::fs::File::open(&path).await).map_err(at(&path))?;
                Ok(file.map(|file| chunks_of(file).map_err(move |error| at(&path)(error)).boxed_local()))
            }
            Medium::Bucket(bucket, prefix) => {
                let object = Box::pin(bucket.get(&format!("{prefix}{name}"), None)).await.map_err(self.failed(name))?;
                Ok(object.map(|(_, chunks)| chunks.map_err(self.failed(name)).boxed_local()))
            }
        }
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(chunks) = self.get(name).await? else { return Ok(None) };
        collect(chunks).await.map(Some)
    }

    /// The names just below a folder, which is empty or ends with a slash, in order.
    pub async fn children(&self, folder: &str) -> Result<Vec<String>> {
        let mut names = match &self.medium {
            Medium::Folder(root) => {
                let path = root.join(folder);
                let entries = if_present(fs::read_dir(&path)).map_err(at(&path))?.into_iter().flatten();
                let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
                names.collect::<io::Result<_>>().map_err(at(&path))?
            }
            Medium::Bucket(bucket, prefix) => {
                Box::pin(bucket.children(&format!("{prefix}{folder}"))).await.map_err(self.failed(folder))?
            }
        };
        names.sort_unstable();
        Ok(names)
    }

    /// Succeeds if it is gone already. Folders that it leaves empty go too.
    pub async fn remove(&self, name: &str) -> Result<()> {
        match &self.medium {
            Medium::Folder(root) => {
                let path = root.join(name);
                if_present(tokio::fs::remove_file(&path).await).map_err(at(&path))?;
                let folders = path.ancestors().skip(1).take_while(|folder| folder != root);
                folders.map_while(|folder| fs::remove_dir(folder).ok()).for_each(drop);
                Ok(())
            }
            Medium::Bucket(bucket, prefix) => {
                Box::pin(bucket.delete_at(&format!("{prefix}{name}"))).await.map_err(self.failed(name))
            }
        }
    }

    /// The client's own message speaks of the blob store, so only its cause is kept.
    fn failed(&self, name: &str) -> impl Fn(error::Error) -> Error + use<> {
        let name = self.show(name);
        move |error| {
            let said = error.to_string();
            anyhow!("{name}: {}", said.strip_prefix(&format!("{}: ", error.message())).unwrap_or(&said))
        }
    }
}

async fn put_file(path: &Path, chunks: impl Stream<Item = Result<Bytes>>) -> Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(DRAFT);
    path.parent().map(private_folder).transpose()?;
    let write = async {
        let options = tokio::fs::File::options().write(true).create(true).truncate(true).mode(0o600).clone();
        let mut file = options.open(&draft).await.map_err(at(path))?;
        let mut chunks = pin!(chunks);
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await.map_err(at(path))?;
        }
        file.flush().await.map_err(at(path))?;
        file.sync_all().await.and_then(|()| fs::rename(&draft, path)).map_err(at(path))
    };
    write.await.inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub(super) fn chunks_of(reader: impl AsyncRead + Unpin) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold(reader, async |mut reader| {
        let mut chunk = BytesMut::with_capacity(READ_BYTES);
        Ok((reader.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), reader)))
    })
}

pub(super) async fn collect(chunks: impl Stream<Item = Result<Bytes>>) -> Result<Vec<u8>> {
    chunks.try_collect::<Vec<_>>().await.map(|chunks| chunks.concat())
}

fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))
}

pub(super) fn flush(path: &Path) -> Result<()> {
    if_present(fs::File::open(path).and_then(|file| file.sync_all())).map(drop).map_err(at(path))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
