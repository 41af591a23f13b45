//! Building a whole tree in one pass.

use std::{mem, sync::Arc};

use codec::Cid;

use crate::{
    Error, MAX_NODE_ENTRIES, Position, Tree, check_key, layer_of,
    node::{Entry, Link, Node},
};

/// Builds a tree from keys in ascending order, holding one node per layer. Each finished node goes to `sink`,
/// children before their parent.
pub struct Builder<F> {
    sink: F,
    /// The unfinished node of each layer, after the key left of it.
    open: Vec<(Arc<str>, Node)>,
    last_key: Arc<str>,
    buffer: Vec<u8>,
}

impl<F: FnMut(Position, &Cid, &[u8])> Builder<F> {
    pub fn new(sink: F) -> Self {
        Self { sink, open: vec![Default::default()], last_key: Arc::default(), buffer: Vec::new() }
    }

    pub fn push(&mut self, key: &str, value: Cid) -> Result<(), Error> {
        check_key(key)?;
        if key <= &*self.last_key {
            return Err(Error::Unsorted);
        }
        self.last_key = key.into();
        let layer = layer_of(key);
        self.open.resize_with(self.open.len().max(usize::from(layer) + 1), Default::default);
        self.close_below(layer)?;
        let (_, node) = &mut self.open[usize::from(layer)];
        if node.entries.len() == MAX_NODE_ENTRIES {
            return Err(Error::TooWide);
        }
        node.entries.push(Entry { key: self.last_key.clone(), value, right: Link::Empty });
        Ok(())
    }

    /// Finishes the nodes on the right edge. None of the tree returned is loaded.
    pub fn finish(mut self) -> Result<Tree, Error> {
        let top = (self.open.len() - 1) as u8;
        self.close_below(top)?;
        Ok(Tree::stored(self.emit(top)?, top))
    }

    fn close_below(&mut self, top: u8) -> Result<(), Error> {
        for layer in 0..top {
            let index = usize::from(layer);
            if !self.open[index].1.is_empty() {
                let cid = self.emit(layer)?;
                let (_, parent) = &mut self.open[index + 1];
                *parent.child_mut(parent.entries.len()) = Link::Stored(cid);
            }
            self.open[index].0 = self.last_key.clone();
        }
        Ok(())
    }

    fn emit(&mut self, layer: u8) -> Result<Cid, Error> {
        let (left_key, node) = &mut self.open[usize::from(layer)];
        let cid = mem::take(node).encode(&mut self.buffer)?;
        (self.sink)(Position { layer, left_key }, &cid, &self.buffer);
        Ok(cid)
    }
}
