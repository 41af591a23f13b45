//! Request bodies that come with a `Content-Encoding`.

use std::io::{self, BufReader, ErrorKind, Read};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{Stream, stream};
use http::{HeaderMap, header};

use super::{
    RequestBody,
    request_body::{COPIES, too_large},
};
use crate::base::{
    compression::Decompressor,
    error::{Error, Result},
    runtime::Pool,
};

/// The most that one step gives, however small its input.
const PIECE_BYTES: u64 = 256 * 1024;
const INPUT_BYTES: usize = 32 * 1024;
/// The memory of a decoder with its input and one piece.
const WINDOW_BYTES: u64 = 2 * PIECE_BYTES;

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

    pub fn decode(self, body: RequestBody, pool: &'static Pool) -> impl Stream<Item = Result<Bytes>> {
        stream::try_unfold((self, body, 0), move |(decoder, mut body, decoded)| async move {
            body.reserve(WINDOW_BYTES).await?;
            let next = decoder.next(&mut body, decoded, pool).await?;
            Ok(next.map(|(piece, decoder)| {
                let decoded = decoded + piece.len();
                (piece, (decoder, body, decoded))
            }))
        })
    }

    pub async fn collect(mut self, mut body: RequestBody, pool: &'static Pool) -> Result<Bytes> {
        body.reserve(WINDOW_BYTES + COPIES * body.max_bytes()).await?;
        let mut whole = BytesMut::new();
        while let Some((piece, decoder)) = self.next(&mut body, whole.len(), pool).await? {
            whole.extend_from_slice(&piece);
            self = decoder;
        }
        Ok(body.leave_room_to(whole.freeze()))
    }

    /// The body's limit holds both before and after decoding. A few bytes can ask for much work, so `pool` does it.
    async fn next(mut self, body: &mut RequestBody, decoded: usize, pool: &Pool) -> Result<Option<(Bytes, Self)>> {
        loop {
            let piece;
            (piece, self) = pool.run(move || Ok((self.step()?, self))).await?;
            match piece {
                None => *self.0.input().get_mut() = Arrived(body.chunk().await?),
                Some(piece) if piece.is_empty() => return Ok(None),
                Some(piece) if (decoded + piece.len()) as u64 > body.max_bytes() => {
                    return Err(too_large(body.max_bytes()));
                }
                Some(piece) => return Ok(Some((piece, self))),
            }
        }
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
