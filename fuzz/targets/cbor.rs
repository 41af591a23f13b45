//! DAG-CBOR is accepted exactly when `serde_ipld_dagcbor` writes the same bytes back, and means the same.
#![no_main]

use codec::{
    blob,
    cbor::{self, Item, MAX_DEPTH, Reader},
    json,
};
use fuzz::model::{json_form, sample_objects};
use ipld_core::{cid::Cid, ipld::Ipld};
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_ipld_dagcbor::DecodeError;
use serde_json::Value;

fuzz_target!(init: fuzz::sow("cbor", seeds()), |block: &[u8]| check(block));

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let odd = [[vec![0x81; MAX_DEPTH], vec![0]].concat(), b"\x84\xf9\x3e\0\xf7\x18\x01\x61\xff".into()];
    sample_objects().map(|object| json::to_cbor(&object.to_string()).unwrap()).into_iter().chain(odd)
}

fn check(block: &[u8]) {
    let mut text = Vec::new();
    let is_readable = json::write_from_cbor(&mut text, block).is_ok();
    assert_eq!(serde_json::from_slice::<IgnoredAny>(&text).is_ok(), is_readable);
    assert_eq!(blob::find(block).is_ok(), is_readable);
    assert!(!is_readable || Reader::lenient(block).skip() == Ok(block));

    let is_valid = cbor::validate(block).is_ok();
    assert!(is_readable || !is_valid);
    let theirs = match serde_ipld_dagcbor::from_slice::<Ipld>(block) {
        Err(DecodeError::DepthOverflow { .. }) => return,
        value => value.ok().filter(|value| fits(value, 0) && serde_ipld_dagcbor::to_vec(value).unwrap() == block),
    };
    assert_eq!(is_valid && links_are_cids(block), theirs.is_some());
    // `serde_json` refuses the deepest values.
    if let (Some(value), Ok(form)) = (theirs, serde_json::from_slice::<Value>(&text)) {
        assert_eq!(form, json_form(&value));
    }
}

/// The AT Protocol's data model is narrower than IPLD's.
fn fits(value: &Ipld, depth: usize) -> bool {
    match value {
        Ipld::Float(_) => false,
        Ipld::Integer(number) => i64::try_from(*number).is_ok(),
        Ipld::List(items) => depth < MAX_DEPTH && items.iter().all(|item| fits(item, depth + 1)),
        Ipld::Map(entries) => depth < MAX_DEPTH && entries.values().all(|value| fits(value, depth + 1)),
        _ => true,
    }
}

/// The oracle looks inside links, which the reader leaves to its caller.
fn links_are_cids(block: &[u8]) -> bool {
    let mut reader = Reader::new(block);
    std::iter::from_fn(|| reader.item().ok()).all(|item| match item {
        Item::Link(bytes) => Cid::try_from(bytes).is_ok_and(|cid| cid.to_bytes() == bytes),
        _ => true,
    })
}
