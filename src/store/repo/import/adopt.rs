//! A repository that comes with its signing key, and so keeps its commit. No quota or size limit applies.

use std::thread::{self, JoinHandle};

use bytes::Bytes;
use codec::{Cid, Did, Tid};
use protocol::{
    commit::{Commit, Head, Signed},
    crypto::SigningKey,
};
use tokio::sync::mpsc;

use super::{
    compare::{Difference, compare},
    failure::ImportFailure,
    load::{self, Loader},
};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::{Error, Result},
    },
    store::{
        firehose::Event,
        repo::{clock::rev_after, lifecycle},
    },
};

/// Another server's blocks of one repository.
pub trait Blocks: Send + 'static {
    /// Gives a way to look blocks up. They are checked against their CIDs here.
    fn reader(&self) -> Result<impl Fn(&Cid) -> Result<Option<Bytes>>>;
}

/// A checked commit, whose tree is being walked on a thread of its own.
pub struct Adoption {
    did: Did,
    /// Its root's layer is not known until the walk ends.
    commit: Signed,
    is_signed_anew: bool,
    batches: mpsc::Receiver<Vec<Difference>>,
    walk: JoinHandle<Result<u8, ImportFailure>>,
}

impl Adoption {
    /// `listed_rev` is the revision that the other server had beside the commit `head`. The reference PDS lists a fresh
    /// one for a repository that it imported, whose commit may bear an earlier host's signature. That one is replaced.
    pub fn begin(did: &Did, key: &SigningKey, head: Cid, listed_rev: Tid, blocks: impl Blocks) -> Result<Self> {
        let block = checked(blocks.reader()?)(&head)?;
        let block = block.ok_or_else(|| Error::invalid(format!("its root block {head} is missing")))?;
        let theirs = Commit::parse(&block).filter(|commit| commit.has_signature);
        let theirs = theirs.ok_or_else(|| Error::invalid(format!("its root {head} is not a commit")))?;
        let root = theirs.root;
        let is_own = theirs.is_of(did) && theirs.is_signed_by(&key.public());
        let commit = match theirs.rev {
            Some(rev) if is_own => Signed { head: Head { cid: head, rev, root, root_layer: 0 }, block: block.to_vec() },
            Some(rev) if rev == listed_rev => {
                return Err(Error::invalid(format!("its root {head} is not signed for this DID with its key")));
            }
            _ => Signed::new(did, rev_after(listed_rev), &mst::Tree::stored(root, 0), key),
        };
        let (sender, batches) = mpsc::channel(1);
        let walk = move || compare(checked(blocks.reader()?), None, root, &sender);
        let walk = thread::Builder::new().name("atoll-import".into()).spawn(walk)?;
        Ok(Self { did: did.clone(), is_signed_anew: commit.head.cid != head, commit, batches, walk })
    }

    /// Checks the tree and every record, as `store` would.
    pub async fn check(mut self) -> Result<()> {
        while let Some(batch) = self.batches.recv().await {
            for difference in batch {
                if let Difference::Written { path, cid, block, .. } = difference {
                    let block = block.ok_or_else(|| load::missing(&path, &cid)).map_err(ImportFailure::of_adoption)?;
                    load::cited_blobs(&path, &cid, &block).map_err(ImportFailure::of_adoption)?;
                }
            }
        }
        root_layer(self.walk).map(drop)
    }

    /// Makes it the repository of the new account `id`. Gives the `#sync` of a commit that had to be signed anew.
    pub async fn store(mut self, tx: &Tx, id: AccountId) -> Result<Option<Event>> {
        let rev = self.commit.head.rev;
        let mut loader = Loader::begin(tx, id, rev, None).await?;
        while let Some(batch) = self.batches.recv().await {
            loader.load(batch).await.map_err(ImportFailure::of_adoption)?;
        }
        self.commit.head.root_layer = root_layer(self.walk)?;
        loader.flush().await?;
        let (mut used, _) = loader.finish().await?;
        used.add_block(&self.commit.block);
        lifecycle::insert(tx, id, &self.commit, used).await?;
        Ok(self.is_signed_anew.then(|| Event::sync(id, &self.did, rev, &self.commit.block)))
    }
}

fn checked(reader: impl Fn(&Cid) -> Result<Option<Bytes>>) -> impl Fn(&Cid) -> Result<Option<Bytes>> {
    move |cid| match reader(cid)? {
        Some(block) if !cid.matches(&block) => Err(Error::invalid(format!("block {cid} does not match its CID"))),
        block => Ok(block),
    }
}

fn root_layer(walk: JoinHandle<Result<u8, ImportFailure>>) -> Result<u8> {
    walk.join().map_err(|_| Error::internal("walking a tree panicked"))?.map_err(ImportFailure::of_adoption)
}
