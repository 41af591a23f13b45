//! One client connection, from its first byte to the protocol that it speaks.

use std::{
    future::{Future, poll_fn},
    net::IpAddr,
    pin::pin,
    rc::Rc,
    task::{Poll, ready},
};

use protocol::proxy_header::{self, Reading};
use tokio::io::AsyncReadExt;

use super::{
    Service,
    coverage::Coverage,
    handshake::{HTTP2, Handshakes},
    http1, http2,
    orders::{Orders, Turn},
    peer::Peer,
    watchdog::{Registration, Watched},
    wire::Wire,
};
use crate::base::{config::Config, error::Error, log, runtime::TcpStreamPoll};

/// How many periods of grace a handshake gets when the server is stopping.
const OPENING_GRACES: u32 = 3;

/// `tls` is given on the HTTPS port.
pub(super) async fn serve(
    (mut socket, address): (TcpStreamPoll, IpAddr),
    place: Registration,
    tls: Option<Rc<Handshakes>>,
    config: &'static Config,
    service: impl Service,
) -> Option<()> {
    let mut peer = Peer::new(address, place);
    let watched = Rc::clone(&peer.watched);
    watched.wake_by(&poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    if config.tls.balancers.contains(address) {
        peer.address = opening(&watched, read_client(&mut socket, address)).await??;
        peer.is_balanced = true;
    }
    let stall_max = config.server.client_timeout;
    // Each stage is boxed, so that a connection holds the memory of only the one that it is in.
    let wire = match tls {
        None => Wire::Plain(socket),
        Some(tls) => {
            let (stream, certificate) = opening(&watched, Box::pin(tls.accept(socket))).await??;
            peer.coverage = Some(Rc::new(Coverage::new(certificate)));
            Wire::Encrypted(Box::new(stream))
        }
    };
    match &wire {
        Wire::Encrypted(tls) if tls.protocol() == Some(HTTP2) => {
            Box::pin(http2::serve(wire, &peer, stall_max, service)).await;
        }
        _ => Box::pin(http1::serve(wire, &Rc::new(peer), stall_max, service)).await,
    }
    Some(())
}

/// Reads the PROXY header of `balancer`, and not a byte more.
async fn read_client(socket: &mut TcpStreamPoll, balancer: IpAddr) -> Option<IpAddr> {
    let mut header = Vec::new();
    loop {
        let read = header.len();
        match proxy_header::read(&header) {
            Reading::Needs(more) => header.resize(read + more, 0),
            Reading::Client(client) => return Some(client.unwrap_or(balancer).to_canonical()),
            Reading::Invalid => {
                let problem = format!("{balancer} is in ATOLL_PROXY_PROTOCOL_CIDRS, but sent no valid PROXY header");
                log::sparingly("accepting", &Error::invalid(problem));
                return None;
            }
        }
        socket.read_exact(&mut header[read..]).await.ok()?;
    }
}

/// Runs a step that comes before any request, unless the watchdog ends the connection first.
async fn opening<T>(watched: &Watched, step: impl Future<Output = T>) -> Option<T> {
    let mut orders = Orders::new(watched);
    let mut step = pin!(step);
    let mut graces = 0;
    poll_fn(|cx| {
        let turn = ready!(orders.poll_turn(cx));
        graces += u32::from(turn == Turn::Overdue);
        if turn == Turn::Close || graces == OPENING_GRACES {
            return Poll::Ready(None);
        }
        step.as_mut().poll(cx).map(Some)
    })
    .await
}
