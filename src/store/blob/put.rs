//! Storing bytes so that neither this host's collector nor that of the store's owner deletes them.

use bytes::Bytes;
use futures_util::TryStreamExt;
use protocol::crypto::random;

use super::{
    Blobs,
    lease::Lease,
    ownership::Outside,
    store::{Staged, Store, damaged},
};
use crate::base::error::Result;

impl Store {
    /// Returns once the bytes are durable. The lease protects them until the caller has given them an owner.
    pub async fn put_leased(self, staged: Staged) -> Result<Lease> {
        self.put_under(Lease::take(self.blobs.db, staged.cid, self.backend).await?, staged).await
    }

    pub async fn put_under(self, lease: Lease, staged: Staged) -> Result<Lease> {
        match self.put(staged).await {
            Ok(()) => Ok(lease),
            Err(error) => {
                lease.abandon(self.blobs.db).await;
                Err(error)
            }
        }
    }

    /// Without a lease, the bytes must have their owner already.
    pub async fn put(self, staged: Staged) -> Result<()> {
        if let Some(outside) = Outside::of(self.blobs, self.backend) {
            Box::pin(outside.before_put(staged.cid)).await?;
        }
        self.write(staged).await
    }
}

/// Writes, reads back and deletes a few random bytes in the store that takes new blobs.
pub async fn probe(blobs: &'static Blobs) -> Result<()> {
    let store = Store::of(blobs, blobs.config.blobs.storage)?;
    let bytes = Bytes::from(random::bytes::<32>().to_vec());
    let staged = store.stage(futures_util::stream::iter([Ok(bytes.clone())])).await?;
    let cid = staged.cid;
    let size = staged.size;
    let lease = store.put_leased(staged).await?;
    let round_trip = async {
        let read: Vec<Bytes> = store.read(cid, size, 0..size).await?.try_collect().await?;
        // Nobody else can know this CID, so the delete needs neither a tombstone nor a permit.
        store.delete(cid).await?;
        if read.concat() == bytes { Ok(()) } else { Err(damaged(&cid)) }
    };
    let outcome = round_trip.await;
    lease.abandon(blobs.db).await;
    outcome
}
