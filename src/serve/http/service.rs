//! Where a request goes, whichever version of HTTP brought it.

use std::{rc::Rc, time::Duration};

use futures_util::future::Either;
use http::{Request, StatusCode};
use hyper::body::Incoming;

use super::{Peer, RequestBody, Response, refusal::Refusal};

/// The request line and all headers.
pub(super) const HEAD_MAX_BYTES: usize = 64 * 1024;

pub trait Service: Copy + 'static {
    fn respond(self, request: Request<RequestBody>, peer: Rc<Peer>) -> impl Future<Output = Response>;
}

pub(super) fn answer(
    service: impl Service,
    request: Request<Incoming>,
    peer: Rc<Peer>,
    stall_max: Duration,
) -> impl Future<Output = Response> {
    let version = request.version();
    let request = request.map(|body| RequestBody::new(body, version, peer.clone(), stall_max));
    if peer.coverage.as_ref().is_none_or(|coverage| coverage.admits(&request)) {
        return Either::Left(service.respond(request, peer));
    }
    let message = "The certificate of this connection does not cover the host name";
    Either::Right(std::future::ready(Refusal::invalid(StatusCode::MISDIRECTED_REQUEST, message).response()))
}
