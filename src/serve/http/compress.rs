//! Which replies are compressed, and where that work is done.

use bytes::Bytes;
use futures_util::{Stream, stream};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};
use http_body::Body as _;
use http_body_util::BodyExt;
use protocol::headers::accept_encoding::Coding;

use super::{Body, NO_STORE, Response, compressor::Compressor};
use crate::base::{
    error::Result,
    fair::{
        Hold,
        memory::{self, UNCOUNTED_BYTES},
    },
    runtime::Pool,
};

const MIN_BYTES: u64 = 1024;
/// The most that a core compresses itself, and the least that is worth a trip to the pool.
const PIECE_BYTES: usize = 128 * 1024;
/// A context of its own, and a piece that is being gathered.
const STREAM_BYTES: u64 = 1280 * 1024;

/// Compresses `response` if it is of a kind that gains and the client asks. While memory is short, it goes as it is.
pub async fn compress(request: &Parts, mut response: Response, pool: &'static Pool) -> Result<Response> {
    let size = response.body().size_hint().exact();
    let is_encoded = || response.headers().contains_key(header::CONTENT_ENCODING);
    // What a POST returns is small, and is where tokens and passwords are handed out.
    if request.method == Method::POST
        || (size.is_some_and(|size| size < MIN_BYTES) && !is_encoded())
        || response.status() != StatusCode::OK
        || !is_suitable(response.headers())
    {
        return Ok(response);
    }
    let coding = Coding::asked_for(&request.headers).filter(|_| request.method == Method::GET && !is_encoded());
    response.headers_mut().append(header::VARY, const { HeaderValue::from_static("Accept-Encoding") });
    let Some(coding) = coding else { return Ok(response) };
    let room = match size {
        Some(..=UNCOUNTED_BYTES) => Some(memory::nothing()),
        Some(size) if size <= PIECE_BYTES as u64 => memory::spare(2 * size),
        _ => memory::spare(STREAM_BYTES),
    };
    let Some(room) = room else { return Ok(response) };

    let (mut head, mut body) = response.into_parts();
    let first = Piece::gather(&mut body).await?;
    let body = match first.bytes.len() {
        size if (size as u64) < MIN_BYTES => return Ok(Response::from_parts(head, first.bytes.into())),
        ..=PIECE_BYTES => Body::held(Compressor::whole(coding, &first.bytes)?.into(), room),
        _ => Body::stream(in_pieces(first, body, Compressor::new(coding)?, room, pool)),
    };
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.insert(header::CONTENT_ENCODING, coding.name());
    Ok(Response::from_parts(head, body))
}

fn is_suitable(reply: &HeaderMap) -> bool {
    // Only blobs come in ranges, which count the bytes as they are stored.
    if reply.contains_key(header::ACCEPT_RANGES) {
        return false;
    }
    let kind = reply.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    match kind.unwrap_or_default() {
        "application/vnd.ipld.car" => true,
        // Beside text that a stranger chose, a secret shows in the compressed length.
        "application/json" | "text/html" | "text/css" | "text/javascript" => {
            reply.get(header::CACHE_CONTROL) != Some(&NO_STORE)
        }
        _ => false,
    }
}

/// More than `PIECE_BYTES` of a body, or else all that was left of it.
struct Piece {
    bytes: Bytes,
    is_last: bool,
}

impl Piece {
    async fn gather(body: &mut Body) -> Result<Self> {
        let mut gathered = Vec::new();
        while let Some(frame) = body.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            let is_last = body.is_end_stream();
            if gathered.is_empty() && (is_last || chunk.len() > PIECE_BYTES) {
                return Ok(Self { bytes: chunk, is_last });
            }
            gathered.extend_from_slice(&chunk);
            if is_last || gathered.len() > PIECE_BYTES {
                return Ok(Self { bytes: gathered.into(), is_last });
            }
        }
        Ok(Self { bytes: gathered.into(), is_last: true })
    }
}

/// Each piece takes its own turn in the pool, so a slow client holds no thread.
fn in_pieces(
    first: Piece,
    body: Body,
    compressor: Compressor,
    room: Hold,
    pool: &'static Pool,
) -> impl Stream<Item = Result<Bytes>> {
    stream::try_unfold(Some((Some(first), body, compressor, room)), move |state| async move {
        let Some((mut first, mut body, mut compressor, room)) = state else { return Ok(None) };
        loop {
            let Piece { bytes, is_last } = match first.take() {
                Some(first) => first,
                None => Piece::gather(&mut body).await?,
            };
            let output;
            (output, compressor) = pool.run(move || Ok((compressor.push(&bytes, is_last)?, compressor))).await?;
            if is_last || !output.is_empty() {
                let held = memory::force(output.len() as u64);
                let rest = (!is_last).then_some((None, body, compressor, room));
                return Ok(Some((memory::attach(output.into(), held), rest)));
            }
        }
    })
}
