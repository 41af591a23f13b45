use codec::{
    cbor::{self, MAX_DEPTH},
    json::{self, Error},
};

use crate::json_of;

/// The JSON that comes back after `value` has been stored.
fn round_trip(value: &str) -> Result<String, Error> {
    let json = json_of(&json::to_cbor(&format!(r#"{{"v":{value}}}"#))?);
    Ok(json[r#"{"v":"#.len()..json.len() - 1].to_owned())
}

#[test]
fn values_are_kept_however_they_are_spelled() {
    for (given, kept) in [
        ("[1.0, 1e3, 120E-1, 0.05e+2, -0, 0e999999999999999999999]", "[1,1000,12,5,0,0]"),
        ("[1e-400, 1.00000000000000000001]", "[0,1]"),
        (r#"["\ud800", "\udc00\ud800", "\ud800\u0041"]"#, "[\"\u{fffd}\",\"\u{fffd}\u{fffd}\",\"\u{fffd}A\"]"),
        (r#""\ud83c\ud83c\udf0a""#, "\"\u{fffd}🌊\""),
        (r#"{"a":1,"b":2,"\u0061":3}"#, r#"{"a":3,"b":2}"#),
        (r#"{"a":1.5,"a":{"$link":7},"a":[{"b":1,"b":2}]}"#, r#"{"a":[{"b":2}]}"#),
        (r#"{"$bytes":"AA","$bytes":"AQ"}"#, r#"{"$bytes":"AQ"}"#),
        ("-9007199254740991", "-9007199254740991"),
        (r#""\u0000\ud83c\udf0a\u00e9\/\b\f""#, r#""\u0000🌊é/\u0008\u000c""#),
        (r#"{"$bytes": "AAE="}"#, r#"{"$bytes":"AAE"}"#),
        (r#"{"\u0024bytes": ""}"#, r#"{"$bytes":""}"#),
        (r#"{"$link": "bafkqaaa"}"#, r#"{"$link":"bafkqaaa"}"#),
        ("{\"bb\" : 1 ,\r\n\t\"c\":2, \"a\":3}", r#"{"a":3,"c":2,"bb":1}"#),
    ] {
        assert_eq!(round_trip(given).as_deref(), Ok(kept));
    }
}

#[test]
fn values_outside_the_data_model_are_refused_by_name() {
    for (given, error) in [
        ("1.5", Error::Float),
        ("9007199254740992", Error::UnsafeInteger),
        ("-1e400", Error::UnsafeInteger),
        (r#"{"a":1,"a":1.5}"#, Error::Float),
        (r#"{"$link":"bafkqaaaa"}"#, Error::Link),
        (r#"{"$bytes":"!"}"#, Error::Bytes),
        (r#"{"$type":"blob"}"#, Error::Blob),
        (r#"{"$type":[]}"#, Error::Type),
        ("01", Error::Syntax(6)),
        ("[1,]", Error::Syntax(8)),
        ("\"\n\"", Error::Syntax(6)),
        ("1} ", Error::Syntax(8)),
    ] {
        assert_eq!(round_trip(given), Err(error), "{given}");
    }
    for given in ["", "[]", "7", r#"{"$bytes":""}"#] {
        assert_eq!(json::to_cbor(given), Err(Error::NotAnObject));
    }
}

#[test]
fn json_and_cbor_have_the_same_depth_limit() {
    let nested = |depth| json::to_cbor(&(r#"{"a":"#.repeat(depth) + "0" + &"}".repeat(depth)));
    assert_eq!(cbor::validate(&nested(MAX_DEPTH).unwrap()), Ok(()));
    assert_eq!(nested(MAX_DEPTH + 1), Err(Error::TooDeep));
    assert_eq!(round_trip(&"[".repeat(1_000_000)), Err(Error::TooDeep));
}

#[test]
fn a_wide_object_in_reverse_order_is_sorted() {
    let entries: Vec<_> = (0..70_000).rev().map(|key| format!(r#""{key}":[]"#)).collect();
    let block = json::to_cbor(&format!("{{{}}}", entries.join(","))).unwrap();
    assert_eq!(cbor::validate(&block), Ok(()));
    assert_eq!(cbor::Reader::new(&block).map(), Ok(70_000));
}

#[test]
fn a_record_gets_or_must_have_the_type_of_its_collection() {
    let encode = |json| json::record_to_cbor(json, &"a.b.c".parse().unwrap()).map(|block| json_of(&block));
    let typed = r#"{"text":{},"$type":"a.b.c","langs":1}"#;
    assert_eq!(encode(r#"{"langs":1,"text":{}}"#).unwrap(), typed);
    assert_eq!(encode(typed).unwrap(), typed);
    assert_eq!(encode(r#"{"$type":"x.y.z"}"#).unwrap_err().to_string(), "Invalid $type: expected a.b.c, got x.y.z");
    assert_eq!(encode(r#"{"$type":null}"#), Err(Error::Type));
}

#[test]
fn a_link_that_other_libraries_cannot_read_is_refused() {
    let link = |cid| round_trip(&format!(r#"{{"$link":"{cid}"}}"#)).map(drop);
    assert_eq!(link("bagaacaaa"), Ok(()));
    // A padded codec, hash and digest length, and a codec that never ends.
    for cid in ["bahkqaaaa", "bafkyaaaa", "bafkqbaaa", "bah77777777777777aaaa"] {
        assert_eq!(link(cid), Err(Error::Link), "{cid}");
    }
}

#[test]
fn normal_text_is_what_javascript_would_read() {
    let given = [&b"\xef\xbb\xbf"[..], br#"{"a":0,"b":[1e3, 0.5, 1e30, null],"a":"\udc00"#, b"\xff\"}"].concat();
    let normal = "{      \"b\":[1000,0.5,1e30,null],\"a\":\"\u{fffd}\u{fffd}\"}";
    assert_eq!(json::normalize(&given).as_deref(), Ok(normal));
    for malformed in ["", "[1,]", "[,1]", r#"{"a":1,}"#, "{", "[1 2]", "{} {}", "1.", "-"] {
        assert!(matches!(json::normalize(malformed.as_bytes()), Err(Error::Syntax(_))), "{malformed}");
    }
}
