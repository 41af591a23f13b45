//! The socket as hyper sees it. hyper flushes after every frame of data; this sends once, when it has no more to say.

use std::{
    cell::{Cell, RefCell},
    io::{self, IoSlice},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
};

use protocol::http2_frames::Frames;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{
    base::runtime,
    serve::http::{
        orders::POLLS_PER_TURN,
        watchdog::{Phase, Watched},
        wire::Wire,
    },
};

/// What a core's connections may read before the handlers have had a turn. Past it, each gets one read at a time.
const UNSEEN_MAX_BYTES: usize = 2 << 20;
const SMALL_READ_BYTES: usize = 4096;

pub(super) struct Shared {
    pub wire: Wire,
    watched: Rc<Watched>,
    frames: Frames,
}

impl Shared {
    pub fn new(wire: Wire, watched: Rc<Watched>) -> Self {
        watched.multiplex();
        Self { wire, watched, frames: Frames::default() }
    }

    /// Sends what all streams have written, and tells the watchdog what the connection now waits for.
    pub fn end_turn(&mut self, cx: &mut Context) -> io::Result<()> {
        let phase = match Pin::new(&mut self.wire).poll_flush(cx)? {
            Poll::Pending => Phase::Blocked,
            Poll::Ready(()) if self.frames.awaits_rest_of_head() => Phase::Head,
            Poll::Ready(()) if self.watched.streams() > 0 => Phase::Busy,
            Poll::Ready(()) => Phase::Idle,
        };
        // Pings and settings change nothing, so they keep no connection open.
        if phase != self.watched.phase() {
            self.watched.enter(phase);
        }
        Ok(())
    }
}

pub(super) struct Socket(pub Rc<RefCell<Shared>>);

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Shared { wire, watched, frames } = &mut *self.0.borrow_mut();
        // hyper reads frames for as long as there are any, so each read counts towards the connection's turn.
        let polls = watched.polls_since_dry.get();
        if polls >= POLLS_PER_TURN {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        let outcome = Pin::new(wire).poll_read(cx, buffer);
        watched.polls_since_dry.set(match outcome {
            Poll::Pending => 0,
            Poll::Ready(_) if is_too_far_ahead(buffer.filled().len() - before) => POLLS_PER_TURN,
            Poll::Ready(_) => polls + 1,
        });
        frames.follow(&buffer.filled()[before..]);
        outcome
    }
}

/// Notes a read of `bytes`. Only a handler can count a body or refuse it, and without this every connection of a crowd
/// would fill its window before the first handler ran.
fn is_too_far_ahead(bytes: usize) -> bool {
    thread_local! {
        static UNSEEN: Cell<usize> = const { Cell::new(0) };
    }
    if bytes <= SMALL_READ_BYTES {
        return false;
    }
    if UNSEEN.replace(UNSEEN.get() + bytes) == 0 {
        // It runs after the tasks that are ready now.
        runtime::spawn(async { UNSEEN.set(0) });
    }
    UNSEEN.get() > UNSEEN_MAX_BYTES
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let Shared { wire, watched, .. } = &mut *self.0.borrow_mut();
        Pin::new(wire).poll_write_vectored(cx, slices).map_ok(|bytes| {
            watched.credit(bytes);
            bytes
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.borrow_mut().wire).poll_shutdown(cx)
    }
}
