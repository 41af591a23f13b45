//! The public test vectors, in the folder that `ATOLL_TEST_VECTORS` names.

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use codec::{Cid, car};
use flate2::read::GzDecoder;
use mst::{Op, Step, Tree, Walk};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Records, assert_inverts, blocks, build, commit};

fn path(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("ATOLL_TEST_VECTORS").expect("ATOLL_TEST_VECTORS is not set")).join(name)
}

fn cases<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let cases: Vec<T> = serde_json::from_slice(&fs::read(path(name)).unwrap()).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn keys_are_on_the_published_layers() {
    #[derive(Deserialize)]
    struct Case {
        key: String,
        height: u8,
    }
    for Case { key, height } in cases("interop/mst/key_heights.json") {
        assert_eq!(mst::layer_of(&key), height, "{key}");
    }
    // The second character of each example is its layer.
    for key in fs::read_to_string(path("interop/mst/example_keys.txt")).unwrap().lines() {
        assert_eq!(mst::layer_of(key).to_string(), key[1..2], "{key}");
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn common_prefixes_have_the_published_lengths() {
    #[derive(Deserialize)]
    struct Case {
        left: String,
        right: String,
        len: usize,
    }
    for Case { left, right, len } in cases("interop/mst/common_prefix.json") {
        assert_eq!(mst::common_prefix(&left, &right), len, "{left} {right}");
    }
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn commit_proofs_are_the_published_ones() {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        comment: String,
        leaf_value: Cid,
        keys: Vec<String>,
        adds: Vec<String>,
        dels: Vec<String>,
        root_before_commit: Cid,
        root_after_commit: Cid,
        blocks_in_proof: BTreeSet<Cid>,
    }
    for case in cases::<Case>("interop/firehose/commit-proof-fixtures.json") {
        let leaf = Some(case.leaf_value);
        let (mut before, rows) = build(&case.keys.iter().map(|key| (key.clone(), case.leaf_value)).collect());
        let adds = case.adds.iter().map(|key| Op { key, before: None, after: leaf });
        let ops: Vec<Op> = adds.chain(case.dels.iter().map(|key| Op { key, before: leaf, after: None })).collect();
        before.load(ops.iter().map(|op| op.key), &blocks(rows.values())).unwrap();
        let (after, proof) = commit(&before, &ops);
        assert_eq!((before.root(), after.root()), (case.root_before_commit, case.root_after_commit));
        assert_eq!(proof.keys().copied().collect::<BTreeSet<_>>(), case.blocks_in_proof, "{}", case.comment);
        assert_inverts(after.root(), &ops, &blocks(proof.values()), before.root());
    }
}

/// Reads a tree from a CAR file, checks it against a bulk build, and loads all of it.
fn read_tree(name: &str) -> Tree {
    let file = fs::read(path("mst-diff/cars").join(name)).unwrap();
    let reader = car::Reader::new(&file).unwrap();
    let root = reader.roots()[0];
    let blocks: mst::Blocks = reader.map(|block| block.unwrap().1).collect();
    let records: Records = Walk::new(root, |cid| blocks.get(cid))
        .filter_map(|step| match step.unwrap() {
            Step::Key { key, value } => Some((key.to_string(), value)),
            Step::Node { .. } => None,
        })
        .collect();
    let (mut tree, _) = build(&records);
    assert_eq!(tree.root(), root);
    tree.load(records.keys().map(String::as_str), &blocks).unwrap();
    tree
}

#[test]
#[ignore = "needs ATOLL_TEST_VECTORS"]
fn every_pair_of_small_trees_has_the_published_diff() {
    #[derive(Deserialize)]
    struct RecordOp {
        rpath: String,
        old_value: Option<Cid>,
        new_value: Option<Cid>,
    }
    #[derive(Deserialize)]
    struct Case {
        a: String,
        b: String,
        record_ops: Vec<RecordOp>,
        created_nodes: BTreeSet<Cid>,
        deleted_nodes: BTreeSet<Cid>,
        proof_nodes: Vec<Cid>,
        inductive_proof_nodes: Vec<Cid>,
    }
    let mut trees = HashMap::new();
    let mut count = 0;
    for line in BufReader::new(GzDecoder::new(fs::File::open(path("mst-diff/cases.jsonl.gz")).unwrap())).lines() {
        let line = line.unwrap();
        let case: Case = serde_json::from_str(&line).unwrap();
        let [a, b] = [case.a, case.b].map(|name| trees.entry(name).or_insert_with_key(|name| read_tree(name)).clone());
        let ops = case.record_ops.iter().map(|op| Op { key: &op.rpath, before: op.old_value, after: op.new_value });
        let ops: Vec<Op> = ops.collect();
        let (after, proof) = commit(&a, &ops);
        assert_eq!(after.root(), b.root(), "{line}");

        let mut gone = BTreeSet::new();
        let mut new = BTreeSet::new();
        let each = |change: mst::Change| {
            gone.extend(change.before.map(Cid::of_cbor));
            new.extend(change.after.map(Cid::of_cbor));
        };
        after.diff(&a, each).unwrap();
        assert_eq!((&(&new - &gone), &(&gone - &new)), (&case.created_nodes, &case.deleted_nodes), "{line}");

        let mut needed = case.created_nodes.iter().chain(&case.proof_nodes).chain(&case.inductive_proof_nodes);
        assert!(needed.all(|cid| proof.contains_key(cid)), "{line}");
        assert_inverts(b.root(), &ops, &blocks(proof.values()), a.root());
        count += 1;
    }
    assert_eq!(count, 128 * 128);
}
