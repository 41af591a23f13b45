//! The body of a service's reply, passed on as it arrives.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::{connection::Connection, pool::Slot, upstream_failure};
use crate::base::{
    config::proxy::ProxySettings,
    error::{Error, Result},
    fair::{
        Hold,
        memory::{self, UNCOUNTED_BYTES},
    },
    runtime::{Sleep, TimerInstant, sleep},
};

/// How much that has already arrived is taken before the client is answered.
const READ_AHEAD_BYTES: usize = 128 * 1024;

/// A reply in millions of tiny chunks is always ready, and would keep the core to itself. So it pauses now and then.
const CHUNKS_PER_TURN: u64 = 256;
const PAUSE: Duration = Duration::from_millis(1);

/// Reads from the service only when it is polled, so a slow client slows the service down.
pub struct Reply {
    /// Read, and not yet passed on.
    held: VecDeque<Bytes>,
    held_bytes: usize,
    /// For the most that was ever held, as the connection keeps a buffer of that size.
    memory: Hold,
    /// Once the client has been answered, a lack of memory can no longer be a refusal.
    is_leaving: bool,
    /// `None` once all of the body has been read.
    source: Option<Source>,
}

struct Source {
    body: Incoming,
    connection: Connection,
    slot: Slot,
    /// How many more bytes the service may send, and how much longer it may keep us waiting.
    room: u64,
    patience: Duration,
    wait: Option<Pin<Box<Sleep>>>,
    chunks: u64,
    pause: Option<Pin<Box<Sleep>>>,
}

impl Reply {
    /// Waits for the first bytes and takes those that came with them. Until then a failure can still be a 502.
    pub(super) async fn begin(
        settings: &ProxySettings,
        body: Incoming,
        connection: Connection,
        slot: Slot,
    ) -> Result<Self> {
        let room = settings.reply_max_bytes;
        let patience = settings.body_timeout;
        if body.size_hint().lower() > room {
            return Err(too_large());
        }
        let source = Source { body, connection, slot, room, patience, wait: None, chunks: 0, pause: None };
        let mut reply = Self {
            held: VecDeque::new(),
            held_bytes: 0,
            memory: memory::nothing(),
            is_leaving: false,
            source: Some(source),
        };
        poll_fn(|cx| match reply.poll_fill(cx, READ_AHEAD_BYTES) {
            Poll::Pending if reply.held_bytes > 0 => Poll::Ready(Ok(())),
            outcome => outcome,
        })
        .await?;
        Ok(reply)
    }

    /// The whole body, unless it is over `max_bytes`. Either way, all of it can still be passed on.
    pub(super) async fn peek(&mut self, max_bytes: usize) -> Result<Option<Bytes>> {
        if self.size_hint().lower() > max_bytes as u64 {
            return Ok(None);
        }
        poll_fn(|cx| self.poll_fill(cx, max_bytes)).await?;
        if self.held_bytes > max_bytes {
            return Ok(None);
        }
        if self.held.len() > 1 {
            self.held = VecDeque::from([self.held.make_contiguous().concat().into()]);
        }
        Ok(Some(self.held.front().cloned().unwrap_or_default()))
    }

    /// Reads until the body ends or more than `enough` bytes are held.
    fn poll_fill(&mut self, cx: &mut Context, enough: usize) -> Poll<Result<()>> {
        while self.held_bytes <= enough
            && let Some(source) = &mut self.source
        {
            let chunk = ready!(source.poll_chunk(cx))?;
            if let Some(source) = self.source.take_if(|source| chunk.is_none() || source.body.is_end_stream()) {
                source.slot.leave(source.connection);
            }
            if let Some(chunk) = chunk {
                self.hold(chunk);
                self.count()?;
            }
        }
        Poll::Ready(Ok(()))
    }

    fn count(&mut self) -> Result<()> {
        // While more is coming, as much again is on its way to the client.
        let bytes = self.held_bytes as u64 * if self.source.is_some() { 2 } else { 1 };
        // In steps, so that most chunks take no lock.
        let rounded = if bytes > UNCOUNTED_BYTES { bytes.next_power_of_two() } else { 0 };
        if self.is_leaving {
            self.memory.force_to(rounded);
        }
        self.memory.grow_to(rounded)
    }

    /// Joins small chunks, each of which would otherwise cost more memory than it holds.
    fn hold(&mut self, chunk: Bytes) {
        const SMALL: usize = 1024;
        self.held_bytes += chunk.len();
        match self.held.back_mut() {
            Some(last) if last.len() + chunk.len() <= SMALL => *last = [&last[..], &chunk[..]].concat().into(),
            _ => self.held.push_back(chunk),
        }
    }
}

impl Source {
    fn poll_chunk(&mut self, cx: &mut Context) -> Poll<Result<Option<Bytes>>> {
        if let Some(pause) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
            self.patience = self.patience.checked_sub(PAUSE).ok_or_else(too_slow)?;
        }
        let Poll::Ready(frame) = self.connection.poll_frame(&mut self.body, cx) else {
            ready!(self.wait.get_or_insert_with(|| Box::pin(sleep(self.patience))).as_mut().poll(cx));
            return Poll::Ready(Err(too_slow()));
        };
        if let Some(wait) = self.wait.take() {
            self.patience = wait.deadline().saturating_duration_since(TimerInstant::now());
        }
        self.chunks += 1;
        self.pause = self.chunks.is_multiple_of(CHUNKS_PER_TURN).then(|| Box::pin(sleep(PAUSE)));
        let broken = |error| upstream_failure("Upstream service broke off its reply").caused_by(error);
        // The only other kind of frame is the trailers, which come last.
        let chunk = frame.transpose().map_err(broken)?.and_then(|frame| frame.into_data().ok());
        self.room = self.room.checked_sub(chunk.as_ref().map_or(0, Bytes::len) as u64).ok_or_else(too_large)?;
        Poll::Ready(Ok(chunk))
    }
}

fn too_slow() -> Error {
    upstream_failure("Upstream service did not finish its reply in time")
}

fn too_large() -> Error {
    upstream_failure("Upstream reply is too large")
}

impl From<Vec<u8>> for Reply {
    fn from(bytes: Vec<u8>) -> Self {
        // It takes the place of a reply that was admitted.
        let memory = memory::force(bytes.len() as u64);
        Self { held_bytes: bytes.len(), held: VecDeque::from([bytes.into()]), memory, is_leaving: false, source: None }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>>>> {
        self.is_leaving = true;
        ready!(self.poll_fill(cx, 0))?;
        let mut chunk = self.held.pop_front();
        self.held_bytes -= chunk.as_ref().map_or(0, Bytes::len);
        if self.is_end_stream() {
            chunk = chunk.map(|last| memory::attach(last, std::mem::replace(&mut self.memory, memory::nothing())));
        }
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.held_bytes == 0 && self.source.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let unread = self.source.as_ref().map_or(Some(0), |source| source.body.size_hint().exact());
        unread.map(|unread| SizeHint::with_exact(unread + self.held_bytes as u64)).unwrap_or_default()
    }
}
