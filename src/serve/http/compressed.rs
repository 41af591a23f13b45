//! Request bodies that come with a `Content-Encoding`.

use std::io::{self, BufReader, ErrorKind, Read};

use bytes::{Buf, Bytes};
use futures_util::{Stream, stream};
use http::{HeaderMap, header};

use super::{RequestBody, request_body::too_large};
use crate::base::{
    compression::Decompressor,
    error::{Error, Result},
    runtime::Pool,
};

/// The most that one step gives, however small its input.
const PIECE_BYTES: u64 = 256 * 1024;
const INPUT_BYTES: usize = 32 * 1024;

pub struct Decoder(Decompressor<BufReader<Arrived>>);

/// What has come of the body and is not decoded yet. `None` once it has ended.
struct Arrived(Option<Bytes>);

impl Read for Arrived {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Some(bytes) if bytes.is_empty() => Err(ErrorKind::WouldBlock.into()),
            Some(bytes) => bytes.reader().read(buffer),
            None => Ok(0),
        }
    }
}

impl Decoder {
    /// `None` for a body that comes as it is.
    pub fn for_request(headers: &HeaderMap) -> Result<Option<Self>> {
        let mut fields = headers.get_all(header::CONTENT_ENCODING).into_iter();
        let Some(name) = fields.next() else { return Ok(None) };
        let unknown = || Error::invalid("The request's Content-Encoding must be one of gzip, deflate and identity");
        match (&name.as_bytes().to_ascii_lowercase()[..], fields.next()) {
            (b"identity" | b"", None) => Ok(None),
            (coding, None) => {
                let nothing_yet = BufReader::with_capacity(INPUT_BYTES, Arrived(Some(Bytes::new())));
                Ok(Some(Self(Decompressor::named(coding, nothing_yet).ok_or_else(unknown)?)))
            }
            _ => Err(unknown()),
        }
    }

    /// The body's limit holds both before and after decoding. A few bytes can ask for much work, so `pool` does it.
    pub fn decode(self, body: RequestBody, pool: &'static Pool) -> impl Stream<Item = Result<Bytes>> {
        let room = body.max_bytes();
        stream::try_unfold((self, body, room), move |(mut decoder, mut body, room)| async move {
            loop {
                let piece;
                (piece, decoder) = pool.run(move || Ok((decoder.step()?, decoder))).await?;
                match piece {
                    None => *decoder.0.input().get_mut() = Arrived(body.chunk().await?),
                    Some(piece) if piece.is_empty() => return Ok(None),
                    Some(piece) => {
                        let room = room.checked_sub(piece.len() as u64).ok_or_else(|| too_large(body.max_bytes()))?;
                        return Ok(Some((piece, (decoder, body, room))));
                    }
                }
            }
        })
    }

    /// The next piece, which is empty at the end. `None` if that needs more input.
    fn step(&mut self) -> Result<Option<Bytes>> {
        let mut piece = Vec::new();
        match self.0.by_ref().take(PIECE_BYTES).read_to_end(&mut piece) {
            Ok(_) => Ok(Some(piece.into())),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok((!piece.is_empty()).then(|| piece.into())),
            Err(_) => Err(Error::invalid("The request body does not decode as its Content-Encoding says")),
        }
    }
}
