//! Foreign nodes pass the walk of an import only if they are the one tree of their keys.
//!
//! An input is nodes back to back, the root last. A link to an earlier node is a stand-in that holds its index and is
//! replaced by its CID, so that mutations need not guess hashes.
#![no_main]

use codec::{Cid, cbor::Reader};
use fuzz::model::{self, Records};
use libfuzzer_sys::fuzz_target;
use mst::{Blocks, Builder, Op, Step, Tree, Walk};

fuzz_target!(init: fuzz::sow("tree_nodes", [0, 1, 3, 8, 24].map(seed)), |input: &[u8]| check(input));

fn stand_in(index: usize) -> Cid {
    let mut digest = [0xee; 32];
    digest[0] = index as u8;
    Cid::cbor_from_digest(digest)
}

fn relink(block: &[u8], replacements: &[(Cid, Cid)]) -> Vec<u8> {
    let mut relinked = block.to_vec();
    for (at, window) in block.windows(Cid::LEN).enumerate() {
        let Ok(cid) = Cid::from_bytes(window) else { continue };
        if let Some((_, new)) = replacements.iter().find(|(old, _)| *old == cid) {
            relinked[at..at + Cid::LEN].copy_from_slice(new.as_bytes());
        }
    }
    relinked
}

fn seed(posts: u8) -> Vec<u8> {
    let (mut input, mut replacements) = (Vec::new(), Vec::new());
    let mut builder = Builder::new(|_, cid, block| {
        input.extend(relink(block, &replacements));
        replacements.push((*cid, stand_in(replacements.len())));
    });
    model::posts(posts).iter().for_each(|(key, value)| builder.push(key, *value).unwrap());
    builder.finish().unwrap();
    input
}

fn check(input: &[u8]) {
    let (mut reader, mut nodes, mut replacements) = (Reader::lenient(input), Vec::new(), Vec::new());
    while let (Ok(block), ..32) = (reader.skip(), nodes.len()) {
        let node = relink(block, &replacements);
        replacements.push((stand_in(nodes.len()), Cid::of_cbor(&node)));
        nodes.push(node);
    }
    let Some(&(_, root)) = replacements.last() else { return };
    let blocks: Blocks = nodes.iter().map(Vec::as_slice).collect();

    let (mut records, mut is_sound) = (Records::new(), true);
    for step in Walk::new(root, |cid| blocks.get(cid)) {
        match step {
            Ok(Step::Key { key, value }) => assert_eq!(records.insert(key.to_string(), value), None),
            Ok(Step::Node { .. }) => {}
            Err(_) => is_sound = false,
        }
    }
    assert!(!is_sound || model::build(&records).0.root() == root);

    // Undoing the creation of a key must be safe on any nodes, and right on sound ones.
    for (key, value) in records.iter().step_by(records.len() / 3 + 1) {
        let undone = Tree::invert(root, &[Op { key, before: None, after: Some(*value) }], &blocks);
        if is_sound {
            let mut rest = records.clone();
            rest.remove(key);
            assert_eq!(undone, Ok(model::build(&rest).0.root()));
        }
    }
}
