//! What an owner remembers of a repository: its key, its head, and the part of its tree that was last used.

use std::{collections::BTreeMap, rc::Rc};

use codec::Did;
use mst::{Blocks, Tree};
use protocol::{commit::Head, crypto::SigningKey};

use super::rivalry::Rivalry;
use crate::base::{
    db::AccountId,
    error::{Error, Result},
};

/// Past this, a tree keeps only the paths that were written last.
const TREE_BYTES_MAX: usize = 64 << 10;

/// A repository at one commit. Another node may have moved it on.
#[derive(Clone)]
pub struct Warm {
    pub signer: Rc<Signer>,
    pub head: Head,
    pub tree: Tree,
    /// The writer leaves it here while the repository is idle.
    pub rivalry: Rivalry,
}

pub struct Signer {
    pub id: AccountId,
    pub did: Did,
    pub sealed_key: Vec<u8>,
    pub key: SigningKey,
}

/// A node that is not in memory. It is on this layer, on the way to this path or to a neighbour of it.
pub struct Lacking {
    pub path: String,
    pub layer: u8,
}

impl Warm {
    /// `blocks` are the nodes around `path`.
    pub fn new(signer: Rc<Signer>, head: Head, path: &str, blocks: &Blocks) -> Result<Self> {
        let mut tree = head.tree();
        tree.load([path], blocks)?;
        Ok(Self { signer, head, tree, rivalry: Rivalry::default() })
    }

    /// The nodes that writing `paths` needs and the tree lacks, each once.
    pub fn lacks<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<Lacking> {
        let lacking: BTreeMap<_, _> = paths.filter_map(|path| Some((self.tree.missing(path)?, path))).collect();
        lacking.into_iter().map(|(position, path)| Lacking { path: path.to_owned(), layer: position.layer }).collect()
    }

    /// Takes what `lacks` named from `blocks`, which were read at this head.
    pub fn add(&mut self, lacking: &[Lacking], blocks: &Blocks) -> Result<()> {
        let paths = lacking.iter().map(|node| node.path.as_str());
        self.tree.load(paths.clone(), blocks)?;
        if self.lacks(paths).is_empty() {
            Ok(())
        } else {
            Err(Error::internal(format!("the stored tree of {} does not match its commit", self.signer.did)))
        }
    }

    /// Keeps the tree within its bound. Of the `recent` paths, the last of each collection is where TIDs go next.
    pub fn trim<'a>(&mut self, recent: impl Iterator<Item = &'a str>) {
        if self.tree.weight() > TREE_BYTES_MAX {
            let last: BTreeMap<_, _> = recent.map(|path| (path.split('/').next(), path)).collect();
            self.tree.unload_except(last.into_values().take(8));
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<(Self, Signer)>() + self.signer.sealed_key.len() + self.tree.weight()
    }
}
