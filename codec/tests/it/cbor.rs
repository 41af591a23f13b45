use codec::{
    Cid,
    blob::{self, BlobRef},
    cbor::{self, Error, MAX_DEPTH},
    json,
};

use crate::{hex, json_of};

#[test]
fn only_the_canonical_form_is_valid() {
    let long_form = Error::NotCanonical("a number is not in its shortest form");
    let key_order = Error::NotCanonical("map keys are repeated or out of order");
    for (bytes, error) in [
        ("18 17", long_form),
        ("79 0001 61", long_form),
        ("a2 6162 00 6161 00", key_order),
        ("a2 626161 00 6162 00", key_order),
        ("a2 6161 00 6161 00", key_order),
        ("a1 01 00", Error::Expected("text")),
        ("fb 3ff8000000000000", Error::Forbidden("a float")),
        ("9f ff", Error::Forbidden("an item of indefinite length")),
        ("c1 00", Error::Forbidden("a tag other than 42")),
        ("f7", Error::Forbidden("an unknown simple value")),
        ("63 eda080", Error::Forbidden("text that is not UTF-8")),
        ("1b 8000000000000000", Error::Forbidden("an integer beyond 64 signed bits")),
        ("d82a 42 0101", Error::Expected("a CID")),
        ("9b ffffffffffffffff", Error::Truncated),
        ("00 00", Error::Trailing),
    ] {
        assert_eq!(cbor::validate(&hex(bytes)), Err(error), "{bytes}");
    }
}

#[test]
fn depth_is_limited_for_new_data_but_old_records_stay_readable() {
    let nested = |depth| hex(&("81".repeat(depth) + "00"));
    assert_eq!(cbor::validate(&nested(MAX_DEPTH)), Ok(()));
    assert_eq!(cbor::validate(&nested(MAX_DEPTH + 1)), Err(Error::TooDeep));
    assert_eq!(json_of(&nested(100_000)), "[".repeat(100_000) + "0" + &"]".repeat(100_000));
    assert_eq!(blob::find(&nested(100_000)), Ok(Vec::new()));
}

#[test]
fn oddities_of_old_records_become_json() {
    for (bytes, json) in [
        ("a2 6162 1801 6161 f7", r#"{"b":1,"a":null}"#),
        ("84 f93e00 fa3fc00000 fb3ff8000000000000 f97e00", "[1.5,1.5,1.5,null]"),
        ("1b ffffffffffffffff", "1.8446744073709552e19"),
        ("a1 61ff 62 61ff", "{\"\u{fffd}\":\"a\u{fffd}\"}"),
        (
            "d82a 5823 00 1220 c3c4733ec8affd06cf9e9ff50ffc6bcd2ec85a6170004bb709669c31de94391a",
            r#"{"$link":"bafybeigdyrzt5sfp7udm7hu76uh7y26nf3efuylqabf3oclgtqy55fbzdi"}"#,
        ),
    ] {
        assert_eq!(json_of(&hex(bytes)), json);
    }
}

#[test]
fn a_failed_conversion_leaves_the_buffer_as_it_was() {
    let mut out = b"kept".to_vec();
    assert_eq!(json::write_from_cbor(&mut out, &hex("82 6161 61")), Err(Error::Truncated));
    assert_eq!(out, b"kept");
}

#[test]
fn blob_references_are_found_at_any_depth() {
    let cid = Cid::of_raw(b"image");
    let record = json::to_cbor(&format!(
        r#"{{"a": [[{{"b": {{"$type": "blob", "ref": {{"$link": "{cid}"}}, "mimeType": "image/png", "size": 5}}}}]],
            "b": {{"cid": "{cid}", "mimeType": "image/gif"}},
            "c": {{"cid": "{cid}", "uri": "at://alice.test"}},
            "d": {{"cid": "not a CID", "mimeType": "image/gif"}},
            "e": {{"$type": "other", "ref": {{"$link": "{cid}"}}, "mimeType": "image/png", "size": 5}}}}"#
    ))
    .unwrap();
    let expected =
        [BlobRef { cid, mime_type: "image/png", size: Some(5) }, BlobRef { cid, mime_type: "image/gif", size: None }];
    assert_eq!(blob::find(&record).unwrap(), expected);
}
