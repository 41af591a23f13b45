use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use futures_util::Stream;
use http::Version;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::{Peer, watchdog::MIN_BYTES_PER_SECOND};
use crate::base::{
    error::{Error, Kind, Result},
    fair::{
        Hold,
        memory::{self, UNCOUNTED_BYTES},
    },
    runtime,
};

/// A refused body up to this size is read and thrown away, which keeps its connection usable.
const DISCARD_MAX_BYTES: u64 = 2 << 20;
/// What a streamed body has in memory: the piece that is being used, and the next.
const WINDOW_BYTES: u64 = 128 * 1024;
/// What a client may send ahead of the handler on one stream of HTTP/2.
pub(super) const STREAM_WINDOW_BYTES: u32 = 512 << 10;
/// A whole body is in memory twice: as it came, and as it was parsed.
pub(super) const COPIES: u64 = 2;

/// A request's body, held to a size, a minimum rate and its client's share of memory.
pub struct RequestBody {
    /// `None` once it has ended.
    incoming: Option<Incoming>,
    peer: Rc<Peer>,
    max_bytes: u64,
    received: u64,
    stall_max: Duration,
    /// How much longer the client may keep us waiting. Bytes earn more; our own slowness costs nothing.
    allowance: Duration,
    room: Option<Hold>,
    /// Over HTTP/2, what the client sends ahead lies in our memory rather than in the socket.
    is_stream: bool,
}

impl RequestBody {
    /// It admits nothing until it is given a `limit`.
    pub(super) fn new(incoming: Incoming, version: Version, peer: Rc<Peer>, stall_max: Duration) -> Self {
        let incoming = (!incoming.is_end_stream()).then_some(incoming);
        let is_stream = version == Version::HTTP_2;
        Self { incoming, peer, max_bytes: 0, received: 0, stall_max, allowance: stall_max, room: None, is_stream }
    }

    /// The dispatcher sets the endpoint's cap. A handler replaces it where the limit is a setting.
    pub fn limit(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    pub(super) fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    /// What remains of the `Content-Length`, if the client gave one.
    pub fn length(&self) -> Option<u64> {
        self.incoming.as_ref().map_or(Some(0), |incoming| incoming.size_hint().exact())
    }

    /// Refuses a body that is known to pass the limit, without reading it.
    pub fn check_size(&self) -> Result<()> {
        if self.received.saturating_add(self.length().unwrap_or(0)) > self.max_bytes {
            return Err(too_large(self.max_bytes));
        }
        Ok(())
    }

    /// Waits for `bytes` of memory, unless the body has its room already. Meanwhile the rest stays in the socket.
    pub(super) async fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.check_size()?;
        if self.room.is_some() {
            return Ok(());
        }
        self.room = Some(if self.is_stream {
            // A stream that waited would fill its window uncounted, and hold up the others of its connection.
            let ahead = self.length().unwrap_or(u64::MAX).min(STREAM_WINDOW_BYTES.into());
            memory::budget().take_now(bytes + ahead)?
        } else {
            Box::pin(memory::take(bytes)).await?
        });
        Ok(())
    }

    /// Hands the body's room over to `whole`, which was made of it.
    pub(super) fn leave_room_to(&mut self, whole: Bytes) -> Bytes {
        let Some(mut room) = self.room.take() else { return whole };
        room.shrink_to(COPIES * whole.len() as u64);
        memory::attach(whole, room)
    }

    /// A body of unknown length is small until it has shown otherwise.
    fn is_large(&self) -> bool {
        self.incoming.is_some() && self.received.saturating_add(self.length().unwrap_or(0)) > UNCOUNTED_BYTES
    }

    /// Lets others go first, if this client has many large bodies under way.
    async fn make_way(&mut self, bytes: usize) {
        if self.room.as_ref().is_some_and(memory::is_crowding) {
            Box::pin(runtime::slow_lane(bytes as u64)).await;
        }
    }

    /// The next piece, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        if self.is_large() {
            self.reserve(WINDOW_BYTES).await?;
        }
        self.check_size()?;
        while let Some(incoming) = &mut self.incoming {
            let started = Instant::now();
            self.peer.watched.await_body(true);
            let frame = runtime::timeout(self.allowance, incoming.frame()).await;
            self.peer.watched.await_body(false);
            if incoming.is_end_stream() || !matches!(frame, Ok(Some(Ok(_)))) {
                self.incoming = None;
            }
            let frame = frame.map_err(|_| Kind::RequestTimeout.because("The request body came too slowly"));
            let cut_short = |_| Error::invalid("The request body is malformed or was cut short");
            let frame = frame.and_then(|frame| frame.transpose().map_err(cut_short));
            if let Some(Ok(bytes)) = frame.inspect_err(|_| self.peer.spent.set(true))?.map(Frame::into_data) {
                let earned = Duration::from_secs(bytes.len() as u64) / MIN_BYTES_PER_SECOND;
                self.allowance = (self.allowance.saturating_sub(started.elapsed()) + earned).min(self.stall_max);
                if self.allowance == self.stall_max {
                    self.peer.watched.note_progress();
                }
                self.received += bytes.len() as u64;
                self.make_way(bytes.len()).await;
                return self.check_size().map(|()| Some(bytes));
            }
        }
        Ok(None)
    }

    pub async fn collect(mut self) -> Result<Bytes> {
        let mut whole = BytesMut::new();
        while self.incoming.is_some() {
            if self.is_large() && self.room.is_none() {
                let rest = self.length();
                self.reserve(COPIES * rest.map_or(self.max_bytes, |rest| rest.min(self.max_bytes))).await?;
                whole.reserve(rest.unwrap_or(0) as usize);
            }
            match self.chunk().await? {
                Some(only) if whole.is_empty() && self.incoming.is_none() => return Ok(self.leave_room_to(only)),
                Some(more) => whole.extend_from_slice(&more),
                None => {}
            }
        }
        // The handler is about to parse all of it in one go.
        self.make_way(whole.len()).await;
        Ok(self.leave_room_to(whole.freeze()))
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes>> {
        futures_util::stream::try_unfold(self, async |mut body| Ok(body.chunk().await?.map(|bytes| (bytes, body))))
    }
}

pub(super) fn too_large(max_bytes: u64) -> Error {
    Kind::PayloadTooLarge.because(format!("The request body is over {max_bytes} bytes"))
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if self.incoming.is_some() {
            // A wait for it may have been cancelled.
            self.peer.watched.await_body(false);
        }
        let is_small = self.length().is_some_and(|length| length <= DISCARD_MAX_BYTES);
        let (Some(mut incoming), patience) = (self.incoming.take(), self.allowance) else { return };
        if !is_small {
            return self.peer.spent.set(true);
        }
        // What waits in a socket costs no memory, but what waits in a stream does.
        let may_wait = !self.is_stream;
        let discard = async move {
            while let Some(Ok(frame)) = incoming.frame().await {
                if may_wait && incoming.size_hint().lower() > UNCOUNTED_BYTES {
                    runtime::slow_lane(frame.data_ref().map_or(0, Bytes::len) as u64).await;
                }
            }
        };
        runtime::spawn(async move { runtime::timeout(patience, discard).await.unwrap_or_default() });
    }
}
