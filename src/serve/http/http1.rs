//! HTTP/1.1 on one connection.

use std::{
    convert::Infallible,
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures_util::FutureExt;
use http::{HeaderValue, Request, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{
    Service,
    orders::{Orders, Turn},
    peer::Peer,
    refusal::Refusal,
    service::{HEAD_MAX_BYTES, answer},
    watchdog::{Order, Phase, Watched},
    wire::Wire,
};
use crate::base::runtime;

/// A connection keeps its largest buffer until it closes, outside the memory budget.
const BUFFER_BYTES: usize = HEAD_MAX_BYTES;

pub(super) async fn serve(wire: Wire, peer: &Rc<Peer>, stall_max: Duration, service: impl Service) {
    let watched = &peer.watched;
    let handler = service_fn(|request: Request<Incoming>| {
        watched.enter(Phase::Busy);
        Box::pin(answer(service, request, peer.clone(), stall_max).map(|mut response| {
            watched.enter(Phase::Idle);
            let is_last = peer.spent.get() || watched.order() == Order::Drain;
            if is_last && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }))
    });
    let socket = TokioIo::new(Socket { wire, watched: Rc::clone(watched), withheld: None });
    let mut connection = http1::Builder::new()
        .max_header_size(HEAD_MAX_BYTES)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(socket, handler);
    let mut orders = Orders::new(watched);
    let finished = poll_fn(|cx| {
        match ready!(orders.poll_turn(cx)) {
            // Closing at once would fail a request that is on its way. Its reply says that it is the last.
            Turn::Work | Turn::Drain => {}
            Turn::Overdue => {
                if connection.poll_without_shutdown(cx).is_ready() {
                    return Poll::Ready(true);
                }
                Pin::new(&mut connection).graceful_shutdown();
            }
            Turn::Close => return Poll::Ready(false),
        }
        connection.poll_without_shutdown(cx).map(|_| true)
    });
    if !finished.await {
        return;
    }
    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    let Socket { wire, withheld, .. } = io.into_inner();
    watched.enter(Phase::Busy);
    match (peer.successor.take(), withheld) {
        (Some(successor), _) => successor(wire, read_buf).await,
        (None, Some(status)) => drop(runtime::timeout(stall_max, Box::pin(unparsed(status).send(wire))).await),
        (None, None) => wire.close().await,
    }
}

fn unparsed(status: StatusCode) -> Refusal {
    let message = match status {
        StatusCode::BAD_REQUEST => "The request cannot be parsed as HTTP/1.1",
        _ => "The request's line and headers are too large",
    };
    Refusal::invalid(status, message)
}

/// The status of the reply that hyper itself makes to a request that it cannot parse. It has no body, and no way to
/// give it one.
fn bare_refusal(slices: &[IoSlice]) -> Option<StatusCode> {
    let [reply] = slices else { return None };
    let status = StatusCode::from_bytes(reply.strip_prefix(b"HTTP/1.1 ")?.get(..3)?).ok()?;
    (status.is_client_error() && reply.ends_with(b" GMT\r\n\r\n")).then_some(status)
}

/// A socket that tells the watchdog of its progress.
struct Socket {
    wire: Wire,
    watched: Rc<Watched>,
    /// The status of hyper's own refusal, which is kept back so that one with a reason can take its place.
    withheld: Option<StatusCode>,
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
        let outcome = Pin::new(&mut self.wire).poll_read(cx, buffer);
        if outcome.is_pending() {
            self.watched.polls_since_dry.set(0);
        } else if self.watched.phase() == Phase::Idle {
            self.watched.enter(Phase::Head);
        }
        outcome
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        if self.withheld.is_some() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        if self.watched.phase() == Phase::Head
            && let Some(status) = bare_refusal(slices)
        {
            self.withheld = Some(status);
            return Poll::Ready(Ok(slices[0].len()));
        }
        let outcome = Pin::new(&mut self.wire).poll_write_vectored(cx, slices);
        self.wrote(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        if !self.wire.has_unsent() {
            return Poll::Ready(Ok(()));
        }
        let outcome = Pin::new(&mut self.wire).poll_flush(cx);
        self.wrote(outcome.map_ok(|()| 0)).map_ok(drop)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.wire).poll_shutdown(cx)
    }
}
