//! What differs between two whole trees, found in one pass over both.

use std::{cell::Cell, cmp::Ordering, mem, sync::Arc};

use bytes::Bytes;
use codec::{Cid, Nsid, RecordKey};
use mst::{Step, Walk};
use tokio::sync::mpsc;

use super::failure::{ImportFailure, malformed};
use crate::base::error::{Error, Result};

const BATCH_BYTES: usize = 2 << 20;

pub enum Difference {
    /// A node that comes or goes. Where one replaces another, the old one goes first.
    Node {
        layer: u8,
        left_key: Arc<str>,
        block: Bytes,
        comes: bool,
    },
    /// An archive that is a difference may leave out the block of a record that the repository has elsewhere.
    Written {
        path: Arc<str>,
        cid: Cid,
        block: Option<Bytes>,
        replaces: bool,
    },
    Deleted {
        path: Arc<str>,
    },
    /// One of the collections of the new tree, changed or not.
    Collection(String),
}

/// Checks the tree at `new`, sends how it differs from the one at `old`, if any, and returns the layer of its root.
pub fn compare(
    blocks: impl Fn(&Cid) -> Result<Option<Bytes>>,
    old: Option<Cid>,
    new: Cid,
    sender: &mpsc::Sender<Vec<Difference>>,
) -> Result<u8, ImportFailure> {
    let unreadable = Cell::new(None);
    let source = |cid: &Cid| blocks(cid).map_err(|error| unreadable.set(Some(error))).ok().flatten();
    let mut olds = old.map(|old| Walk::new(old, source)).into_iter().flatten();
    let mut news = Walk::new(new, source);
    let mut next_old = || olds.next().transpose().map_err(|error| unreadable.take().unwrap_or(Error::internal(error)));
    let mut next_new =
        || news.next().transpose().map_err(|error| unreadable.take().map_or(malformed(error), ImportFailure::Other));

    let mut old = next_old()?;
    let mut new = next_new()?;
    let Some(Step::Node { layer: root_layer, .. }) = new else {
        return Err(Error::internal("a walk had no root").into());
    };
    let mut out = DifferenceSender { sender, batch: Vec::new(), bytes: 0, collection: String::new() };
    loop {
        let order = match (&old, &new) {
            (Some(old), Some(new)) => old.place().cmp(&new.place()),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return Ok(out.send().map(|()| root_layer)?),
        };
        let before = if order.is_le() { mem::replace(&mut old, next_old()?) } else { None };
        let after = if order.is_ge() { mem::replace(&mut new, next_new()?) } else { None };
        if let Some(Step::Key { key, .. }) = &after {
            out.check_path(key)?;
        }
        if before.as_ref().map(Step::cid) == after.as_ref().map(Step::cid) {
            continue;
        }
        let replaces = before.is_some();
        match before {
            Some(Step::Node { layer, left_key, block, .. }) => {
                out.push(block.len(), Difference::Node { layer, left_key, block, comes: false })?;
            }
            Some(Step::Key { key, .. }) if after.is_none() => out.push(key.len(), Difference::Deleted { path: key })?,
            _ => {}
        }
        match after {
            Some(Step::Node { layer, left_key, block, .. }) => {
                out.push(block.len(), Difference::Node { layer, left_key, block, comes: true })?;
            }
            Some(Step::Key { key, value }) => {
                let block = blocks(&value)?;
                let bytes = key.len() + block.as_ref().map_or(0, Bytes::len);
                out.push(bytes, Difference::Written { path: key, cid: value, block, replaces })?;
            }
            None => {}
        }
    }
}

struct DifferenceSender<'a> {
    sender: &'a mpsc::Sender<Vec<Difference>>,
    batch: Vec<Difference>,
    bytes: usize,
    /// That of the last key.
    collection: String,
}

impl DifferenceSender<'_> {
    /// The keys of a collection are adjacent, so each collection is checked and sent once.
    fn check_path(&mut self, path: &str) -> Result<(), ImportFailure> {
        let refusal = |error| malformed(format_args!("{path:?} is not the path of a record: {error}"));
        let (collection, rkey) = path.split_once('/').unwrap_or((path, ""));
        RecordKey::check(rkey).map_err(refusal)?;
        if collection != self.collection || collection.is_empty() {
            Nsid::check(collection).map_err(refusal)?;
            self.collection = collection.to_owned();
            self.push(collection.len(), Difference::Collection(collection.to_owned()))?;
        }
        Ok(())
    }

    fn push(&mut self, bytes: usize, difference: Difference) -> Result<()> {
        self.batch.push(difference);
        self.bytes += size_of::<Difference>() + bytes;
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<()> {
        self.bytes = 0;
        self.sender.blocking_send(mem::take(&mut self.batch)).map_err(|_| Error::internal("the import was abandoned"))
    }
}
