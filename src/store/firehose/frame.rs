//! Stored events as the WebSocket messages that subscribers get.

use bytes::Bytes;
use codec::cbor::{self, Reader, Writer};
use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

use super::EventKind;

/// Appends a binary message that consists of `parts`.
fn message(out: &mut Vec<u8>, parts: &[&[u8]]) {
    let header = FrameHeader { opcode: OpCode::Data(Data::Binary), ..FrameHeader::default() };
    let length: usize = parts.iter().map(|part| part.len()).sum();
    header.format(length as u64, out).expect("a vector takes any write");
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

pub(super) fn event(out: &mut Vec<u8>, seq: i64, kind: i16, body: &[u8]) -> Result<(), cbor::Error> {
    const NAMES: [(EventKind, &str); 3] =
        [(EventKind::Commit, "#commit"), (EventKind::Sync, "#sync"), (EventKind::Identity, "#identity")];
    let name = NAMES.iter().find(|(known, _)| *known as i16 == kind).map_or("#account", |(_, name)| name);

    let mut reader = Reader::lenient(body);
    let count = reader.map()?;
    let fields = reader.rest();
    let mut after = fields;
    // Every body has `time`, which sorts after `seq`.
    while cbor::key_order(reader.text_bytes()?, b"seq").is_lt() {
        reader.skip()?;
        after = reader.rest();
    }
    let mut start = Vec::with_capacity(256);
    let mut writer = Writer::new(&mut start);
    writer.map(2).text("t").text(name).text("op").int(1);
    writer.map(count + 1).raw(&fields[..fields.len() - after.len()]).text("seq").int(seq);
    message(out, &[&start, after]);
    Ok(())
}

pub(super) fn outdated_cursor() -> Bytes {
    notice(|frame| {
        frame.map(2).text("t").text("#info").text("op").int(1).map(2).text("name").text("OutdatedCursor");
        frame.text("message").text("Requested cursor exceeded limit. Possibly missing events");
    })
}

/// The message that precedes a close.
pub fn error(name: &str, text: &str) -> Bytes {
    notice(|frame| {
        frame.map(1).text("op").int(-1).map(2).text("error").text(name).text("message").text(text);
    })
}

fn notice(write: impl FnOnce(&mut Writer)) -> Bytes {
    let mut frame = Vec::new();
    let mut out = Vec::new();
    write(&mut Writer::new(&mut frame));
    message(&mut out, &[&frame]);
    out.into()
}
