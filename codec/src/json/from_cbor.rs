//! DAG-CBOR to JSON text, item by item.

use data_encoding::BASE64_NOPAD;
use smallvec::SmallVec;

use super::plain_prefix;
use crate::{
    base32,
    cbor::{Error, Item, Reader},
};

/// A map or array whose closing bracket is still to come.
struct Open {
    values_left: usize,
    is_map: bool,
}

/// Appends the JSON form of the one value in `cbor`. After an error, `out` is as it was.
///
/// Imported records keep their bytes, so this takes what other software has written: floats, any depth, keys in any
/// order, and text that is not UTF-8, which gets replacement characters.
pub fn write_from_cbor(out: &mut Vec<u8>, cbor: &[u8]) -> Result<(), Error> {
    let start = out.len();
    out.reserve(cbor.len() + cbor.len() / 4);
    write_value(out, Reader::lenient(cbor)).inspect_err(|_| out.truncate(start))
}

fn write_value(out: &mut Vec<u8>, mut reader: Reader<'_>) -> Result<(), Error> {
    let mut open = SmallVec::<[Open; 16]>::new();
    loop {
        if open.last().is_some_and(|container| container.is_map) {
            write_key(out, reader.text_bytes()?);
        }
        if let Some(container) = write_item(out, reader.item()?) {
            open.push(container);
            continue;
        }
        loop {
            let Some(container) = open.last_mut() else { return reader.finish() };
            container.values_left -= 1;
            if container.values_left > 0 {
                out.push(b',');
                break;
            }
            out.push(if container.is_map { b'}' } else { b']' });
            open.pop();
        }
    }
}

/// Writes a whole value, or opens a container that has contents.
#[inline]
fn write_item(out: &mut Vec<u8>, item: Item<'_>) -> Option<Open> {
    match item {
        Item::Null => out.extend_from_slice(b"null"),
        Item::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
        Item::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Item::Float(number) if number.is_finite() => out.extend_from_slice(format!("{number:?}").as_bytes()),
        Item::Float(_) => out.extend_from_slice(b"null"),
        Item::Text(text) => write_string(out, text),
        Item::BrokenText(bytes) => write_string(out, &String::from_utf8_lossy(bytes)),
        Item::Bytes(bytes) => {
            out.extend_from_slice(br#"{"$bytes":""#);
            out.extend_from_slice(BASE64_NOPAD.encode(bytes).as_bytes());
            out.extend_from_slice(br#""}"#);
        }
        Item::Link(cid) => write_link(out, cid),
        Item::Array(0) => out.extend_from_slice(b"[]"),
        Item::Map(0) => out.extend_from_slice(b"{}"),
        Item::Array(values_left) => {
            out.push(b'[');
            return Some(Open { values_left, is_map: false });
        }
        Item::Map(values_left) => {
            out.push(b'{');
            return Some(Open { values_left, is_map: true });
        }
    }
    None
}

#[inline]
fn write_key(out: &mut Vec<u8>, key: &[u8]) {
    if key.is_ascii() {
        write_utf8(out, key);
    } else {
        write_string(out, &String::from_utf8_lossy(key));
    }
    out.push(b':');
}

fn write_link(out: &mut Vec<u8>, cid: &[u8]) {
    out.extend_from_slice(br#"{"$link":"b"#);
    // A version 0 CID is a bare SHA-256 multihash. It is shown as its version 1 (dag-pb) equivalent.
    let upgraded = matches!(cid, [0x12, 0x20, ..]).then(|| [&[1, 0x70], cid].concat());
    let cid = upgraded.as_deref().unwrap_or(cid);
    let start = out.len();
    out.resize(start + base32::encoded_len(cid.len()), 0);
    base32::encode(cid, &mut out[start..]);
    out.extend_from_slice(br#""}"#);
}

/// Appends `text` as a JSON string, quotes included.
#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    write_utf8(out, text.as_bytes());
}

fn write_utf8(out: &mut Vec<u8>, mut text: &[u8]) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.reserve(text.len() + 2);
    out.push(b'"');
    loop {
        let (plain, rest) = text.split_at(plain_prefix(text));
        out.extend_from_slice(plain);
        let Some((&special, rest)) = rest.split_first() else { break };
        match special {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', special]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => {
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (special >> 4), HEX[usize::from(special & 15)]])
            }
        }
        text = rest;
    }
    out.push(b'"');
}
