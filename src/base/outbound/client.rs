//! HTTP for the control plane: small replies that are read whole, and downloads.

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
use futures_util::{Stream, future::BoxFuture, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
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
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};
use url::{Position, Url};

use super::{Error, Trust, dns::Dns};
use crate::base::trace::Span;

pub const USER_AGENT: &str = concat!("atoll/", env!("CARGO_PKG_VERSION"));
/// Requests at once, for each kind of trust; more wait, within their timeout.
const IN_FLIGHT_MAX: usize = 256;
/// For the operator's own destinations: relays and the directory.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a download may be silent.
const SILENCE_MAX: Duration = Duration::from_secs(60);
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

    pub async fn open(
        &self,
        request: Request,
    ) -> Result<Response<impl Stream<Item = Result<Bytes, Error>> + use<>>, Error> {
        let (deadline, max_bytes) = (Instant::now() + request.timeout, request.max_bytes);
        let soon = move || deadline.min(Instant::now() + SILENCE_MAX);
        let response = timeout_at(soon(), self.begin(&request)).await.map_err(|_| Error::TimedOut)??;
        let next_chunk = move |mut body: Limited<Incoming>| async move {
            let frame = timeout_at(soon(), body.frame()).await.map_err(|_| Error::TimedOut)?;
            let frame = frame.transpose().map_err(|error| broken_body(&*error, max_bytes))?;
            Ok(frame.and_then(|frame| frame.into_data().ok()).map(|chunk| (chunk, body)))
        };
        Ok(response.map(|body| stream::try_unfold(body, next_chunk)))
    }

    async fn exchange(&self, request: &Request) -> Result<Response<Bytes>, Error> {
        let (head, body) = self.begin(request).await?.into_parts();
        let body = body.collect().await.map_err(|error| broken_body(&*error, request.max_bytes))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }

    async fn begin(&self, request: &Request) -> Result<Response<Limited<Incoming>>, Error> {
        // hyper connects to a literal address without asking the resolver; this covers those.
        self.resolver.dns.policy.check_url(&request.url, self.resolver.trust)?;
        let mut outgoing = http::Request::new(Full::new(request.body.clone()));
        *outgoing.uri_mut() =
            request.url[..Position::AfterQuery].parse().map_err(|_| Error::Refused("the URL is malformed"))?;
        *outgoing.method_mut() = request.method.clone();
        *outgoing.headers_mut() = request.headers.clone();

        let response = self.http.request(outgoing).await.map_err(|error| failure(&error))?;
        Ok(response.map(|body| Limited::new(body, request.max_bytes)))
    }
}

fn broken_body(error: &(dyn StdError + 'static), max_bytes: usize) -> Error {
    if error.is::<LengthLimitError>() { Error::TooLarge(max_bytes) } else { failure(error) }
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
