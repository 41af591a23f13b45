use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body::{Frame, SizeHint};

use crate::base::{
    error::{Error, Result},
    fair::{
        Client, Hold,
        memory::{self, UNCOUNTED_BYTES},
    },
};

pub type Response = http::Response<Body>;

/// For `Cache-Control`.
pub const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

pub fn respond_empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// A response with a fixed content type.
pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    // Room for the headers that every response gains, so that the map does not grow.
    let mut headers = http::HeaderMap::with_capacity(12);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    let mut response = Response::new(body.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// The body of a response. An error in a stream cuts the connection, so the client cannot take a part for the whole.
pub enum Body {
    Whole(Bytes),
    /// Whole, and counted in the memory budget.
    Held(Bytes),
    /// Its source counts what it keeps in memory. It is polled after the handler has returned, as that client's work.
    Streamed(Client, Pin<Box<dyn http_body::Body<Data = Bytes, Error = Error>>>),
}

impl Body {
    /// Sent in chunks unless the response has a `Content-Length`. It is polled only as fast as the client reads.
    pub fn stream(chunks: impl Stream<Item = Result<Bytes>> + 'static) -> Self {
        Self::frames(http_body_util::StreamBody::new(chunks.map_ok(Frame::data)))
    }

    pub fn frames(body: impl http_body::Body<Data = Bytes, Error = Error> + 'static) -> Self {
        Self::Streamed(Client::current(), Box::pin(body))
    }

    /// A reply for which `room` was taken before it was made. The room is fitted to it, and kept until it has left.
    pub fn held(bytes: Bytes, mut room: Hold) -> Self {
        let size = bytes.len() as u64;
        room.shrink_to(size);
        if size > UNCOUNTED_BYTES {
            room.force_to(size);
        }
        Self::Held(memory::attach(bytes, room))
    }

    /// Counts a large reply that was made without room. It cannot wait for any, as it is in memory already.
    pub fn counted(self, may_refuse: bool) -> Result<Self> {
        match self {
            Self::Whole(bytes) if bytes.len() as u64 > UNCOUNTED_BYTES => {
                let mut room = memory::nothing();
                if may_refuse {
                    room.grow_to(bytes.len() as u64)?;
                }
                Ok(Self::held(bytes, room))
            }
            other => Ok(other),
        }
    }
}

impl Default for Body {
    fn default() -> Self {
        Self::Whole(Bytes::new())
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self::Whole(bytes.into())
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) | Self::Held(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))))
            }
            Self::Streamed(client, body) => client.sync_scope(|| body.as_mut().poll_frame(cx)).map_err(|error| {
                tracing::warn!(%error, "a response was cut short");
                error
            }),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) | Self::Held(bytes) => bytes.is_empty(),
            Self::Streamed(_, body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) | Self::Held(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed(_, body) => body.size_hint(),
        }
    }
}
