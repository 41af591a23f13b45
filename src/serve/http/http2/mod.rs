//! HTTP/2 on one connection. The watchdog counts and times each stream as it does a connection of HTTP/1.1.

mod reply;
mod socket;

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    future::poll_fn,
    pin::{Pin, pin},
    rc::Rc,
    task::{Poll, ready},
    time::Duration,
};

use futures_util::{FutureExt, future::Either};
use http::{Method, Request};
use hyper::{body::Incoming, rt::Executor, server::conn::http2, service::service_fn};
use hyper_util::rt::TokioIo;
use reply::Reply;
use socket::{Shared, Socket};

use super::{
    Peer, Service,
    orders::{Orders, Turn},
    refusal::Refusal,
    request_body::STREAM_WINDOW_BYTES,
    service::{HEAD_MAX_BYTES, answer},
    watchdog::{Order, Phase, Watched},
    wire::Wire,
};
use crate::base::runtime;

const STREAMS_MAX: u32 = 128;
/// What a client may send ahead of the handlers, on all streams together.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 20;
/// A streamed reply is not asked for more while this much of it waits.
const SEND_BUFFER_BYTES: usize = 256 << 10;

pub(super) async fn serve(wire: Wire, peer: &Peer, stall_max: Duration, service: impl Service) {
    let watched = &peer.watched;
    let tasks = Tasks::default();
    let handler = service_fn(|request: Request<Incoming>| {
        // A write goes on after its stream is reset, so resets could otherwise start any number of them.
        let has_room = watched.streams() < 2 * STREAMS_MAX as usize && watched.has_room_for_stream();
        let stream = Rc::new(peer.stream());
        let is_head = request.method() == Method::HEAD;
        tasks.next.set(Some(Rc::clone(&stream.watched)));
        let response = if has_room {
            Either::Left(answer(service, request, stream.clone(), stall_max))
        } else {
            Either::Right(std::future::ready(Refusal::FULL.response()))
        };
        Box::pin(response.map(move |response| Ok::<_, Infallible>(Reply::of(response, stream, is_head))))
    });
    let shared = Rc::new(RefCell::new(Shared::new(wire, Rc::clone(watched))));
    let mut connection = http2::Builder::new(tasks.clone())
        .max_concurrent_streams(STREAMS_MAX)
        .max_pending_accept_reset_streams(STREAMS_MAX as usize)
        .max_header_list_size(HEAD_MAX_BYTES as u32)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .max_send_buf_size(SEND_BUFFER_BYTES)
        .serve_connection(TokioIo::new(Socket(shared.clone())), handler);
    let mut orders = Orders::new(watched);
    let finished = poll_fn(|cx| {
        let turn = ready!(orders.poll_turn(cx));
        match turn {
            Turn::Work | Turn::Overdue => {}
            Turn::Drain => Pin::new(&mut connection).graceful_shutdown(),
            Turn::Close => return Poll::Ready(false),
        }
        let is_over = connection.poll_unpin(cx).is_ready() || shared.borrow_mut().end_turn(cx).is_err();
        // hyper waits for the client to confirm the GOAWAY, which one that is not reading never does.
        let is_abandoned = turn == Turn::Overdue && watched.streams() == 0 && watched.phase() != Phase::Blocked;
        if is_over || is_abandoned { Poll::Ready(true) } else { Poll::Pending }
    });
    let finished = finished.await;
    drop(connection);
    if let Some(shared) = Rc::into_inner(shared).filter(|_| finished) {
        shared.into_inner().wire.close().await;
    }
}

/// Runs each stream as a task of the core, until it ends or the watchdog closes it.
#[derive(Clone, Default)]
struct Tasks {
    /// hyper calls the handler, and then at once has its future run.
    next: Rc<Cell<Option<Rc<Watched>>>>,
}

impl<F: Future<Output = ()> + 'static> Executor<F> for Tasks {
    fn execute(&self, stream: F) {
        let Some(watched) = self.next.take() else { return };
        runtime::spawn(async move {
            let mut stream = pin!(stream);
            poll_fn(|cx| {
                watched.wake_by(cx.waker());
                // Dropping it resets the stream.
                if watched.order() == Order::Close { Poll::Ready(()) } else { stream.as_mut().poll(cx) }
            })
            .await;
        });
    }
}
