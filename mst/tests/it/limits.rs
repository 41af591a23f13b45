//! Mined keys, malformed trees, missing nodes and memory.

use codec::{Cid, cbor::Writer};
use mst::{Builder, Error, MAX_KEY_BYTES, MAX_NODE_ENTRIES, Op, Tree, Walk, layer_of};

use crate::{Records, blocks, build, commit, value};

fn keys_on(layer: u8, prefix: &str) -> impl Iterator<Item = String> {
    (0..).map(move |n| format!("{prefix}/{n:06}")).filter(move |key| layer_of(key) == layer)
}

fn records(keys: impl Iterator<Item = String>) -> Records {
    keys.map(|key| (key, value(0))).collect()
}

fn loaded(records: &Records) -> Tree {
    let (mut tree, rows) = build(records);
    tree.load(records.keys().map(String::as_str), &blocks(rows.values())).unwrap();
    tree
}

/// Encodes a node whose keys share no prefix.
fn node(left: Option<&[u8]>, keys: &[&str]) -> Vec<u8> {
    let mut block = Vec::new();
    let mut writer = Writer::new(&mut block);
    writer.map(2).text("e").array(keys.len());
    for key in keys {
        writer.map(4).text("k").bytes(key.as_bytes()).text("p").int(0).text("t").null().text("v").link(&value(0));
    }
    writer.text("l").link_or_null(left.map(Cid::of_cbor).as_ref());
    block
}

#[test]
fn keys_mined_to_share_a_layer_are_refused_past_the_limit() {
    let full = loaded(&records(keys_on(0, "a").take(MAX_NODE_ENTRIES)));
    let mut edit = full.edit();
    edit.set(&keys_on(0, "b").next().unwrap(), Some(value(0))).unwrap();
    assert_eq!(edit.finish().err(), Some(Error::TooWide));

    let mut builder = Builder::new(|_, _, _| {});
    let refusal =
        keys_on(0, "a").map(|key| builder.push(&key, value(0))).enumerate().find(|(_, pushed)| pushed.is_err());
    assert_eq!(refusal, Some((MAX_NODE_ENTRIES, Err(Error::TooWide))));
}

#[test]
fn a_delete_cannot_join_two_nodes_past_the_limit() {
    let divider = keys_on(1, "b").next().unwrap();
    let keys = keys_on(0, "a").take(MAX_NODE_ENTRIES).chain([divider.clone()]).chain(keys_on(0, "c").take(1));
    let mut edit = loaded(&records(keys)).edit();
    edit.set(&divider, None).unwrap();
    assert_eq!(edit.finish().err(), Some(Error::TooWide));
}

#[test]
fn empty_overlong_and_unsorted_keys_are_refused() {
    for key in [String::new(), "k".repeat(MAX_KEY_BYTES + 1)] {
        assert_eq!(Tree::empty().edit().set(&key, Some(value(0))), Err(Error::KeyLength));
    }
    let mut builder = Builder::new(|_, _, _| {});
    builder.push("b/1", value(0)).unwrap();
    assert_eq!(builder.push("b/1", value(0)), Err(Error::Unsorted));
}

#[test]
fn a_walk_refuses_a_tree_that_is_not_canonical() {
    let key = |layer, prefix| keys_on(layer, prefix).next().unwrap();
    let a0 = key(0, "a");
    let c0 = key(0, "c");
    let b1 = key(1, "b");
    let b2 = key(2, "b");
    let leaf = node(None, &[&a0]);
    let late_leaf = node(None, &[&c0]);
    let empty = node(None, &[]);
    let walk = |root: Vec<u8>| {
        let blocks = blocks([&root, &leaf, &late_leaf, &empty]);
        Walk::new(Cid::of_cbor(&root), |cid| blocks.get(cid)).find_map(Result::err).map(|error| error.to_string())
    };
    assert_eq!(walk(node(Some(&leaf), &[&b1])), None);
    for (root, why) in [
        (node(Some(&late_leaf), &[&b1]), "ascending order"),
        (node(None, &[&c0, &a0]), "out of order"),
        (node(None, &[&a0, &b1]), "wrong layer"),
        (node(Some(&leaf), &[&b2]), "wrong layer"),
        (node(Some(&leaf), &[&c0]), "leaf has a child"),
        (node(Some(&leaf), &[]), "must have a key"),
        (node(Some(&empty), &[&b1]), "only the root"),
        (node(None, &[&a0, &keys_on(0, "a").nth(1).unwrap()]), "prefix length"),
        (node(Some(b"absent"), &[&b1]), "is missing"),
    ] {
        let error = walk(root).expect(why);
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn inversion_refuses_an_op_that_the_tree_contradicts() {
    let op = Op { key: "a/1", before: None, after: Some(value(1)) };
    let (tree, proof) = commit(&Tree::empty(), &[op]);
    let forged = Op { after: Some(value(2)), ..op };
    assert_eq!(Tree::invert(tree.root(), &[forged], &blocks(proof.values())), Err(Error::Mismatch));
}

#[test]
fn unloading_frees_all_but_the_cover_of_a_key() {
    let mut tree = loaded(&records((0..5000).map(|n| format!("a/{n}"))));
    let root = tree.root();
    let whole = tree.weight();
    tree.unload_except(["a/7"]);
    assert!(tree.weight() < whole / 50);
    assert_eq!((tree.root(), tree.missing("a/7")), (root, None));
    assert!(matches!(tree.edit().set("a/3000x", Some(value(1))), Err(Error::Missing(_))));
}
