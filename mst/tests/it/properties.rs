//! The incremental tree against a bulk build of the same keys.

use std::collections::{BTreeMap, BTreeSet};

use codec::Cid;
use mst::{Op, Step, Tree, Walk};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    test_runner::RngSeed,
};

use crate::{Records, Rows, assert_inverts, blocks, build, commit, value};

fn key() -> impl Strategy<Value = String> {
    (0..3, 0..120).prop_map(|(collection, key)| format!("c{collection}/{key}"))
}

fn records() -> impl Strategy<Value = Records> {
    let entry = || (key(), (0..4u8).prop_map(value));
    prop_oneof![vec(entry(), 0..4), vec(entry(), 0..200)].prop_map(Records::from_iter)
}

/// New values by key, where `None` deletes.
fn writes() -> impl Strategy<Value = BTreeMap<String, Option<Cid>>> {
    btree_map(key(), option::of((0..4u8).prop_map(value)), 1..12)
}

/// Loads the cover of `key` from each layer's two rows at and just below it.
fn load(tree: &mut Tree, key: &str, rows: &Rows) {
    let Some(top) = tree.missing(key) else { return };
    assert!(rows.contains_key(&(top.layer, top.left_key.into())));
    let near = |layer| rows.range((layer, String::new())..=(layer, key.into())).rev().take(2).map(|(_, block)| block);
    tree.load([key], &blocks((0..=top.layer).flat_map(near))).unwrap();
    assert_eq!(tree.missing(key), None);
}

fn store(rows: &mut Rows, older: &Tree, newer: &Tree) {
    let mut seen = BTreeSet::new();
    let each = |change: mst::Change| {
        let position = (change.position.layer, change.position.left_key.to_owned());
        assert!(seen.insert(position.clone()) && change.before != change.after);
        let before = match change.after {
            Some(block) => rows.insert(position, block.to_vec()),
            None => rows.remove(&position),
        };
        assert_eq!(before.as_deref(), change.before);
    };
    newer.diff(older, each).unwrap();
}

/// Makes each commit of `batch` on a partly loaded tree, then stores their net change.
fn flush(tree: &mut Tree, rows: &mut Rows, records: &mut Records, batch: &[BTreeMap<String, Option<Cid>>]) {
    for key in batch.iter().flat_map(BTreeMap::keys) {
        load(tree, key, rows);
    }
    let base = tree.clone();
    for writes in batch {
        let ops = writes.iter().map(|(key, &after)| Op { key, before: records.get(key).copied(), after });
        let ops: Vec<Op> = ops.filter(|op| op.before != op.after).collect();
        let (next, proof) = commit(tree, &ops);
        assert_inverts(next.root(), &ops, &blocks(proof.values()), tree.root());
        for op in ops {
            match op.after {
                Some(value) => records.insert(op.key.into(), value),
                None => records.remove(op.key),
            };
            let prefix = &op.key[..3];
            assert_eq!(next.has_prefix_of(op.key, 3), Ok(records.keys().any(|key| key.starts_with(prefix))));
        }
        *tree = next;
    }
    store(rows, &base, tree);
    let (expected, expected_rows) = build(records);
    assert_eq!((tree.root(), tree.layer()), (expected.root(), expected.layer()));
    assert_eq!(*rows, expected_rows);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn edits_and_stored_rows_match_a_bulk_build_and_every_commit_inverts(
        mut records in records(),
        batches in vec((vec(writes(), 1..4), option::of(vec(key(), 0..3))), 1..6),
    ) {
        let (mut tree, mut rows) = build(&records);
        for (batch, kept) in batches {
            flush(&mut tree, &mut rows, &mut records, &batch);
            if let Some(kept) = kept {
                tree.unload_except(kept.iter().map(String::as_str));
            }
        }
    }

    #[test]
    fn a_tree_emptied_in_any_order_is_the_empty_tree(keys in vec(key(), 0..40)) {
        let mut records: Records = keys.iter().map(|key| (key.clone(), value(0))).collect();
        let (mut tree, mut rows) = build(&records);
        for key in keys {
            tree.unload_except([]);
            flush(&mut tree, &mut rows, &mut records, &[[(key, None)].into()]);
        }
        prop_assert_eq!(tree.root(), Tree::empty().root());
    }

    #[test]
    fn a_proof_alone_shows_whether_a_key_is_present(records in records(), key in key()) {
        let (mut tree, rows) = build(&records);
        load(&mut tree, &key, &rows);
        let mut proof = Vec::new();
        let found = tree.proof(&key, |_, block| proof.push(block.to_vec()));
        prop_assert_eq!(found, Ok(records.get(&key).copied()));
        let mut proven = Tree::open(tree.root(), &blocks(&proof)).unwrap();
        proven.load([key.as_str()], &blocks(&proof)).unwrap();
        prop_assert_eq!(proven.get(&key), found);
    }

    #[test]
    fn a_walk_visits_every_key_and_row_in_order(records in records()) {
        let (tree, rows) = build(&records);
        let blocks = blocks(rows.values());
        let steps: Vec<_> = Walk::new(tree.root(), |cid| blocks.get(cid)).map(Result::unwrap).collect();
        prop_assert!(steps.is_sorted_by(|left, right| left.place() < right.place()));
        let mut walked_records = Records::new();
        let mut walked_rows = Rows::new();
        for step in steps {
            match step {
                Step::Key { key, value } => walked_records.extend([(key.to_string(), value)]),
                Step::Node { layer, left_key, block, .. } => {
                    walked_rows.insert((layer, left_key.to_string()), block.to_vec());
                }
            }
        }
        prop_assert_eq!((&walked_records, &walked_rows), (&records, &rows));
    }

    #[test]
    fn a_damaged_root_is_refused_or_is_the_canonical_tree_of_its_keys(
        records in records(),
        at in any::<prop::sample::Index>(),
        byte in any::<u8>(),
    ) {
        let (tree, mut rows) = build(&records);
        let root = rows.get_mut(&(tree.layer(), String::new())).unwrap();
        *at.get_mut(root) = byte;
        let root = Cid::of_cbor(root);
        let blocks = blocks(rows.values());
        if let Ok(steps) = Walk::new(root, |cid| blocks.get(cid)).collect::<Result<Vec<_>, _>>() {
            let keys = steps.iter().filter(|step| matches!(step, Step::Key { .. }));
            let records = keys.map(|step| (step.place().0.to_owned(), *step.cid())).collect();
            prop_assert_eq!(build(&records).0.root(), root);
        }
    }
}
