//! Seeded properties, with `serde_ipld_dagcbor` and `serde_json` as the oracles.

use codec::{Cid, Handle, Tid, blob, car, cbor, json};
use data_encoding::BASE64_NOPAD;
use ipld_core::ipld::Ipld;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::Index,
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use crate::json_of;

fn text() -> impl Strategy<Value = String> {
    prop_oneof![vec(any::<char>(), 0..40).prop_map(String::from_iter), "[a-c\"\\\\\n\u{0}é]{0,3}", "[ -~]{200,300}"]
}

fn object() -> impl Strategy<Value = Ipld> {
    let leaf = prop_oneof![
        Just(Ipld::Null),
        any::<bool>().prop_map(Ipld::Bool),
        (-json::MAX_SAFE_INTEGER..=json::MAX_SAFE_INTEGER, 0..54_u32)
            .prop_map(|(n, shift)| Ipld::Integer((n >> shift).into())),
        text().prop_map(Ipld::String),
        vec(any::<u8>(), 0..40).prop_map(Ipld::Bytes),
        any::<[u8; 32]>().prop_map(|digest| Ipld::Link(Cid::cbor_from_digest(digest).into())),
    ];
    let value = leaf.prop_recursive(4, 40, 8, |inner| {
        prop_oneof![vec(inner.clone(), 0..8).prop_map(Ipld::List), btree_map(text(), inner, 0..8).prop_map(Ipld::Map)]
    });
    btree_map(text(), value, 0..6).prop_map(Ipld::Map)
}

fn json_form(value: &Ipld) -> Value {
    match value {
        Ipld::Bytes(bytes) => json!({ "$bytes": BASE64_NOPAD.encode(bytes) }),
        Ipld::Link(cid) => json!({ "$link": cid.to_string() }),
        Ipld::List(items) => items.iter().map(json_form).collect(),
        Ipld::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), json_form(value))).collect(),
        scalar => serde_json::to_value(scalar).unwrap(),
    }
}

fn damage(mut bytes: Vec<u8>, edits: Vec<(Index, u8)>) -> Vec<u8> {
    for (place, byte) in edits {
        *place.get_mut(&mut bytes) = byte;
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn both_directions_agree_with_the_oracle(value in object()) {
        let block = serde_ipld_dagcbor::to_vec(&value).unwrap();
        let form = json_form(&value);
        prop_assert_eq!(&json::to_cbor(&form.to_string()).unwrap(), &block);
        prop_assert_eq!(&json::to_cbor(&format!("{form:#}")).unwrap(), &block);
        prop_assert_eq!(serde_json::from_str::<Value>(&json_of(&block)).unwrap(), form);
        prop_assert_eq!(cbor::validate(&block), Ok(()));
        prop_assert_eq!(cbor::Reader::new(&block).skip().unwrap(), &block);
    }

    #[test]
    fn damaged_cbor_is_refused_or_still_canonical(value in object(), edits in vec(any::<(Index, u8)>(), 1..4)) {
        let block = damage(serde_ipld_dagcbor::to_vec(&value).unwrap(), edits);
        let mut out = Vec::new();
        let readable = json::write_from_cbor(&mut out, &block).is_ok();
        prop_assert_eq!(serde_json::from_slice::<Value>(&out).is_ok(), readable);
        prop_assert_eq!(blob::find(&block).is_ok(), readable);
        // The oracle also looks inside links, which are opaque here.
        if let (Ok(()), Ok(decoded)) = (cbor::validate(&block), serde_ipld_dagcbor::from_slice::<Ipld>(&block)) {
            prop_assert_eq!(serde_ipld_dagcbor::to_vec(&decoded).unwrap(), block);
        }
    }

    #[test]
    fn damaged_json_is_judged_as_serde_json_judges_it(value in object(), edits in vec((any::<Index>(), 0..128_u8), 1..4)) {
        let bytes = damage(json_form(&value).to_string().into_bytes(), edits);
        let text = String::from_utf8_lossy(&bytes);
        let well_formed = serde_json::from_str::<Value>(&text).is_ok();
        match json::to_cbor(&text) {
            Ok(block) => prop_assert!(well_formed && cbor::validate(&block).is_ok()),
            Err(json::Error::Syntax(_)) => prop_assert!(!well_formed),
            Err(_) => {}
        }
    }

    #[test]
    fn only_cids_of_our_kind_convert_and_they_convert_back(
        codec in prop::sample::select(&[0x55_u64, 0x70, 0x71, 0x171]),
        hash in prop::sample::select(&[0x12_u64, 0x13, 0x112]),
        digest in vec(any::<u8>(), 31..34),
    ) {
        let general = cid::Cid::new_v1(codec, cid::multihash::Multihash::wrap(hash, &digest).unwrap());
        let ours = Cid::try_from(general).ok();
        prop_assert_eq!(ours, Cid::from_bytes(&general.to_bytes()).ok());
        prop_assert!(ours.is_none_or(|ours| cid::Cid::from(ours) == general));
    }

    #[test]
    fn cids_print_as_the_oracle_prints_them(bytes in vec(any::<u8>(), 0..20)) {
        for cid in [Cid::of_cbor(&bytes), Cid::of_raw(&bytes)] {
            prop_assert_eq!(cid.to_string(), ipld_core::cid::Cid::try_from(cid.as_bytes()).unwrap().to_string());
            prop_assert_eq!(cid.text().parse(), Ok(cid));
        }
    }

    #[test]
    fn tids_sort_alike_as_numbers_and_as_text(left: u64, right: u64) {
        let left = Tid::from(left);
        let right = Tid::from(right);
        prop_assert_eq!(left.cmp(&right), left.text().cmp(right.text().as_str()));
        prop_assert_eq!(left.text().parse(), Ok(left));
    }

    #[test]
    fn handles_are_trimmed_and_lower_cased(name in "[a-zA-Z]{1,9}\\.[a-zA-Z]{2,4}") {
        prop_assert_eq!(format!(" {name}\r\n").parse::<Handle>().unwrap().to_string(), name.to_lowercase());
    }

    #[test]
    fn car_blocks_take_the_length_promised(len in prop_oneof![0..200_usize, 16_300..16_400_usize]) {
        let mut file = Vec::new();
        let block = vec![0; len];
        car::write_block(&mut file, &Cid::of_raw(&block), &block);
        prop_assert_eq!(file.len(), car::block_len(len));
    }
}
