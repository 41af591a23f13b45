//! Removing one blob from the host and from all its backups.

use anyhow::Result;
use codec::Cid;

use super::{Archive, Claim, Manifest, archive::PURGED, cipher, erasures, list, register};
use crate::{
    base::{audit::Actor, error},
    store::{
        Stores,
        blob::block::{self, Purged},
    },
};

/// As `block::purge`, and then in every place that this host has backed up to, and that is still there.
pub async fn purge_blob(stores: &'static Stores, cid: Cid, actor: &Actor) -> error::Result<Purged> {
    let mut purged = block::purge(stores.blobs, &cid, actor).await?;
    // Archives block, and cannot change threads.
    let work = move || tokio::runtime::Handle::current().block_on(purge_everywhere(stores, cid));
    let problems = tokio::task::spawn_blocking(work).await.map_err(error::Error::internal)?;
    purged.problems.extend(problems.map_err(error::Error::internal)?);
    Ok(purged)
}

async fn purge_everywhere(stores: &Stores, cid: Cid) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for known in register::all(stores.db).await? {
        let archive = Archive::of_host(stores.config, known.destination);
        let purge = async {
            if archive.claim(stores, Claim::Existing).await? {
                // The mark comes first, so that no backup seems damaged in between.
                archive.place.write(&format!("{PURGED}{cid}"), Vec::new()).await?;
                remove_copies(&archive, cid).await?;
                erasures::record(stores, &archive).await?;
            }
            anyhow::Ok(())
        };
        problems.extend(purge.await.err().map(|error| format!("The bytes may remain in backups: {error:#}")));
    }
    Ok(problems)
}

async fn remove_copies(archive: &Archive, cid: Cid) -> Result<()> {
    for folder in archive.blob_folders().await? {
        let ending = if folder == "blobs/" { "" } else { cipher::ENDING };
        let shard = folder + &list::shard(&cid);
        archive.place.remove(&format!("{shard}{cid}{ending}")).await?;
        archive.place.settle(&shard).await?;
    }
    Ok(())
}

/// A new backup has copied a purged blob if the purge came while it ran, or if the blob has been allowed again.
pub(super) async fn review(stores: &Stores, archive: &Archive, new: &Manifest) -> Result<()> {
    for cid in archive.purged().await? {
        if archive.place.get(&new.blob_name(&cid)).await?.is_none() {
            continue;
        }
        match block::find(&stores.db.conn().await?, &cid).await? {
            Some(_) => remove_copies(archive, cid).await?,
            None => archive.place.remove(&format!("{PURGED}{cid}")).await?,
        }
    }
    Ok(())
}
