mod limits;
mod properties;
mod vectors;

use std::collections::BTreeMap;

use codec::Cid;
use mst::{Blocks, Builder, Op, Tree};

/// Keys and their values.
type Records = BTreeMap<String, Cid>;
/// Blocks by layer and left key, as a database holds them.
type Rows = BTreeMap<(u8, String), Vec<u8>>;

fn value(seed: u8) -> Cid {
    Cid::of_cbor(&[seed])
}

fn build(records: &Records) -> (Tree, Rows) {
    let mut rows = Rows::new();
    let mut builder = Builder::new(|position, _, block| {
        assert!(rows.insert((position.layer, position.left_key.into()), block.to_vec()).is_none());
    });
    for (key, value) in records {
        builder.push(key, *value).unwrap();
    }
    (builder.finish().unwrap(), rows)
}

fn blocks<'a>(blocks: impl IntoIterator<Item = &'a Vec<u8>>) -> Blocks<'a> {
    blocks.into_iter().map(Vec::as_slice).collect()
}

/// Applies `ops` to `tree`, and gives the new version and its covering proof.
fn commit(tree: &Tree, ops: &[Op]) -> (Tree, BTreeMap<Cid, Vec<u8>>) {
    let mut edit = tree.edit();
    for op in ops {
        assert_eq!(edit.set(op.key, op.after), Ok(op.before));
    }
    let tree = edit.finish().unwrap();
    let mut proof = BTreeMap::new();
    let each = |cid: &Cid, block: &[u8]| assert!(proof.insert(*cid, block.to_vec()).is_none());
    tree.covering_proof(ops.iter().map(|op| op.key), each).unwrap();
    (tree, proof)
}

/// Undoes `ops` in the two orders that consumers use: last first, and deletes first and then by key.
fn assert_inverts(after: Cid, ops: &[Op], proof: &Blocks, before: Cid) {
    let mut ops = ops.to_vec();
    ops.reverse();
    assert_eq!(Tree::invert(after, &ops, proof), Ok(before));
    ops.sort_by_key(|op| (op.after.is_some(), op.key));
    assert_eq!(Tree::invert(after, &ops, proof), Ok(before));
}
