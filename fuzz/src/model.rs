//! The data model and the tree, the slow and plain way.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use codec::Cid;
use ipld_core::ipld::Ipld;
use mst::{Builder, Tree};
use serde_json::{Value, json};

/// Keys and their values.
pub type Records = BTreeMap<String, Cid>;
/// A tree's blocks by layer and left key, as the database holds them.
pub type Rows = BTreeMap<(u8, String), Vec<u8>>;

/// Builds the tree of `records` in one pass.
pub fn build(records: &Records) -> (Tree, Rows) {
    let mut rows = Rows::new();
    let mut builder = Builder::new(|at, _, block| drop(rows.insert((at.layer, at.left_key.into()), block.to_vec())));
    records.iter().for_each(|(key, value)| builder.push(key, *value).expect("the keys fit"));
    (builder.finish().expect("the keys fit"), rows)
}

pub fn posts(count: u8) -> Records {
    (0..count).map(|index| (format!("com.example.post/{index}"), Cid::of_cbor(&[index]))).collect()
}

pub fn json_form(value: &Ipld) -> Value {
    match value {
        Ipld::Bytes(bytes) => json!({ "$bytes": BASE64_STANDARD_NO_PAD.encode(bytes) }),
        Ipld::Link(cid) => json!({ "$link": cid.into_v1().expect("version 0 has a version 1 form").to_string() }),
        Ipld::List(items) => Value::Array(items.iter().map(json_form).collect()),
        Ipld::Map(map) => Value::Object(map.iter().map(|(key, value)| (key.clone(), json_form(value))).collect()),
        scalar => json!(scalar),
    }
}

/// Between them, these have every kind of value.
pub fn sample_objects() -> [Value; 4] {
    let link = |cid: Cid| json!({ "$link": cid });
    [
        json!({ "$type": "com.example.post", "text": "é\n\"\u{0}😀", "n": [0, -1, 24, 256, 65536, 1_i64 << 40] }),
        json!({ "b": true, "aa": null, "a": [[], {}, [false, { "$bytes": "AQID" }]] }),
        json!({ "image": { "$type": "blob", "ref": link(Cid::of_raw(b"")), "mimeType": "image/png", "size": 5 } }),
        json!({ "links": [link(Cid::of_cbor(b"")), { "$link": "bafkqaaa" }, { "$link": "bagaacaabaa" }] }),
    ]
}
