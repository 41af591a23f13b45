//! A repository that comes with its signing key, and so keeps its commit. No quota or size limit applies.

use std::{
    collections::HashMap,
    thread::{self, JoinHandle},
};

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
        account::Lock,
        blob,
        repo::{clock::rev_after, lifecycle, quota::Usage},
    },
};

/// Another server's blocks of one repository.
pub trait Blocks: Send + 'static {
    /// Gives a way to look blocks up. They are checked against their CIDs here.
    fn reader(&self) -> Result<impl Fn(&Cid) -> Result<Option<Bytes>>>;
}

/// The repository as an earlier adoption stored it, so that only what differs is written.
pub struct Earlier {
    head: Head,
    nodes: HashMap<Cid, Bytes>,
}

impl Earlier {
    /// `None` if its commit is `wanted` already.
    pub async fn read(tx: &Tx, id: AccountId, wanted: Cid) -> Result<Option<Self>> {
        let head = lifecycle::lock_head(tx, id).await?;
        if head.cid == wanted {
            return Ok(None);
        }
        let mut nodes = HashMap::new();
        tx.each("SELECT block FROM nodes WHERE repo_id = $1", &[&id], |row| {
            let block = Bytes::copy_from_slice(row.get("block"));
            nodes.insert(Cid::of_cbor(&block), block);
            Ok(())
        })
        .await?;
        Ok(Some(Self { head, nodes }))
    }
}

/// What becomes of the repository that is stored.
#[derive(PartialEq, Eq)]
enum Way {
    New,
    Advance,
    /// An import into the other server has set its revision back, which history cannot follow.
    Replace,
}

/// A checked commit, whose tree is being walked on a thread of its own.
pub struct Adoption {
    way: Way,
    /// Its root's layer is not known until the walk ends.
    commit: Signed,
    pub is_signed_anew: bool,
    batches: mpsc::Receiver<Vec<Difference>>,
    walk: JoinHandle<Result<u8, ImportFailure>>,
}

impl Adoption {
    /// `listed_rev` is the revision that the other server had beside the commit `head`. The reference PDS lists a fresh
    /// one for a repository that it imported, whose commit may bear an earlier host's signature. That one is replaced.
    pub fn begin(
        did: &Did,
        key: &SigningKey,
        head: Cid,
        listed_rev: Tid,
        blocks: impl Blocks,
        earlier: Option<Earlier>,
    ) -> Result<Self> {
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
        let (way, old, nodes) = match earlier {
            None => (Way::New, None, HashMap::new()),
            Some(Earlier { head, nodes }) if head.rev < commit.head.rev => (Way::Advance, Some(head.root), nodes),
            Some(_) => (Way::Replace, None, HashMap::new()),
        };
        let walk = move || {
            let theirs = checked(blocks.reader()?);
            compare(|cid| nodes.get(cid).map_or_else(|| theirs(cid), |node| Ok(Some(node.clone()))), old, root, &sender)
        };
        let walk = thread::Builder::new().name("atoll-import".into()).spawn(walk)?;
        Ok(Self { way, is_signed_anew: commit.head.cid != head, commit, batches, walk })
    }

    /// Checks the tree and every record, as `store` would, and says what they come to.
    pub async fn check(mut self) -> Result<Usage> {
        let mut usage = Usage::default();
        while let Some(batch) = self.batches.recv().await {
            for difference in batch {
                match difference {
                    Difference::Written { path, cid, block, .. } => {
                        let block =
                            block.ok_or_else(|| load::missing(&path, &cid)).map_err(ImportFailure::of_adoption)?;
                        load::cited_blobs(&path, &cid, &block).map_err(ImportFailure::of_adoption)?;
                        usage.add_block(&block);
                        usage.records += 1;
                    }
                    Difference::Node { block, .. } => usage.add_block(&block),
                    Difference::Deleted { .. } | Difference::Collection(_) => {}
                }
            }
        }
        root_layer(self.walk).map(|_| usage)
    }

    /// Makes it the repository of the account `id`.
    pub async fn store(mut self, tx: &Tx, id: AccountId) -> Result<()> {
        if self.way == Way::Replace {
            lifecycle::delete(tx, id).await?;
            blob::adopt::forget_references(tx, id).await?;
        }
        let mut loader = Loader::begin(tx, id, self.commit.head.rev, None).await?;
        while let Some(batch) = self.batches.recv().await {
            loader.load(batch).await.map_err(ImportFailure::of_adoption)?;
        }
        self.commit.head.root_layer = root_layer(self.walk)?;
        loader.flush().await?;
        let (mut growth, _) = loader.finish().await?;
        if self.way == Way::Advance {
            return lifecycle::advance(Lock::take(tx, id).await?, &self.commit, growth).await.map(drop);
        }
        growth.add_block(&self.commit.block);
        lifecycle::insert(tx, id, &self.commit, growth).await
    }
}

/// Lifts the takedown of each of the account's records.
pub async fn clear_takedowns(tx: &Tx, id: AccountId) -> Result<()> {
    let sql = "UPDATE records SET takedown_ref = NULL WHERE repo_id = $1 AND takedown_ref IS NOT NULL";
    tx.execute(sql, &[&id]).await.map(drop)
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
