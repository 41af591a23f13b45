//! The body of a reply on a stream. hyper queues all that it is given, so the bytes themselves tell when they leave.

use std::{
    cell::Cell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use http::header;
use http_body::{Body as _, Frame, SizeHint};

use crate::{
    base::error::{Error, Result},
    serve::http::{Body, Peer, Response, watchdog::Phase},
};

/// hyper cannot reset a stream once it has been given the end, so a longer reply keeps that back until the rest has
/// left. A shorter one saves a frame: it fits any usual window, and if it does stall, its connection is closed.
const SHORT_MAX_BYTES: usize = 64 * 1024;

/// Holds the stream's place for as long as any of its reply is in memory.
struct Progress {
    stream: Rc<Peer>,
    unsent: Cell<usize>,
}

pub(super) struct Reply {
    body: Body,
    given: usize,
    is_exhausted: bool,
    progress: Rc<Progress>,
}

impl Reply {
    pub fn of(mut response: Response, stream: Rc<Peer>, is_head: bool) -> http::Response<Self> {
        if is_head && let Some(length @ 1..) = std::mem::take(response.body_mut()).size_hint().exact() {
            response.headers_mut().entry(header::CONTENT_LENGTH).or_insert(length.into());
        }
        stream.watched.enter(Phase::Idle);
        let progress = Rc::new(Progress { stream, unsent: Cell::new(0) });
        response.map(|body| Self { body, given: 0, is_exhausted: false, progress })
    }

    fn may_end(&self) -> bool {
        self.given <= SHORT_MAX_BYTES || self.progress.unsent.get() == 0
    }

    fn give(&mut self, bytes: Bytes) -> Chunk {
        let Progress { stream, unsent } = &*self.progress;
        if unsent.replace(unsent.get() + bytes.len()) == 0 && !bytes.is_empty() {
            stream.watched.enter(Phase::Blocked);
        }
        self.given += bytes.len();
        Chunk { bytes, progress: self.progress.clone() }
    }
}

impl http_body::Body for Reply {
    type Data = Chunk;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Chunk>>>> {
        let this = self.get_mut();
        if !this.is_exhausted
            && let Some(frame) = ready!(Pin::new(&mut this.body).poll_frame(cx))
        {
            return Poll::Ready(Some(frame.map(|frame| frame.map_data(|bytes| this.give(bytes)))));
        }
        this.is_exhausted = true;
        // The last byte to leave wakes the stream's task.
        if this.may_end() { Poll::Ready(None) } else { Poll::Pending }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream() && self.may_end()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub(super) struct Chunk {
    bytes: Bytes,
    progress: Rc<Progress>,
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        let Progress { stream, unsent } = &*self.progress;
        stream.watched.credit(count);
        if unsent.replace(unsent.get() - count) == count {
            stream.watched.enter(Phase::Idle);
            stream.watched.wake();
        }
    }
}
