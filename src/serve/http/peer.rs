//! What a connection and its requests share.

use std::{cell::Cell, net::IpAddr, rc::Rc};

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;

use super::watchdog::Watched;
use crate::base::runtime::TcpStreamPoll;

type Successor = Box<dyn FnOnce(TcpStreamPoll, Bytes) -> LocalBoxFuture<'static, ()>>;

/// The far end of a connection.
pub struct Peer {
    pub address: IpAddr,
    /// A request's body was left unread, so no other request can follow it.
    pub(super) spent: Cell<bool>,
    pub(super) watched: Rc<Watched>,
    pub successor: Cell<Option<Successor>>,
}

impl Peer {
    /// Once the response is sent, `successor` gets the socket and whatever was read past the request.
    pub(super) fn hand_over(&self, successor: Successor) {
        self.successor.set(Some(successor));
    }
}
