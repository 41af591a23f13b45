//! What a connection and its requests share. Each stream of HTTP/2 is a peer of its own.

use std::{cell::Cell, net::IpAddr, rc::Rc};

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;

use super::{coverage::Coverage, watchdog::Registration, wire::Wire};

type Successor = Box<dyn FnOnce(Wire, Bytes) -> LocalBoxFuture<'static, ()>>;

/// The far end of a connection.
pub struct Peer {
    pub address: IpAddr,
    /// A TCP balancer gave the address, so the headers are the client's own, whoever it is.
    pub is_balanced: bool,
    /// Only a connection over TLS has one.
    pub(super) coverage: Option<Rc<Coverage>>,
    /// A request's body was left unread, so no other request can follow it.
    pub(super) spent: Cell<bool>,
    pub(super) watched: Registration,
    pub(super) successor: Cell<Option<Successor>>,
}

impl Peer {
    pub(super) fn new(address: IpAddr, watched: Registration) -> Self {
        let (spent, successor) = Default::default();
        Self { address, is_balanced: false, coverage: None, spent, watched, successor }
    }

    /// The same client, on a new stream of this connection.
    pub(super) fn stream(&self) -> Self {
        let stream = Self::new(self.address, self.watched.open_stream());
        Self { is_balanced: self.is_balanced, coverage: self.coverage.clone(), ..stream }
    }

    /// Whether the connection came in on the HTTPS port.
    pub fn is_encrypted(&self) -> bool {
        self.coverage.is_some()
    }

    /// Once the response is sent, `successor` gets the socket and whatever was read past the request.
    pub(super) fn hand_over(&self, successor: Successor) {
        self.successor.set(Some(successor));
    }
}
