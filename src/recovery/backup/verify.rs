//! Checking backups without a database.

use std::collections::HashSet;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Backup, Damage, PARALLEL, Secrets, ShowProgress, erasures, place::Chunks};
use crate::store::repo::cid_key;

/// Reads each backup's own files, and `percent` of the blobs. Every other blob must be there. Returns how many it read.
pub async fn verify(
    backups: &[Backup<'_>],
    secrets: &Secrets,
    percent: f64,
    progress: ShowProgress<'_>,
) -> Result<u64> {
    let mut read = 0;
    // Backups share most blobs.
    let mut seen = HashSet::new();
    for backup in backups {
        let (place, manifest) = (&backup.archive.place, &backup.manifest);
        if secrets.is_empty() && !manifest.recipients.is_empty() && percent > 0.0 {
            bail!(
                "backup {} is encrypted; name the file with its secret key in --identity, \
                 or check what needs no key with --sample=0",
                manifest.id()
            );
        }
        progress(format_args!("checking the dump of {}", manifest.id()));
        for name in backup.files() {
            drain(if secrets.is_empty() { backup.stored(&name).await } else { backup.plain(&name, secrets).await }?)
                .await?;
        }
        let purged = backup.archive.purged().await?;
        let kind = protocol::crypto::sha256(manifest.blob_folder().as_bytes());
        let kind = i64::from_be_bytes(*kind.first_chunk().expect("a digest has 32 bytes"));
        for shard in backup.blobs().await? {
            let (shard, objects) = shard?;
            let folder = manifest.blob_folder() + &shard;
            let present: HashSet<_> = place.children(&folder).await?.iter().map(|name| folder.clone() + name).collect();
            let mut chosen = Vec::new();
            for cid in objects.iter().map(|object| object.cid).filter(|cid| !purged.contains(cid)) {
                let name = manifest.blob_name(&cid);
                if !present.contains(&name) {
                    return Err(Damage::Missing(place.show(&name)).into());
                }
                // The first is always read, so that a small sample is not an empty one.
                let is_first = percent > 0.0 && seen.is_empty();
                if seen.insert(cid_key(&cid) ^ kind) && (is_first || rand::random_bool(percent / 100.0)) {
                    chosen.push(cid);
                }
            }
            read += chosen.len() as u64;
            let check = async |cid| drain(backup.blob(cid, secrets).await?).await;
            stream::iter(chosen).map(Ok).try_for_each_concurrent(PARALLEL, check).await?;
            progress(format_args!("checked {} blobs", seen.len()));
        }
    }
    let is_readable = !secrets.is_empty() || backups.iter().all(|backup| backup.manifest.recipients.is_empty());
    if let Some(oldest) = backups.first().filter(|_| is_readable) {
        erasures::each_since(oldest.archive, secrets, oldest.manifest.created_at, async |_| Ok(())).await?;
    }
    Ok(read)
}

pub(super) async fn drain(chunks: Chunks<'_>) -> Result<()> {
    chunks.try_for_each(async |_| Ok(())).await
}
