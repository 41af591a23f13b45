//! The Merkle Search Tree of AT Protocol repositories. It does no I/O: a [`Tree`] names the nodes that it lacks.
//!
//! A key's hash decides its layer, so the same keys always make the same tree. A node is therefore also known by its
//! [`Position`], which most writes leave alone, and storage can update nodes in place.
//!
//! One idea covers the hard cases. The *cover* of a key is every node whose range holds the key or ends at it: the
//! path to the key, and below it the paths to its two neighbours. A write reads and changes only the cover of its
//! key, and the covers of a commit's keys are its Sync 1.1 proof, whatever the order in which it is undone.

mod build;
mod diff;
mod edit;
mod node;
mod tree;
mod walk;

use std::{collections::HashMap, sync::Arc};

pub use build::Builder;
use codec::{Cid, cbor};
pub use diff::Change;
pub use edit::{Edit, Op};
use sha2::{Digest, Sha256};
pub use tree::Tree;
pub use walk::{Step, Walk};

/// The most keys that one node may hold. Nodes average four, and chance makes one this wide once in 10^32, so only
/// keys that were mined to share a layer reach it.
pub const MAX_NODE_ENTRIES: usize = 256;

/// The longest key, in bytes.
pub const MAX_KEY_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("tree node {0} is missing")]
    Missing(Cid),
    #[error("tree node {0} is malformed: {1}")]
    Encoding(Cid, cbor::Error),
    #[error("tree node {0} is malformed: {1}")]
    Shape(Cid, &'static str),
    #[error("a tree node would hold more than {MAX_NODE_ENTRIES} keys")]
    TooWide,
    #[error("a key must have 1 to {MAX_KEY_BYTES} bytes")]
    KeyLength,
    #[error("keys must be in ascending order")]
    Unsorted,
    #[error("an operation disagrees with the tree")]
    Mismatch,
}

/// Where a node is in its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position<'a> {
    /// Leaves are on layer 0.
    pub layer: u8,
    /// The key just left of the node's subtree; empty on the tree's left edge.
    pub left_key: &'a str,
}

/// Blocks from anywhere, known by their hashes, so that a tree takes only the ones that it names.
#[derive(Default)]
pub struct Blocks<'a>(HashMap<Cid, &'a [u8]>);

impl<'a> Blocks<'a> {
    pub fn get(&self, cid: &Cid) -> Option<&'a [u8]> {
        self.0.get(cid).copied()
    }
}

impl<'a> FromIterator<&'a [u8]> for Blocks<'a> {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(blocks: I) -> Self {
        Self(blocks.into_iter().map(|block| (Cid::of_cbor(block), block)).collect())
    }
}

/// The layer of a key: half the number of leading zero bits in its hash.
pub fn layer_of(key: &str) -> u8 {
    let hash = Sha256::digest(key);
    let zero_bytes = hash.iter().take_while(|&&byte| byte == 0).count();
    let zero_bits = hash.get(zero_bytes).map_or(0, |byte| byte.leading_zeros() as usize);
    (zero_bytes * 4 + zero_bits / 2) as u8
}

/// The keys in a node below the root, or in the root if `layer` is `None`.
/// Its children are at these, and at its own left key.
pub fn keys_of(block: &[u8], layer: Option<u8>) -> Result<impl Iterator<Item = Arc<str>> + use<>, Error> {
    let (node, _) = node::Node::decode(Cid::of_cbor(block), block, layer)?;
    Ok(node.entries.into_iter().map(|entry| entry.key))
}

/// How many leading bytes two keys share.
pub fn common_prefix(left: &str, right: &str) -> usize {
    left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count()
}

fn check_key(key: &str) -> Result<(), Error> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) { Ok(()) } else { Err(Error::KeyLength) }
}
