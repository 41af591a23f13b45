//! From a parsed request to its response: budgets, routing, the handler, and the bookkeeping after it.

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
    rc::Rc,
    time::Instant,
};

use codec::Nsid;
use http::{HeaderValue, Method, Request, header};
use protocol::client_address;

use super::{
    Call, Endpoint, auth::bearer, call::method_in, endpoint::Mount, forwarded, headers, output::error_response, refusal,
};
use crate::{
    app::Core,
    base::{
        error::{Error, Kind, Result},
        fair::Client,
        log, metrics,
        ratelimit::{Bucket, Meter},
        request_id::RequestId,
        runtime,
        trace::{self, Parent, Span},
    },
    resolve::domain,
    serve::http::{NO_STORE, Peer, RequestBody, Response, Service, compress},
    service::identity::handle,
};

const QUERY_MAX_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub struct Router {
    /// By NSID or by path, which cannot be confused.
    exact: foldhash::HashMap<&'static str, Vec<&'static Endpoint>>,
    prefixes: Vec<(&'static str, &'static Endpoint)>,
    elsewhere: Option<&'static Endpoint>,
    /// The endpoint `*`, for a browser that opens what is no page.
    lost: Option<&'static Endpoint>,
}

/// Where a request's path leads.
enum Route {
    Found(&'static Endpoint),
    WrongMethod(&'static Endpoint),
    Unknown,
}

impl Router {
    pub fn new(endpoints: Vec<Endpoint>) -> &'static Self {
        let mut router = Self::default();
        for endpoint in &*endpoints.leak() {
            match (endpoint.mount, endpoint.name().strip_suffix('*')) {
                (Mount::Elsewhere, _) => router.elsewhere = Some(endpoint),
                (_, Some("")) => router.lost = Some(endpoint),
                (_, Some(prefix)) => router.prefixes.push((prefix, endpoint)),
                (_, None) => {
                    let same_place = router.exact.entry(endpoint.name()).or_default();
                    assert!(
                        same_place.iter().all(|other| other.method != endpoint.method),
                        "{} is declared twice",
                        endpoint.name()
                    );
                    same_place.push(endpoint);
                }
            }
        }
        Box::leak(Box::new(router))
    }

    fn find(&self, method: &Method, path: &str, nsid: Option<&str>) -> Route {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let exact = self.exact.get(nsid.unwrap_or(path)).into_iter().flatten().copied();
        let exact = exact.filter(|endpoint| endpoint.nsid().is_some() == nsid.is_some());
        let by_prefix =
            self.prefixes.iter().filter(|(prefix, _)| path.starts_with(prefix)).map(|&(_, endpoint)| endpoint);
        let mut route = Route::Unknown;
        for endpoint in exact.chain(by_prefix) {
            if endpoint.method == method {
                return Route::Found(endpoint);
            }
            route = Route::WrongMethod(endpoint);
        }
        match (&route, self.elsewhere, nsid) {
            (Route::Unknown, Some(proxy), Some(nsid)) if nsid.parse::<Nsid>().is_ok() => match *method {
                Method::GET | Method::POST => Route::Found(proxy),
                _ => Route::WrongMethod(proxy),
            },
            _ => route,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Dispatcher {
    pub core: &'static Core,
    pub router: &'static Router,
}

impl Service for Dispatcher {
    async fn respond(self, request: Request<RequestBody>, peer: Rc<Peer>) -> Response {
        let (started, app) = (Instant::now(), self.core.app);
        let (head, body) = request.into_parts();
        let path: Cow<str> = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let nsid = method_in(&path).or((path == "/xrpc").then_some(""));
        let mut route = self.router.find(&head.method, &path, nsid);
        if let (Route::Unknown | Route::WrongMethod(_), None, Some(lost)) = (&route, nsid, self.router.lost)
            && head.method == Method::GET
            && head.headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"))
        {
            route = Route::Found(lost);
        }
        let endpoint = if let Route::Found(endpoint) = route { Some(endpoint) } else { None };
        let is_xrpc = nsid.is_some();
        let known = match peer.is_balanced {
            true => Some(peer.address),
            false => client_address::resolve(peer.address, &head.headers, &app.config.server.trusted_proxies),
        };
        // A client that is not known counts as its proxy, without any exemption that the proxy has.
        let client = known.unwrap_or(peer.address);
        let exempt = known.is_some_and(|client| app.config.limits.bypass.contains(client));
        let network = client_address::network(client);
        let meter = Meter::new(&app.limiter, network, exempt);
        // Until authentication names an account.
        let sharer = if exempt || known.is_some_and(|client| app.config.server.trusted_proxies.contains(client)) {
            Client::in_crowd(network, head.uri.path_and_query().map_or("", |target| target.as_str()))
        } else {
            Client::network(network)
        };
        let reply_headers = RefCell::default();
        let method = endpoint.and_then(Endpoint::nsid);
        let (id, account, refusal) = (RequestId::random(), OnceCell::new(), OnceCell::new());
        let call = Rc::new(Call {
            app,
            core: self.core,
            id,
            head,
            client,
            peer,
            meter,
            method,
            account,
            refusal,
            reply_headers,
        });
        forwarded::check_address(&call, known.is_some());

        let name = endpoint.map_or("other", Endpoint::name);
        let mut span = Span::request(name, &call.head.headers);
        let answered = sharer.scope(runtime::isolate(answer(&call, route, is_xrpc, body)));
        let answered = trace::scope(span.as_parent(), answered);
        let mut response = answered.await.unwrap_or_else(|error| {
            match error.kind() {
                Kind::Internal => tracing::error!(request_id = %id, endpoint = name, %error, "a request failed"),
                Kind::ServiceUnavailable | Kind::UpstreamFailure => log::sparingly(name, &error),
                _ => {}
            }
            error_response(&error)
        });
        response.headers_mut().extend(call.reply_headers.take());
        call.meter.report(response.headers_mut());
        headers::add_standard(response.headers_mut(), app.config);
        id.add_to(response.headers_mut());
        let (status, took) = (response.status(), started.elapsed());
        let is_refused = status.as_u16() >= 400 || call.refusal.get().is_some();
        if is_refused || span.as_parent().is_some() {
            // A proxied method has no endpoint to name it. Any other path is the client's own text.
            let method = call.nsid().filter(|nsid| Nsid::check(nsid).is_ok()).unwrap_or(name);
            span.rename(method);
            span.set("atoll.request_id", id);
            span.answered(Some(status));
            if is_refused {
                refusal::record(&call, method, &mut response, &mut span);
            }
        }
        metrics::request(name, status, took);
        tracing::debug!(request_id = %id, endpoint = name, status = status.as_u16(), %client, ?took, "request");
        response
    }
}

async fn answer(call: &Rc<Call>, route: Route, is_xrpc: bool, body: RequestBody) -> Result<Response> {
    let config = &call.app.config;
    if call.host().is_some_and(|host| handle::is_handle_host(call.app.identities, host))
        && call.head.uri.path() != domain::DID_PATH
        && !call.head.uri.path().starts_with(headers::CHALLENGES)
    {
        return Err(Kind::NoSuchPage.because("This host name is a handle, not the server"));
    }
    if let Some(redirect) = headers::redirect_to_https(call)? {
        return Ok(redirect);
    }
    admit(call, &route, is_xrpc).await?;
    if call.head.method == Method::OPTIONS {
        return Ok(headers::preflight(&call.head.headers));
    }
    if config.operations.read_only && call.head.method == Method::POST {
        return Err(Kind::ServiceUnavailable.because("The server is read-only for maintenance").retry_after(60));
    }
    if call.head.uri.query().is_some_and(|query| query.len() > QUERY_MAX_BYTES) {
        return Err(Error::invalid(format!("The query string is over {QUERY_MAX_BYTES} bytes")));
    }
    let endpoint = route.endpoint(call, is_xrpc)?;
    let body = body.limit(endpoint.body_max);
    if endpoint.detached {
        let call = call.clone();
        let work = async move { endpoint.handler.run(&call, body).await };
        return runtime::detach(trace::scope(Parent::current(), work)).await;
    }
    let response = endpoint.handler.run(call, body).await?;
    if endpoint.secret {
        call.reply_header(header::CACHE_CONTROL, NO_STORE);
    }
    if call.reply_headers.borrow().get(header::CACHE_CONTROL) == Some(&NO_STORE) {
        return Ok(response);
    }
    compress(&call.head, response, &call.app.compressing).await
}

/// Charges the general XRPC budget and the endpoint's own, before anything is parsed.
async fn admit(call: &Call, route: &Route, is_xrpc: bool) -> Result<()> {
    let (general, bucket) = match route {
        Route::Found(endpoint) => (endpoint.metered, endpoint.bucket),
        Route::WrongMethod(endpoint) => (endpoint.metered, None),
        Route::Unknown => (is_xrpc, None),
    };
    call.meter.count_for(|| bearer::names(call));
    let unlimited_write = bucket == Some(Bucket::RecordWrite)
        && call.meter.is_lifted(Bucket::RecordWrite)
        && !call.head.headers.contains_key("atproto-proxy");
    // The operator's budget counts only failures, so it is charged where the credentials are checked.
    let bucket = bucket.filter(|&bucket| bucket != Bucket::Admin);
    let general = (general && !unlimited_write).then_some(Bucket::Xrpc);
    // An account that is moving in may upload past the budget, and who is calling is not known yet.
    if bucket == Some(Bucket::BlobUpload) && call.head.headers.contains_key(header::AUTHORIZATION) {
        return call.meter.admit_deferring(general, Bucket::BlobUpload).await;
    }
    call.meter.admit(general, bucket).await
}

impl Route {
    fn endpoint(self, call: &Call, is_xrpc: bool) -> Result<&'static Endpoint> {
        Err(match self {
            Self::Found(endpoint) => return Ok(endpoint),
            Self::WrongMethod(endpoint) => {
                let kind = if is_xrpc { Kind::InvalidRequest } else { Kind::MethodNotAllowed };
                let message = format!("Incorrect HTTP method ({}) expected {}", call.head.method, endpoint.method);
                let allowed = if endpoint.method == Method::GET { "GET, HEAD" } else { "POST" };
                kind.because(message).with_header(header::ALLOW, HeaderValue::from_static(allowed))
            }
            Self::Unknown if !is_xrpc => Kind::NoSuchPage.because("There is nothing at this path"),
            Self::Unknown if call.nsid().is_some_and(|nsid| nsid.parse::<Nsid>().is_ok()) => {
                Kind::MethodNotImplemented.because("Method Not Implemented")
            }
            Self::Unknown => Error::invalid("The path does not name an XRPC method"),
        })
    }
}
