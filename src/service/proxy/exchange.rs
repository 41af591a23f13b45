//! From a service's name to the start of its reply.

use std::{error::Error as _, pin::pin, time::Duration};

use http::{Method, StatusCode, header};
use hyper::body::Incoming;

use super::{
    Proxy, Reply, Request, Response,
    connection::Connection,
    headers,
    pool::{IDLE_MAX, Slot},
    refusal, upstream_failure,
};
use crate::{
    base::{
        config::{Config, proxy::ServiceRef},
        error::{Error, Kind, Result},
        metrics, runtime,
        trace::Span,
    },
    resolve::{cache::Freshness, did},
};

/// A procedure cannot be sent twice, so it takes no connection that its service might be about to close.
const PROCEDURE_IDLE_MAX: Duration = Duration::from_secs(1);

/// Sends `request`, and returns once the reply's body has begun. Any status is a reply, not an error.
pub async fn send(proxy: &'static Proxy, service: &ServiceRef, request: Request) -> Result<Response> {
    let mut span = Span::call("proxy");
    span.set("peer.service", service);
    let outcome = exchange_in_time(proxy, service, request).await;
    span.answered(outcome.as_ref().ok().map(Response::status));
    let label = match &outcome {
        Ok(response) if response.status().as_u16() < 400 => "ok",
        Ok(_) => "upstream_error",
        Err(error) if error.kind() == Kind::UpstreamFailure => "failed",
        Err(_) => "refused",
    };
    metrics::counters().proxy_requests_total.with_label_values(&[label]).inc();
    outcome
}

async fn exchange_in_time(proxy: &'static Proxy, service: &ServiceRef, request: Request) -> Result<Response> {
    let (limit, turn) = (proxy.config.proxy.reply_timeout, request.upload.turn());
    let mut exchange = pin!(exchange(proxy, service, request));
    let mut left = limit;
    while !left.is_zero() {
        if let Ok(outcome) = runtime::timeout(left, &mut exchange).await {
            return outcome;
        }
        // A slow upload is not the service's fault, and the client's own limits end it.
        left = match turn.as_ref().map(|turn| turn.get()) {
            Some(Some(since)) => limit.saturating_sub(since.elapsed()),
            Some(None) => limit,
            None => Duration::ZERO,
        };
    }
    Err(upstream_failure("Upstream service did not reply in time").caused_by(service.to_string()))
}

async fn exchange(proxy: &'static Proxy, service: &ServiceRef, mut request: Request) -> Result<Response> {
    let mut slot = locate(proxy, service, Freshness::Cached).await?;
    let repeatable = request.method != Method::POST;
    let mut idle_max = if repeatable { IDLE_MAX } else { PROCEDURE_IDLE_MAX };
    loop {
        let (mut connection, reused) = match slot.reuse(idle_max) {
            Some(connection) => (connection, true),
            None => (Box::pin(connect(proxy, service, &mut slot)).await?, false),
        };
        let mut attempt = http::Request::new(std::mem::take(&mut request.upload));
        *attempt.method_mut() = request.method.clone();
        *attempt.uri_mut() = request.target.clone().into();
        *attempt.headers_mut() = request.headers.clone();
        attempt.headers_mut().insert(header::HOST, slot.host());
        let mut failure = match connection.send(attempt).await {
            Ok(response) => return accept(proxy.config, &request.method, response, connection, slot).await,
            Err(failure) => failure,
        };
        match failure.take_message() {
            Some(unsent) if reused => request.upload = unsent.into_body(),
            // The service may have closed the connection just as we wrote. One more try, on a new one.
            None if reused && repeatable && !failure.error().is_parse() => idle_max = Duration::ZERO,
            _ => return Err(blame(service, failure.into_error())),
        }
    }
}

/// Finds the service in its DID document, and takes a slot there.
async fn locate(proxy: &'static Proxy, service: &ServiceRef, freshness: Freshness) -> Result<Slot> {
    let configured = proxy.config.proxy.configured().any(|known| known == service);
    let not_found = |why: String| match configured {
        true => upstream_failure("The service that this server is set to use cannot be found").caused_by(why),
        false => Error::invalid(why),
    };
    if let Some(url) = proxy.config.proxy.url_of(service) {
        return proxy.pool.admit(url.as_str(), true);
    }
    let document = match did::resolve_did(proxy.resolver, service.did(), freshness).await {
        Ok(document) => document,
        Err(error) if matches!(error.kind(), Kind::DidNotFound | Kind::DidDeactivated) => {
            return Err(not_found(format!("Could not resolve the service {service}: {}", error.message())));
        }
        Err(error) => return Err(error),
    };
    let entry = document.service(service.id());
    let entry = entry.ok_or_else(|| not_found(format!("The DID document names no service {service}")))?;
    proxy.pool.admit(&entry.endpoint, configured)
}

/// If nobody answers at `slot`, the service may have moved since its DID document was cached.
async fn connect(proxy: &'static Proxy, service: &ServiceRef, slot: &mut Slot) -> Result<Connection> {
    let mut opened = Connection::open(proxy.outbound, slot.url()).await;
    if opened.is_err()
        && slot.may_look_up_again()
        && let Ok(current) = locate(proxy, service, Freshness::Fresh).await
        && current.url() != slot.url()
    {
        *slot = current;
        opened = Connection::open(proxy.outbound, slot.url()).await;
    }
    opened.map_err(|error| unreachable(service, &error))
}

async fn accept(
    config: &'static Config,
    method: &Method,
    response: http::Response<Incoming>,
    connection: Connection,
    slot: Slot,
) -> Result<Response> {
    let (head, body) = response.into_parts();
    let status = match head.status {
        status if status.is_informational() => return Err(upstream_failure("Upstream service left HTTP")),
        // A 500 would say that this server is at fault.
        StatusCode::INTERNAL_SERVER_ERROR => StatusCode::BAD_GATEWAY,
        status => status,
    };
    let mut response = Response::new(Reply::begin(&config.proxy, body, connection, slot).await?);
    (*response.status_mut(), *response.headers_mut()) = (status, headers::homeward(method, &head.headers));
    if status.as_u16() >= 400 && method != Method::HEAD {
        Box::pin(refusal::make_xrpc(&mut response)).await?;
    }
    Ok(response)
}

/// An exchange also fails when the client's own body does.
fn blame(service: &ServiceRef, error: hyper::Error) -> Error {
    let clients = error.source().and_then(|cause| cause.downcast_ref::<Error>());
    clients.cloned().unwrap_or_else(|| unreachable(service, &error))
}

fn unreachable(service: &ServiceRef, cause: &dyn std::error::Error) -> Error {
    upstream_failure("Upstream service unreachable").caused_by(format!("{service}: {cause}"))
}
