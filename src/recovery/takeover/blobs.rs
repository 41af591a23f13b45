//! The reference's blob store, on disk or in S3.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use bytes::Bytes;
use codec::Did;
use futures_util::{StreamExt, stream};

use super::{Installation, actor::ListedBlob, installation::SourceBucket, sqlite::unreadable};
use crate::{
    base::error::{Error, Result},
    store::blob::{Bucket, Chunks, S3},
};

const CHUNK_BYTES: u64 = 1 << 20;

pub struct SourceBlobs {
    /// `None` for files.
    bucket: Option<S3>,
    /// These three are folders, or prefixes of keys.
    permanent: PathBuf,
    temporary: PathBuf,
    quarantine: PathBuf,
}

impl SourceBlobs {
    pub fn open(pds: &Installation) -> anyhow::Result<Self> {
        if let Some(SourceBucket { name, endpoint, region, path_style, keys, session_token }) = pds.bucket() {
            let bucket = S3::at(&Bucket { name, endpoint: &endpoint, region, path_style, keys, session_token });
            let [permanent, temporary, quarantine] = ["blocks", "tmp", "quarantine"].map(PathBuf::from);
            return Ok(Self { bucket: Some(bucket), permanent, temporary, quarantine });
        }
        let unset = || anyhow!("pds.env needs PDS_BLOBSTORE_DISK_LOCATION or PDS_BLOBSTORE_S3_BUCKET");
        let permanent = pds.path("PDS_BLOBSTORE_DISK_LOCATION").ok_or_else(unset)?;
        let temporary = pds.path("PDS_BLOBSTORE_DISK_TMP_LOCATION").unwrap_or_else(|| permanent.join("tempt"));
        Ok(Self { bucket: None, temporary, quarantine: permanent.join("quarantine"), permanent })
    }

    /// Where a blob can be, the likeliest place first. The reference moves bytes outside of its transactions.
    pub fn places(&self, did: &Did, listed: &ListedBlob) -> Vec<PathBuf> {
        let cid = listed.blob.cid.text();
        let mut places = vec![(&self.permanent, &*cid), (&self.quarantine, &*cid)];
        if listed.blob.takedown_ref.is_some() {
            places.reverse();
        }
        let temporary = listed.temporary_key.as_deref().map(|key| (&self.temporary, key));
        temporary.into_iter().chain(places).map(|(folder, name)| folder.join(did.as_str()).join(name)).collect()
    }

    /// The length and the bytes. Reading a file blocks.
    pub async fn read(&self, place: &Path) -> Result<Option<(u64, Chunks)>> {
        if let Some(bucket) = &self.bucket {
            let failed = |error| Error::unavailable("cannot read the reference's bucket").caused_by(error);
            return Box::pin(bucket.get(&place.to_string_lossy(), None)).await.map_err(failed);
        }
        let file = match File::open(place) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(|error| unreadable(place, error))?,
        };
        let length = file.metadata()?.len();
        let place = place.to_owned();
        let chunks = (0..length).step_by(CHUNK_BYTES as usize).map(move |start| {
            let mut chunk = vec![0; CHUNK_BYTES.min(length - start) as usize];
            (&file).read_exact(&mut chunk).map(|()| Bytes::from(chunk)).map_err(|error| unreadable(&place, error))
        });
        Ok(Some((length, stream::iter(chunks).boxed())))
    }
}
