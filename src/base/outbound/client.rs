//! HTTP for the control plane: small replies, read whole.

use std::{
    error::Error as StdError,
    io, iter,
    net::SocketAddr,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
    vec,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        self,
        connect::{HttpConnector, dns::Name},
    },
    rt::{TokioExecutor, TokioTimer},
};
use rustls::ClientConfig;
use serde::Serialize;
use tokio::sync::Semaphore;
use url::{Position, Url};

use super::{Error, Trust, dns::Dns};
use crate::base::trace::Span;

pub const USER_AGENT: &str = concat!("atoll/", env!("CARGO_PKG_VERSION"));
/// Requests at once, for each kind of trust; more wait, within their timeout.
const IN_FLIGHT_MAX: usize = 256;
/// For the operator's own destinations: relays and the directory.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const HEAD_MAX: usize = 64 * 1024;
/// Below the five seconds after which Node.js closes a connection, lest a request race that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Unless told otherwise: a stranger's URL, 256 KiB, five seconds in all, and no redirects.
pub struct Request {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
    pub(super) trust: Trust,
    max_bytes: usize,
    timeout: Duration,
    redirects: usize,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url, Bytes::new())
    }

    pub fn new(method: Method, url: Url, body: Bytes) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::from_iter([(header::USER_AGENT, HeaderValue::from_static(USER_AGENT))]),
            body,
            trust: Trust::Stranger,
            max_bytes: 256 * 1024,
            timeout: Duration::from_secs(5),
            redirects: 0,
        }
    }

    pub fn post_json(url: Url, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("request bodies are plain data").into();
        Self::new(Method::POST, url, body).header(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))
    }

    /// The operator configured this destination.
    pub fn trusted(self) -> Self {
        Self { trust: Trust::Operator, ..self }
    }

    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Repeats the request, headers and all, at up to this many new locations. The next redirect is the reply.
    pub fn redirects(self, redirects: usize) -> Self {
        Self { redirects, ..self }
    }

    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }
}

pub(super) struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector<Resolver>>, Full<Bytes>>,
    resolver: Resolver,
    in_flight: Semaphore,
}

impl Client {
    pub fn new(dns: Arc<Dns>, tls: &ClientConfig, trust: Trust) -> Self {
        let resolver = Resolver { dns, trust };
        let mut tcp = HttpConnector::new_with_resolver(resolver.clone());
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout((trust == Trust::Operator).then_some(CONNECT_TIMEOUT));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls.clone())
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let http = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            // Strangers name any number of hosts, so a pool of theirs would have no bound.
            .pool_max_idle_per_host(if trust == Trust::Operator { 16 } else { 0 })
            .http1_max_buf_size(HEAD_MAX)
            .build(connector);
        Self { http, resolver, in_flight: Semaphore::new(IN_FLIGHT_MAX) }
    }

    pub async fn send(&self, mut request: Request) -> Result<Response<Bytes>, Error> {
        let (timeout, mut span) = (request.timeout, Span::call("fetch"));
        span.set("server.address", request.url.host_str().unwrap_or_default());
        let follow = async {
            let _permit = self.in_flight.acquire().await;
            loop {
                let response = self.exchange(&request).await?;
                let location = response.headers().get(header::LOCATION);
                match location.and_then(|location| request.url.join(location.to_str().ok()?).ok()) {
                    Some(url) if response.status().is_redirection() && request.redirects > 0 => {
                        request.url = url;
                        request.redirects -= 1;
                    }
                    _ => return Ok(response),
                }
            }
        };
        let outcome = tokio::time::timeout(timeout, follow).await.unwrap_or(Err(Error::TimedOut));
        span.answered(outcome.as_ref().ok().map(Response::status));
        outcome
    }

    async fn exchange(&self, request: &Request) -> Result<Response<Bytes>, Error> {
        // hyper connects to a literal address without asking the resolver; this covers those.
        self.resolver.dns.policy.check_url(&request.url, self.resolver.trust)?;
        let mut outgoing = http::Request::new(Full::new(request.body.clone()));
        *outgoing.uri_mut() =
            request.url[..Position::AfterQuery].parse().map_err(|_| Error::Refused("the URL is malformed"))?;
        *outgoing.method_mut() = request.method.clone();
        *outgoing.headers_mut() = request.headers.clone();

        let (head, body) = self.http.request(outgoing).await.map_err(|error| failure(&error))?.into_parts();
        match Limited::new(body, request.max_bytes).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge(request.max_bytes)),
            Err(error) => Err(failure(&*error)),
        }
    }
}

/// The innermost cause says the most, and is our own error if the resolver refused.
fn failure(error: &(dyn StdError + 'static)) -> Error {
    let cause = iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    if cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::TimedOut) {
        return Error::Unreachable("no connection in time".into());
    }
    cause.downcast_ref().cloned().unwrap_or_else(|| Error::Unreachable(cause.to_string()))
}

/// Gives hyper only addresses that passed the guard, so the address checked is the address used.
#[derive(Clone)]
struct Resolver {
    dns: Arc<Dns>,
    trust: Trust,
}

impl tower_service::Service<Name> for Resolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response, Error>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let Self { dns, trust } = self.clone();
        Box::pin(async move {
            let addresses = dns.addresses(name.as_str(), trust).await?;
            // hyper fills in the port.
            Ok(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0)).collect::<Vec<_>>().into_iter())
        })
    }
}
