//! One client connection, from its first byte to its close.

use std::{
    cell::Cell,
    convert::Infallible,
    future::{Future, poll_fn},
    io::{self, IoSlice},
    net::IpAddr,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::FutureExt;
use http::{HeaderValue, Request, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::{
    RequestBody, Response,
    peer::Peer,
    watchdog::{Order, Phase, Watched},
};
use crate::base::runtime::{self, TcpStreamPoll};

/// The request line and all headers.
const HEAD_MAX_BYTES: usize = 64 * 1024;
/// A connection keeps its largest buffer until it closes, outside the memory budget.
const BUFFER_BYTES: usize = HEAD_MAX_BYTES;
/// Closing a socket with unread input resets it, and the client may lose the reply. So input is discarded for a while.
const LINGER: Duration = Duration::from_secs(2);
const POLLS_PER_TURN: u64 = 128;

pub trait Service: Copy + 'static {
    fn respond(self, request: Request<RequestBody>, peer: Rc<Peer>) -> impl Future<Output = Response>;
}

pub(super) async fn serve(
    stream: TcpStreamPoll,
    address: IpAddr,
    watched: &Rc<Watched>,
    stall_max: Duration,
    service: impl Service,
) {
    let peer =
        &Rc::new(Peer { address, spent: Cell::new(false), watched: watched.clone(), successor: Cell::new(None) });
    let handler = service_fn(|request: Request<Incoming>| {
        watched.enter(Phase::Busy);
        let request = request.map(|body| RequestBody::new(body, peer.clone(), stall_max));
        Box::pin(service.respond(request, peer.clone()).map(|mut response| {
            watched.enter(Phase::Idle);
            if peer.spent.get() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }))
    });
    let socket = TokioIo::new(Socket { stream, watched: watched.clone() });
    let mut connection = http1::Builder::new()
        .max_header_size(HEAD_MAX_BYTES)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(socket, handler);
    let mut pause = None;
    let finished = poll_fn(|cx| {
        // A client whose input never runs dry wakes this task over and over, and monoio would run nothing else.
        if watched.polls_since_dry.replace(watched.polls_since_dry.get() + 1) % POLLS_PER_TURN == POLLS_PER_TURN - 1 {
            pause = Some(Box::pin(runtime::sleep(Duration::from_millis(1))));
        }
        if let Some(sleep) = &mut pause {
            ready!(sleep.as_mut().poll(cx));
            pause = None;
        }
        match watched.order.replace(Order::Continue) {
            Order::Continue => {}
            Order::Drain => {
                // A request that has already arrived is answered, not dropped.
                if connection.poll_without_shutdown(cx).is_ready() {
                    return Poll::Ready(true);
                }
                Pin::new(&mut connection).graceful_shutdown();
            }
            Order::Close => return Poll::Ready(false),
        }
        connection.poll_without_shutdown(cx).map(|_| true)
    });
    if !finished.await {
        return;
    }
    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    let stream = io.into_inner().stream;
    watched.enter(Phase::Busy);
    match peer.successor.take() {
        Some(successor) => successor(stream, read_buf).await,
        None => close(stream).await,
    }
}

pub(super) async fn close(mut stream: TcpStreamPoll) {
    let discard = async {
        stream.shutdown().await?;
        let mut sink = Vec::with_capacity(16 * 1024);
        // A client that is still sending does so at once; a quiet one is not waited for.
        while let Ok(Ok(1..)) = runtime::timeout(LINGER / 10, stream.read_buf(&mut sink)).await {
            sink.clear();
        }
        io::Result::Ok(())
    };
    drop(runtime::timeout(LINGER, discard).await);
}

/// A socket that tells the watchdog of its progress.
struct Socket {
    stream: TcpStreamPoll,
    watched: Rc<Watched>,
}

impl Socket {
    fn wrote(&self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        match (self.watched.phase(), &outcome) {
            (Phase::Busy | Phase::Body, _) | (Phase::Blocked, Poll::Pending) | (_, Poll::Ready(Err(_))) => {}
            (_, Poll::Ready(Ok(bytes))) => self.watched.sent(*bytes),
            (_, Poll::Pending) => self.watched.enter(Phase::Blocked),
        }
        outcome
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if outcome.is_pending() {
            self.watched.polls_since_dry.set(0);
        } else if self.watched.phase() == Phase::Idle {
            self.watched.enter(Phase::Head);
        }
        outcome
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.wrote(outcome)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.wrote(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
