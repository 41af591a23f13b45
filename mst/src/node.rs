//! One node, in memory and as a block.

use std::sync::Arc;

use codec::{
    Cid,
    cbor::{self, Reader, Writer},
};

use crate::{Error, MAX_NODE_ENTRIES, check_key, common_prefix, layer_of};

/// A subtree.
#[derive(Clone, Default)]
pub(crate) enum Link {
    #[default]
    Empty,
    Stored(Cid),
    Loaded(Arc<Node>),
}

#[derive(Clone, Default)]
pub(crate) struct Node {
    pub left: Link,
    pub entries: Vec<Entry>,
    /// Absent while an edit has the node open.
    pub sealed: Option<Sealed>,
    /// Bytes of memory that the node and its loaded descendants hold.
    pub weight: usize,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Arc<str>,
    pub value: Cid,
    pub right: Link,
}

#[derive(Clone)]
pub(crate) struct Sealed {
    pub cid: Cid,
    pub block: Arc<[u8]>,
}

impl Link {
    /// A link to `node`, or none if there is nothing in or below it.
    pub fn to(node: Node) -> Self {
        if node.is_empty() { Self::Empty } else { Self::Loaded(Arc::new(node)) }
    }

    pub fn node(&self) -> Result<Option<&Node>, Error> {
        match self {
            Self::Empty => Ok(None),
            Self::Stored(cid) => Err(Error::Missing(*cid)),
            Self::Loaded(node) => Ok(Some(node)),
        }
    }

    pub fn cid(&self) -> Option<&Cid> {
        match self {
            Self::Empty => None,
            Self::Stored(cid) => Some(cid),
            Self::Loaded(node) => Some(&node.sealed().cid),
        }
    }

    pub fn weight(&self) -> usize {
        if let Self::Loaded(node) = self { node.weight } else { 0 }
    }

    /// The value of `key` in this subtree.
    pub fn get(&self, key: &str) -> Result<Option<Cid>, Error> {
        let Some(node) = self.node()? else { return Ok(None) };
        match node.search(key) {
            Ok(found) => Ok(Some(node.entries[found].value)),
            Err(gap) => node.child(gap).get(key),
        }
    }
}

