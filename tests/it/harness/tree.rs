//! A Merkle Search Tree that shares no code with the server's: it flattens a tree, and builds one from scratch.

use ipld_core::cid::Cid;
use ipld_core::ipld::Ipld;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::verify::{Car, cid_of};

#[derive(Serialize, Deserialize)]
struct Node {
    e: Vec<Entry>,
    l: Option<Cid>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    k: Ipld,
    p: usize,
    t: Option<Cid>,
    v: Cid,
}

enum Item {
    Leaf {
        key: String,
        value: Cid,
        layer: u32,
    },
    /// A subtree whose block was not supplied.
    Unknown {
        cid: Cid,
        layer: u32,
    },
}

/// As much of a tree as some blocks show, in key order.
pub(super) struct Tree(Vec<Item>);

impl Tree {
    /// Reads the tree, and checks that it is the only one that its keys allow.
    pub fn load(car: &Car, root: Cid) -> Self {
        let mut tree = Self(Vec::new());
        tree.flatten(car, root, None);
        assert!(tree.leaves().is_sorted_by(|a, b| a.0 < b.0), "the tree's keys are out of order");
        assert_eq!(tree.root(), root, "the tree is not in canonical form");
        tree
    }

    pub fn leaves(&self) -> impl Iterator<Item = (&str, Cid)> {
        self.0.iter().filter_map(|item| match item {
            Item::Leaf { key, value, .. } => Some((key.as_str(), *value)),
            Item::Unknown { .. } => None,
        })
    }

    pub fn is_whole(&self) -> bool {
        self.leaves().count() == self.0.len()
    }

    /// The key's value or its absence, either of which the blocks must prove.
    pub fn get(&self, key: &str) -> Option<Cid> {
        self.find(key).ok().and_then(|_| self.leaves().find(|leaf| leaf.0 == key)).map(|leaf| leaf.1)
    }

    pub fn set(&mut self, key: &str, value: Option<Cid>) {
        let leaf = value.map(|value| Item::Leaf { key: key.to_owned(), value, layer: layer_of(key) });
        let range = self.find(key).map_or_else(|gap| gap..gap, |at| at..at + 1);
        self.0.splice(range, leaf);
    }

    pub fn root(&self) -> Cid {
        let layers = self.0.iter().map(|(Item::Leaf { layer, .. } | Item::Unknown { layer, .. })| *layer);
        build(&self.0, layers.max().unwrap_or(0))
    }

    fn find(&self, wanted: &str) -> Result<usize, usize> {
        let next = self.0.iter().position(|item| matches!(item, Item::Leaf { key, .. } if key.as_str() >= wanted));
        let at = next.unwrap_or(self.0.len());
        if matches!(self.0.get(at), Some(Item::Leaf { key, .. }) if key == wanted) {
            return Ok(at);
        }
        assert!(!matches!(self.0[..at].last(), Some(Item::Unknown { .. })), "the blocks do not cover {wanted}");
        Err(at)
    }

    fn flatten(&mut self, car: &Car, cid: Cid, layer: Option<u32>) {
        let Some(block) = car.blocks.get(&cid) else {
            return self.0.push(Item::Unknown { cid, layer: layer.expect("the tree's root is missing") });
        };
        let node: Node = serde_ipld_dagcbor::from_slice(block).expect("a tree node");
        let mut key = Vec::new();
        let keys = node.e.iter().map(|entry| {
            let Ipld::Bytes(suffix) = &entry.k else { panic!("a tree key is not bytes") };
            key = [&key[..entry.p], suffix].concat();
            String::from_utf8(key.clone()).unwrap()
        });
        let keys: Vec<String> = keys.collect();
        let layer = layer.or(keys.first().map(|key| layer_of(key))).unwrap_or(0);
        let descend = |tree: &mut Self, child: Option<Cid>| {
            if let Some(child) = child {
                tree.flatten(car, child, Some(layer.checked_sub(1).expect("a subtree below layer 0")));
            }
        };
        descend(self, node.l);
        for (entry, key) in node.e.iter().zip(keys) {
            self.0.push(Item::Leaf { layer: layer_of(&key), key, value: entry.v });
            descend(self, entry.t);
        }
    }
}

fn build(items: &[Item], layer: u32) -> Cid {
    if let [Item::Unknown { cid, layer: own }] = items
        && *own == layer
    {
        return *cid;
    }
    let subtree = |items: &[Item]| {
        (!items.is_empty()).then(|| build(items, layer.checked_sub(1).expect("the blocks lack a node that changes")))
    };
    let here = |item: &Item| matches!(item, Item::Leaf { layer: own, .. } if *own == layer);
    let mut subtrees = items.split(here).map(subtree);
    let mut node = Node { l: subtrees.next().flatten(), e: Vec::new() };
    let mut previous = "";
    for (item, t) in items.iter().filter(|item| here(item)).zip(subtrees) {
        let Item::Leaf { key, value, .. } = item else { unreachable!() };
        let p = previous.bytes().zip(key.bytes()).take_while(|(a, b)| a == b).count();
        node.e.push(Entry { k: Ipld::Bytes(key.as_bytes()[p..].to_vec()), p, t, v: *value });
        previous = key;
    }
    cid_of(&serde_ipld_dagcbor::to_vec(&node).unwrap())
}

fn layer_of(key: &str) -> u32 {
    u128::from_be_bytes(Sha256::digest(key)[..16].try_into().unwrap()).leading_zeros() / 2
}
