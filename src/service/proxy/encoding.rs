//! The content codings in which this server can read a reply.

use std::io::Read;

use bytes::Bytes;
use http::{HeaderMap, header};
use protocol::headers::accept_encoding;

use crate::base::compression::Decompressor;

const READABLE: [&str; 4] = ["gzip", "deflate", "br", "identity"];

/// Drops from `Accept-Encoding` what `decode` could not read.
pub(super) fn accept_only_readable(headers: &mut HeaderMap) {
    accept_encoding::keep_only(headers, &READABLE);
}

/// `None` if the coding is unknown, the data is damaged, or it holds more than `max_bytes`.
pub(super) fn decode(headers: &HeaderMap, body: Bytes, max_bytes: usize) -> Option<Bytes> {
    let Some(coding) = headers.get(header::CONTENT_ENCODING) else { return Some(body) };
    let decoder: Box<dyn Read> = match coding.to_str().ok()?.to_ascii_lowercase().as_str() {
        "identity" => return Some(body),
        "br" if !has_large_window(&body) => Box::new(brotli_decompressor::Decompressor::new(&body[..], 16 * 1024)),
        coding => Box::new(Decompressor::named(coding.as_bytes(), &body[..])?),
    };
    let mut plain = Vec::with_capacity(max_bytes.min(body.len() * 8));
    decoder.take(max_bytes as u64 + 1).read_to_end(&mut plain).ok()?;
    (plain.len() <= max_bytes).then(|| plain.into())
}

/// An extension of Brotli that HTTP does not allow. The decoder would fill up to a gigabyte before it gave a byte.
fn has_large_window(brotli: &[u8]) -> bool {
    brotli.first().is_some_and(|header| header & 0x7f == 0x11)
}
