//! Reading and checking a whole tree in one pass.

use std::{cmp::Reverse, mem, sync::Arc, vec};

use codec::Cid;

use crate::{
    Error,
    node::{Entry, Link, Node},
};

/// Visits a tree in the streamable order of a CAR file: a node, then its children and keys from left to right. It
/// holds one node per layer, and ends without an error only if the tree is the canonical one for its keys.
pub struct Walk<F> {
    source: F,
    /// The node to enter next, and its layer unless it is the root.
    next: Option<(Cid, Option<u8>)>,
    /// For each node entered, its layer and the entries still to visit.
    stack: Vec<(u8, vec::IntoIter<Entry>)>,
    last_key: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step<B> {
    Node { layer: u8, left_key: Arc<str>, cid: Cid, block: B },
    Key { key: Arc<str>, value: Cid },
}

impl<B> Step<B> {
    /// Ascends along any walk, and is equal for the same key or position, so that two walks can be merged.
    pub fn place(&self) -> (&str, Option<Reverse<u8>>) {
        match self {
            Self::Node { layer, left_key, .. } => (left_key, Some(Reverse(*layer))),
            Self::Key { key, .. } => (key, None),
        }
    }

    pub fn cid(&self) -> &Cid {
        let (Self::Node { cid, .. } | Self::Key { value: cid, .. }) = self;
        cid
    }
}

impl<B: AsRef<[u8]>, F: FnMut(&Cid) -> Option<B>> Walk<F> {
    /// `source` gives the block of a CID, which it has checked against that CID.
    pub fn new(root: Cid, source: F) -> Self {
        Self { source, next: Some((root, None)), stack: Vec::new(), last_key: Arc::default() }
    }

    fn step(&mut self) -> Result<Option<Step<B>>, Error> {
        if let Some((cid, layer)) = self.next.take() {
            let block = (self.source)(&cid).ok_or(Error::Missing(cid))?;
            let (node, layer) = Node::decode(cid, block.as_ref(), layer)?;
            self.descend(&node.left, layer);
            self.stack.push((layer, node.entries.into_iter()));
            return Ok(Some(Step::Node { layer, left_key: self.last_key.clone(), cid, block }));
        }
        while let Some((layer, entries)) = self.stack.last_mut() {
            let layer = *layer;
            if let Some(Entry { key, value, right }) = entries.next() {
                if mem::replace(&mut self.last_key, key.clone()) >= key {
                    return Err(Error::Unsorted);
                }
                self.descend(&right, layer);
                return Ok(Some(Step::Key { key, value }));
            }
            self.stack.pop();
        }
        Ok(None)
    }

    fn descend(&mut self, child: &Link, parent_layer: u8) {
        self.next = child.cid().map(|cid| (*cid, Some(parent_layer - 1)));
    }
}

impl<B: AsRef<[u8]>, F: FnMut(&Cid) -> Option<B>> Iterator for Walk<F> {
    type Item = Result<Step<B>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step().inspect_err(|_| self.stack.clear()).transpose()
    }
}
