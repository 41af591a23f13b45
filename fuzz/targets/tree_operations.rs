//! Edits of a partly loaded tree keep it equal to a map and to a build from scratch, and every commit inverts.
//!
//! Each two bytes of an input are a key and what to do with it.
#![no_main]

use std::collections::BTreeMap;

use codec::Cid;
use fuzz::model::{self, Records, Rows};
use libfuzzer_sys::fuzz_target;
use mst::{Blocks, Op, Tree};

const VALUE: u8 = 0b11;
const ENDS_COMMIT: u8 = 0b100;

fuzz_target!(init: fuzz::sow("tree_operations", [4, 40].map(seed)), |input: &[u8]| check(input));

/// Creates keys, then deletes them one at a time.
fn seed(keys: u8) -> Vec<u8> {
    [1, ENDS_COMMIT].into_iter().flat_map(|action| (0..keys).flat_map(move |key| [key * 5, action])).collect()
}

fn check(input: &[u8]) {
    let mut records = Records::new();
    let (mut tree, mut rows) = model::build(&records);
    for commit in input.as_chunks::<2>().0.split_inclusive(|[_, action]| action & ENDS_COMMIT != 0).take(16) {
        let write = |&[key, action]: &[u8; 2]| {
            let value = (action & VALUE != 0).then(|| Cid::of_cbor(&[action & VALUE]));
            (format!("c{}/{key}", key % 3), value)
        };
        let writes: Vec<_> = commit.iter().map(write).collect();
        tree = apply(&tree, &writes, &mut records, &mut rows);
    }
    let (expected, expected_rows) = model::build(&records);
    assert_eq!((tree.root(), tree.layer()), (expected.root(), expected.layer()));
    assert_eq!(rows, expected_rows);
}

fn apply(base: &Tree, writes: &[(String, Option<Cid>)], records: &mut Records, rows: &mut Rows) -> Tree {
    let keys = || writes.iter().map(|(key, _)| key.as_str());
    let mut base = base.clone();
    base.unload_except(keys());
    base.load(keys(), &rows.values().map(Vec::as_slice).collect()).unwrap();

    let (mut edit, mut ops) = (base.edit(), BTreeMap::new());
    for (key, after) in writes {
        let before = match after {
            Some(value) => records.insert(key.clone(), *value),
            None => records.remove(key),
        };
        assert_eq!(edit.set(key, *after), Ok(before));
        ops.entry(key).or_insert(Op { key, before, after: None }).after = *after;
    }
    let tree = edit.finish().unwrap();
    for key in keys() {
        assert_eq!(tree.proof(key, |_, _| {}), Ok(records.get(key).copied()));
        assert_eq!(tree.has_prefix_of(key, 3), Ok(records.keys().any(|other| other[..3] == key[..3])));
    }

    let mut ops: Vec<_> = ops.into_values().filter(|op| op.before != op.after).collect();
    let mut proof = Vec::new();
    tree.covering_proof(ops.iter().map(|op| op.key), |_, block| proof.push(block.to_vec())).unwrap();
    let proof: Blocks = proof.iter().map(Vec::as_slice).collect();
    for _ in 0..2 {
        assert_eq!(Tree::invert(tree.root(), &ops, &proof), Ok(base.root()));
        ops.reverse();
    }

    let store = |change: mst::Change| {
        let position = (change.position.layer, change.position.left_key.to_owned());
        assert_eq!(rows.remove(&position).as_deref(), change.before);
        rows.extend(change.after.map(|block| (position, block.to_vec())));
    };
    tree.diff(&base, store).unwrap();
    tree
}
