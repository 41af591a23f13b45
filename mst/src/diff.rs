//! What storage that keys nodes by position must write to go from one version to another.

use std::cmp::Ordering;

use crate::{Error, Position, Tree, node::Link};

/// The net change at one position: the block that was there, and the one that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    pub position: Position<'a>,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

/// Subtrees on one layer, from left to right.
type Row<'a> = Vec<(Position<'a>, &'a Link)>;

impl Tree {
    /// Gives each position whose node differs between `older` and this version, once. A node that moved is two
    /// changes. Both versions must hold the covers of the keys in which they differ.
    pub fn diff<'a>(&'a self, older: &'a Self, mut each: impl FnMut(Change<'a>)) -> Result<(), Error> {
        let [mut old, mut new, mut old_below, mut new_below] = [(); 4].map(|()| Row::with_capacity(16));
        for layer in (0..=self.layer.max(older.layer)).rev() {
            for (tree, row) in [(older, &mut old), (self, &mut new)] {
                if tree.layer == layer {
                    row.push((Position { layer, left_key: "" }, &tree.root));
                }
            }
            let mut olds = old.iter().peekable();
            let mut news = new.iter().peekable();
            loop {
                let (position, order) = match (olds.peek(), news.peek()) {
                    (Some(old), Some(new)) => (old.0.min(new.0), old.0.cmp(&new.0)),
                    (Some(old), None) => (old.0, Ordering::Less),
                    (None, Some(new)) => (new.0, Ordering::Greater),
                    (None, None) => break,
                };
                let before = olds.next_if(|_| order.is_le()).map(|(_, link)| *link);
                let after = news.next_if(|_| order.is_ge()).map(|(_, link)| *link);
                if before.and_then(Link::cid) != after.and_then(Link::cid) {
                    let before = expand(before, position, &mut old_below)?;
                    each(Change { position, before, after: expand(after, position, &mut new_below)? });
                }
            }
            old.clear();
            new.clear();
            old.append(&mut old_below);
            new.append(&mut new_below);
        }
        Ok(())
    }
}

/// Adds a node's children to the row below, and gives its block.
fn expand<'a>(link: Option<&'a Link>, position: Position<'a>, below: &mut Row<'a>) -> Result<Option<&'a [u8]>, Error> {
    let Some(node) = link.map_or(Ok(None), Link::node)? else { return Ok(None) };
    let children = node.gaps().map(|gap| (position.child(node, gap), node.child(gap)));
    below.extend(children.filter(|(_, child)| !matches!(child, Link::Empty)));
    Ok(Some(&node.sealed().block))
}
