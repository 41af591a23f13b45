//! JSON becomes the CBOR that `serde_json` and `serde_ipld_dagcbor` make of it, and survives a round trip.
#![no_main]

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use codec::{
    cbor,
    json::{self, Error, MAX_SAFE_INTEGER},
};
use fuzz::model::sample_objects;
use ipld_core::{cid::Cid, ipld::Ipld};
use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

fuzz_target!(init: fuzz::sow("json", seeds()), |text: &[u8]| check(&String::from_utf8_lossy(text)));

fn seeds() -> impl Iterator<Item = String> {
    let spellings =
        r#" { "\u0061\/" : [1.0e3, -0, 10E-1, 9007199254740991], "\ud83d\ude00" : { "$bytes" : "AQ==" } } "#;
    let forgiven = r#"{"a":1.5,"a":"\ud83c","b":{"$bytes":7,"$bytes":""}}"#;
    sample_objects().map(|object| object.to_string()).into_iter().chain([spellings.into(), forgiven.into()])
}

fn check(text: &str) {
    let ours = json::to_cbor(text);
    match &ours {
        Ok(block) => {
            assert!(serde_json::from_str::<IgnoredAny>(text).is_ok());
            assert_eq!(cbor::validate(block), Ok(()));
            let mut again = Vec::new();
            json::write_from_cbor(&mut again, block).unwrap();
            assert_eq!(json::to_cbor(str::from_utf8(&again).unwrap()), ours);
        }
        Err(Error::Syntax(_)) => assert!(serde_json::from_str::<IgnoredAny>(text).is_err()),
        Err(_) => {}
    }
    // `serde_json` takes no lone surrogate, so it reads those from the normal form.
    let Ok(normal) = json::normalize(text.as_bytes()) else { return assert!(ours.is_err()) };
    let Ok(value) = serde_json::from_str::<Value>(text).or_else(|_| serde_json::from_str(&normal)) else { return };
    if has_long_link(&value) || text.starts_with('\u{feff}') {
        return;
    }
    assert_eq!(json::to_cbor(&normal).ok(), ours.clone().ok());
    let object = convert(&value).filter(|value| matches!(value, Ipld::Map(_)));
    let theirs = object.map(|object| serde_ipld_dagcbor::to_vec(&object).unwrap());
    // `serde_json` may round a long number otherwise than JavaScript does, so only its own spelling has to be accepted.
    assert!(ours.is_err() || theirs.is_none() || ours.ok() == theirs);
    assert_eq!(json::to_cbor(&value.to_string()).ok(), theirs);
}

/// The oracle has no room for a digest of more than 64 bytes.
fn has_long_link(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_long_link),
        Value::Object(map) => {
            value["$link"].as_str().is_some_and(|link| link.len() > 100) || map.values().any(has_long_link)
        }
        _ => false,
    }
}

fn convert(value: &Value) -> Option<Ipld> {
    Some(match value {
        Value::Null => Ipld::Null,
        Value::Bool(value) => Ipld::Bool(*value),
        Value::Number(number) => {
            let is_safe = |number: &f64| number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64;
            Ipld::Integer(number.as_f64().filter(is_safe)? as i128)
        }
        Value::String(text) => Ipld::String(text.clone()),
        Value::Array(items) => Ipld::List(items.iter().map(convert).collect::<Option<_>>()?),
        Value::Object(map) => convert_object(map)?,
    })
}

fn convert_object(map: &Map<String, Value>) -> Option<Ipld> {
    if let Some(link) = map.get("$link") {
        let text = link.as_str().filter(|text| map.len() == 1 && text.starts_with('b'))?;
        // A multiformats varint has at most 63 bits.
        let is_exact = |cid: &Cid| cid.to_string() == text && (cid.codec() | cid.hash().code()) < 1 << 63;
        return Cid::try_from(text).ok().filter(is_exact).map(Ipld::Link);
    }
    if let Some(bytes) = map.get("$bytes") {
        let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        let base64 = GeneralPurpose::new(&alphabet::STANDARD, config.with_decode_allow_trailing_bits(true));
        return base64.decode(bytes.as_str().filter(|_| map.len() == 1)?).ok().map(Ipld::Bytes);
    }
    let is_sound = match map.get("$type").map(Value::as_str) {
        Some(Some("blob")) => {
            map.len() == 4
                && map.get("ref")?["$link"].as_str()?.parse::<codec::Cid>().is_ok()
                && !map.get("mimeType")?.as_str()?.is_empty()
                && map.get("size")?.as_f64()? >= 0.0
        }
        Some(Some("") | None) => false,
        _ => true,
    };
    let entries = map.iter().map(|(key, value)| Some((key.clone(), convert(value)?)));
    entries.collect::<Option<_>>().filter(|_| is_sound).map(Ipld::Map)
}
