//! A partly loaded tree: loading, unloading, look-ups and proofs.

use std::sync::Arc;

use codec::Cid;
use smallvec::SmallVec;

use crate::{
    Blocks, Edit, Error, Position,
    node::{Link, Node, Sealed},
};

/// One version of a tree, of which any part may be in memory. Versions share their nodes, so a clone is cheap.
#[derive(Clone)]
pub struct Tree {
    pub(crate) root: Link,
    pub(crate) layer: u8,
}

impl Tree {
    /// The tree without keys, which has one empty node.
    pub fn empty() -> Self {
        Edit::default().finish().expect("an empty node is within every limit")
    }

    /// A tree of which nothing is loaded yet.
    pub fn stored(root: Cid, layer: u8) -> Self {
        Self { root: Link::Stored(root), layer }
    }

    /// A tree whose root is among `blocks`, which tells its layer.
    pub fn open(root: Cid, blocks: &Blocks) -> Result<Self, Error> {
        let (node, layer) = read(root, blocks.get(&root).ok_or(Error::Missing(root))?, None)?;
        Ok(Self { root: Link::Loaded(node), layer })
    }

    pub fn root(&self) -> Cid {
        *self.root.cid().expect("a tree has a root node")
    }

    /// The layer of the root.
    pub fn layer(&self) -> u8 {
        self.layer
    }

    /// Bytes of memory that the loaded nodes hold. It takes constant time.
    pub fn weight(&self) -> usize {
        self.root.weight()
    }

    pub fn get(&self, key: &str) -> Result<Option<Cid>, Error> {
        self.root.get(key)
    }

    /// Whether any key starts with the first `prefix_len` bytes of `key`. Only the path to `key` is read, as its
    /// neighbours are on it.
    pub fn has_prefix_of(&self, key: &str, prefix_len: usize) -> Result<bool, Error> {
        let prefix = &key.as_bytes()[..prefix_len.min(key.len())];
        let mut link = &self.root;
        while let Some(node) = link.node()? {
            if node.entries.iter().any(|entry| entry.key.as_bytes().starts_with(prefix)) {
                return Ok(true);
            }
            let (Ok(gap) | Err(gap)) = node.search(key);
            link = node.child(gap);
        }
        Ok(false)
    }

    /// The highest node of the cover of `key` that is not loaded. With none, the key can be written.
    pub fn missing(&self, key: &str) -> Option<Position<'_>> {
        missing(&self.root, Position { layer: self.layer, left_key: "" }, key)
    }

    /// Loads as much of the covers of `keys` as `blocks` has.
    pub fn load<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>, blocks: &Blocks) -> Result<(), Error> {
        load(&mut self.root, self.layer, true, &sorted(keys), blocks)
    }

    /// Lets go of every node but the covers of `keys`.
    pub fn unload_except<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>) {
        unload(&mut self.root, &sorted(keys));
    }

    /// Gives the nodes that prove that `key` is present or absent, from the root down, and returns its value.
    pub fn proof(&self, key: &str, mut each: impl FnMut(&Cid, &[u8])) -> Result<Option<Cid>, Error> {
        let mut link = &self.root;
        while let Some(node) = link.node()? {
            each(&node.sealed().cid, &node.sealed().block);
            match node.search(key) {
                Ok(found) => return Ok(Some(node.entries[found].value)),
                Err(gap) => link = node.child(gap),
            }
        }
        Ok(None)
    }

    /// Gives the root and the covers of `keys`, each node once, parents first. After a commit that wrote those keys,
    /// these are its new nodes and all that undoing it needs.
    pub fn covering_proof<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k str>,
        mut each: impl FnMut(&Cid, &[u8]),
    ) -> Result<(), Error> {
        cover(&self.root, &sorted(keys), &mut each)
    }
}

fn sorted<'k>(keys: impl IntoIterator<Item = &'k str>) -> SmallVec<[&'k str; 4]> {
    let mut keys: SmallVec<_> = keys.into_iter().collect();
    keys.sort_unstable();
    keys
}

fn read(cid: Cid, block: &[u8], layer: Option<u8>) -> Result<(Arc<Node>, u8), Error> {
    let (mut node, layer) = Node::decode(cid, block, layer)?;
    node.sealed = Some(Sealed { cid, block: block.into() });
    node.weigh();
    Ok((Arc::new(node), layer))
}

impl<'a> Position<'a> {
    /// The position of the child in `gap` of the node that is here.
    pub(crate) fn child(self, node: &'a Node, gap: usize) -> Self {
        Self { layer: self.layer.saturating_sub(1), left_key: node.key_left_of(gap).map_or(self.left_key, |key| key) }
    }
}

fn missing<'a>(link: &'a Link, position: Position<'a>, key: &str) -> Option<Position<'a>> {
    let Ok(node) = link.node() else { return Some(position) };
    let node = node?;
    let below = |gap| missing(node.child(gap), position.child(node, gap), key);
    match node.search(key) {
        Ok(found) => below(found).into_iter().chain(below(found + 1)).max(),
        Err(gap) => below(gap),
    }
}

fn load(link: &mut Link, layer: u8, is_root: bool, keys: &[&str], blocks: &Blocks) -> Result<(), Error> {
    if let Link::Stored(cid) = *link
        && let Some(block) = blocks.get(&cid)
    {
        let (node, found) = read(cid, block, (!is_root).then_some(layer))?;
        if found != layer {
            return Err(Error::Shape(cid, "the root is on another layer"));
        }
        *link = Link::Loaded(node);
    }
    if let Link::Loaded(node) = link
        && let Some(below) = layer.checked_sub(1)
    {
        let node = Arc::make_mut(node);
        for gap in node.gaps() {
            let keys = node.touching(gap, keys);
            if !keys.is_empty() {
                load(node.child_mut(gap), below, false, keys, blocks)?;
            }
        }
        node.weigh();
    }
    Ok(())
}

fn unload(link: &mut Link, keys: &[&str]) {
    let Link::Loaded(node) = link else { return };
    if keys.is_empty() {
        *link = Link::Stored(node.sealed().cid);
        return;
    }
    let node = Arc::make_mut(node);
    for gap in node.gaps() {
        let keys = node.touching(gap, keys);
        unload(node.child_mut(gap), keys);
    }
    node.weigh();
}

fn cover(link: &Link, keys: &[&str], each: &mut impl FnMut(&Cid, &[u8])) -> Result<(), Error> {
    let Some(node) = link.node()? else { return Ok(()) };
    each(&node.sealed().cid, &node.sealed().block);
    for gap in node.gaps().filter(|&gap| !matches!(node.child(gap), Link::Empty)) {
        let keys = node.touching(gap, keys);
        if !keys.is_empty() {
            cover(node.child(gap), keys, each)?;
        }
    }
    Ok(())
}
