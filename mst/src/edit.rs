//! Changing a tree, and undoing a commit.

use std::{mem, sync::Arc};

use codec::Cid;

use crate::{
    Blocks, Error, Tree, check_key, layer_of,
    node::{Entry, Link, Node, Sealed},
};

/// Changes on their way to a new version of a tree. The version that they started from is untouched, and nothing is
/// encoded or hashed before [`finish`](Self::finish). After an error, drop the edit.
#[derive(Default)]
pub struct Edit {
    root: Link,
    layer: u8,
}

/// What a commit did to one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Op<'a> {
    pub key: &'a str,
    pub before: Option<Cid>,
    pub after: Option<Cid>,
}

impl Tree {
    pub fn edit(&self) -> Edit {
        match &self.root {
            Link::Loaded(node) if node.is_empty() => Edit::default(),
            root => Edit { root: root.clone(), layer: self.layer },
        }
    }

    /// Undoes `ops` in the order given, on the tree at `root`, from a commit's own `blocks`. Returns the root before.
    pub fn invert(root: Cid, ops: &[Op], blocks: &Blocks) -> Result<Cid, Error> {
        let mut tree = Self::open(root, blocks)?;
        tree.load(ops.iter().map(|op| op.key), blocks)?;
        let mut edit = tree.edit();
        for op in ops {
            if edit.set(op.key, op.before)? != op.after {
                return Err(Error::Mismatch);
            }
        }
        match edit.root {
            // The smallest proofs leave out an old root that the commit only moved down.
            Link::Stored(root) => Ok(root),
            _ => Ok(edit.finish()?.root()),
        }
    }
}

impl Edit {
    pub fn get(&self, key: &str) -> Result<Option<Cid>, Error> {
        self.root.get(key)
    }

    /// Inserts or updates `key`, or deletes it if `value` is `None`. Returns the value that it had.
    pub fn set(&mut self, key: &str, value: Option<Cid>) -> Result<Option<Cid>, Error> {
        check_key(key)?;
        match value {
            Some(value) => self.insert(key, value),
            None => self.remove(key),
        }
    }

    /// Encodes and hashes each changed node, once.
    pub fn finish(mut self) -> Result<Tree, Error> {
        if self.root.node()?.is_none() {
            self.root = Link::Loaded(Arc::default());
        }
        seal(&mut self.root, &mut Vec::with_capacity(2048))?;
        Ok(Tree { root: self.root, layer: self.layer })
    }

    fn insert(&mut self, key: &str, value: Cid) -> Result<Option<Cid>, Error> {
        let key_layer = layer_of(key);
        while self.layer < key_layer {
            self.root = Link::to(Node { left: mem::take(&mut self.root), ..Node::default() });
            self.layer += 1;
        }
        let mut link = &mut self.root;
        let mut layer = self.layer;
        loop {
            let node = open(link)?;
            match node.search(key) {
                Ok(found) => return Ok(Some(mem::replace(&mut node.entries[found].value, value))),
                Err(gap) if layer == key_layer => {
                    let right = split(node.child_mut(gap), key)?;
                    node.entries.insert(gap, Entry { key: key.into(), value, right });
                    return Ok(None);
                }
                Err(gap) => (link, layer) = (node.child_mut(gap), layer - 1),
            }
        }
    }

    fn remove(&mut self, key: &str) -> Result<Option<Cid>, Error> {
        let removed = remove(&mut self.root, key)?;
        while let Link::Loaded(node) = &self.root
            && node.entries.is_empty()
        {
            (self.root, self.layer) = (node.left.clone(), self.layer - 1);
        }
        if matches!(self.root, Link::Empty) {
            self.layer = 0;
        }
        Ok(removed)
    }
}

/// The node at `link`, made if there is none and copied if another version shares it.
fn open(link: &mut Link) -> Result<&mut Node, Error> {
    match link {
        Link::Stored(cid) => Err(Error::Missing(*cid)),
        Link::Empty => {
            *link = Link::Loaded(Arc::default());
            open(link)
        }
        Link::Loaded(node) => {
            let node = Arc::make_mut(node);
            node.sealed = None;
            Ok(node)
        }
    }
}

fn drop_if_empty(link: &mut Link) {
    if matches!(link, Link::Loaded(node) if node.is_empty()) {
        *link = Link::Empty;
    }
}

/// Takes from a subtree everything right of `key`, which it does not hold.
fn split(link: &mut Link, key: &str) -> Result<Link, Error> {
    if matches!(link, Link::Empty) {
        return Ok(Link::Empty);
    }
    let node = open(link)?;
    let (Ok(gap) | Err(gap)) = node.search(key);
    let left = split(node.child_mut(gap), key)?;
    let right = Node { left, entries: node.entries.split_off(gap), ..Node::default() };
    drop_if_empty(link);
    Ok(Link::to(right))
}

/// Appends to a subtree its right-hand neighbour on the same layer.
fn join(link: &mut Link, mut right: Link) -> Result<(), Error> {
    if matches!(link, Link::Empty) {
        *link = right;
    } else if !matches!(right, Link::Empty) {
        let node = open(link)?;
        let right = open(&mut right)?;
        join(node.child_mut(node.entries.len()), mem::take(&mut right.left))?;
        node.entries.append(&mut right.entries);
    }
    Ok(())
}

fn remove(link: &mut Link, key: &str) -> Result<Option<Cid>, Error> {
    if matches!(link, Link::Empty) {
        return Ok(None);
    }
    let node = open(link)?;
    let removed = match node.search(key) {
        Ok(found) => {
            let entry = node.entries.remove(found);
            join(node.child_mut(found), entry.right)?;
            Some(entry.value)
        }
        Err(gap) => remove(node.child_mut(gap), key)?,
    };
    drop_if_empty(link);
    Ok(removed)
}

fn seal(link: &mut Link, buffer: &mut Vec<u8>) -> Result<(), Error> {
    if let Link::Loaded(node) = link
        && node.sealed.is_none()
    {
        let node = Arc::make_mut(node);
        for gap in node.gaps() {
            seal(node.child_mut(gap), buffer)?;
        }
        node.sealed = Some(Sealed { cid: node.encode(buffer)?, block: buffer.as_slice().into() });
        node.weigh();
    }
    Ok(())
}
