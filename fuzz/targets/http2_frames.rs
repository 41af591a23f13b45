//! However a client's bytes are cut up, unfinished headers are noticed, so that they can be timed.
//!
//! An input is the size of each read, and then what follows the preface.
#![no_main]

use libfuzzer_sys::fuzz_target;
use protocol::http2_frames::Frames;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const SEEDS: [&[u8]; 2] = [
    b"\x00\0\0\0\x04\0\0\0\0\0\0\0\x02\x01\x04\0\0\0\x01\x83\x87\0\0\x02\0\x01\0\0\0\x01{}",
    b"\x06\0\0\x01\x01\x01\0\0\0\x01\x82\0\0\x01\x09\0\0\0\0\x01\x87\0\0\x01\x09\x04\0\0\0\x01\x84",
];

fuzz_target!(init: fuzz::sow("http2_frames", SEEDS), |input: &[u8]| {
    check(input);
});

fn check(input: &[u8]) -> Option<()> {
    let (&size, sent) = input.split_first()?;
    let (sent, mut frames, mut read) = ([PREFACE, sent].concat(), Frames::default(), 0);
    for piece in sent.chunks(usize::from(size) + 1) {
        frames.follow(piece);
        read += piece.len();
        assert_eq!(frames.awaits_rest_of_head(), sent[..read].strip_prefix(PREFACE).is_none_or(ends_within_head));
    }
    Some(())
}

/// Takes whole frames from the start. One whose kind has not come yet may turn out to hold headers.
fn ends_within_head(mut bytes: &[u8]) -> bool {
    let mut is_open = false;
    while let Some((header, rest)) = bytes.split_first_chunk::<9>() {
        let length = header[..3].iter().fold(0, |length, &byte| length * 256 + usize::from(byte));
        let holds_headers = [1, 9].contains(&header[3]);
        let Some(after) = rest.get(length..) else { return holds_headers };
        (is_open, bytes) = (holds_headers && header[4] & 4 == 0, after);
    }
    is_open || !bytes.is_empty()
}