impl Node {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && matches!(self.left, Link::Empty)
    }

    pub fn sealed(&self) -> &Sealed {
        self.sealed.as_ref().expect("only an edit holds open nodes")
    }

    /// The index of the entry for `key`, or else of the gap where it would be. Gap `n` is left of entry `n`.
    pub fn search(&self, key: &str) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| (*entry.key).cmp(key))
    }

    pub fn gaps(&self) -> std::ops::Range<usize> {
        0..self.entries.len() + 1
    }

    pub fn child(&self, gap: usize) -> &Link {
        gap.checked_sub(1).map_or(&self.left, |entry| &self.entries[entry].right)
    }

    pub fn child_mut(&mut self, gap: usize) -> &mut Link {
        gap.checked_sub(1).map_or(&mut self.left, |entry| &mut self.entries[entry].right)
    }

    pub fn key_left_of(&self, gap: usize) -> Option<&Arc<str>> {
        gap.checked_sub(1).map(|entry| &self.entries[entry].key)
    }

    /// Those of the sorted `keys` that lie in `gap` or at either end of it.
    pub fn touching<'k, 's>(&self, gap: usize, keys: &'k [&'s str]) -> &'k [&'s str] {
        let start = self.key_left_of(gap).map_or(0, |left| keys.partition_point(|key| *key < &**left));
        let keys = &keys[start..];
        &keys[..self.entries.get(gap).map_or(keys.len(), |right| keys.partition_point(|key| *key <= &*right.key))]
    }

    /// Brings `weight` up to date with the children's.
    pub fn weigh(&mut self) {
        const ARC: usize = 2 * size_of::<usize>();
        let below: usize = self.entries.iter().map(|entry| ARC + entry.key.len() + entry.right.weight()).sum();
        let own = 2 * ARC + size_of::<Self>() + self.entries.capacity() * size_of::<Entry>();
        self.weight = own + self.sealed().block.len() + self.left.weight() + below;
    }

    /// Replaces `out` with the node's block. Its children must be sealed.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<Cid, Error> {
        if self.entries.len() > MAX_NODE_ENTRIES {
            return Err(Error::TooWide);
        }
        out.clear();
        let mut writer = Writer::new(out);
        writer.map(2).text("e").array(self.entries.len());
        let mut previous = "";
        for Entry { key, value, right } in &self.entries {
            let shared = common_prefix(previous, key);
            writer.map(4).text("k").bytes(&key.as_bytes()[shared..]).text("p").int(shared as i64);
            writer.text("t").link_or_null(right.cid()).text("v").link(value);
            previous = key;
        }
        writer.text("l").link_or_null(self.left.cid());
        Ok(Cid::of_cbor(out))
    }

    /// Reads a node and gives its layer. `layer` is the one below its parent's, or `None` for a root. Only the one
    /// canonical encoding is accepted.
    pub fn decode(cid: Cid, block: &[u8], layer: Option<u8>) -> Result<(Self, u8), Error> {
        let node = Self::read(Reader::new(block)).map_err(|fault| match fault {
            Fault::Encoding(error) => Error::Encoding(cid, error),
            Fault::Shape(why) => Error::Shape(cid, why),
            Fault::Limit(error) => error,
        })?;
        let require = |holds: bool, why| if holds { Ok(()) } else { Err(Error::Shape(cid, why)) };
        let layer = if let Some(layer) = layer {
            require(!node.is_empty(), "only the root may be empty")?;
            layer
        } else {
            require(node.is_empty() || !node.entries.is_empty(), "a root with a child must have a key")?;
            node.entries.first().map_or(0, |entry| layer_of(&entry.key))
        };
        require(node.entries.iter().all(|entry| layer_of(&entry.key) == layer), "a key is on the wrong layer")?;
        require(layer > 0 || node.gaps().all(|gap| node.child(gap).cid().is_none()), "a leaf has a child")?;
        Ok((node, layer))
    }

    fn read(mut reader: Reader) -> Result<Self, Fault> {
        let require = |holds: bool, why| if holds { Ok(()) } else { Err(Fault::Shape(why)) };
        let link = |cid: Option<Cid>| match cid {
            Some(cid) if cid.is_raw() => Err(Fault::Shape("a child is not DAG-CBOR")),
            cid => Ok(cid.map_or(Link::Empty, Link::Stored)),
        };
        require(reader.map()? == 2, "it must have the fields `e` and `l`")?;
        let count = reader.key("e")?.array()?;
        if count > MAX_NODE_ENTRIES {
            return Err(Fault::Limit(Error::TooWide));
        }
        let mut entries: Vec<Entry> = Vec::with_capacity(count);
        let mut buffer = Vec::with_capacity(64);
        for _ in 0..count {
            require(reader.map()? == 4, "an entry must have the fields `k`, `p`, `t` and `v`")?;
            let suffix = reader.key("k")?.bytes()?;
            let shared = usize::try_from(reader.key("p")?.int()?).unwrap_or(usize::MAX);
            buffer.truncate(shared);
            buffer.extend_from_slice(suffix);
            let key = str::from_utf8(&buffer).map_err(|_| Fault::Shape("a key is not text"))?;
            check_key(key).map_err(Fault::Limit)?;
            let previous = entries.last().map_or("", |entry| &entry.key);
            require(previous < key, "its keys are out of order")?;
            require(common_prefix(previous, key) == shared, "a key's prefix length is wrong")?;
            let right = link(reader.key("t")?.link_or_null()?)?;
            entries.push(Entry { key: key.into(), value: reader.key("v")?.link()?, right });
        }
        let left = link(reader.key("l")?.link_or_null()?)?;
        reader.finish()?;
        Ok(Self { left, entries, ..Self::default() })
    }
}

/// An [`Error`] that does not know its node yet.
enum Fault {
    Encoding(cbor::Error),
    Shape(&'static str),
    Limit(Error),
}

impl From<cbor::Error> for Fault {
    fn from(error: cbor::Error) -> Self {
        Self::Encoding(error)
    }
}
