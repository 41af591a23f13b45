//! An endpoint is data: one declaration feeds the router, the rate limits, the metrics and the manual.

use futures_util::future::LocalBoxFuture;
use http::Method;

use super::{Call, Input, Output};
use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::http::{RequestBody, Response},
};

/// The reference's cap on a JSON body.
const DEFAULT_BODY_MAX: u64 = 150 * 1024;

/// A policy on who may call. The handler's second argument is what it yields, so no handler runs unchecked.
pub trait Auth: 'static {
    type Caller;

    fn authenticate(&self, call: &Call) -> impl Future<Output = Result<Self::Caller>>;

    /// A few words for the manual's table of endpoints.
    fn describe(&self) -> String;
}

/// A public endpoint.
pub struct Anyone;

impl Auth for Anyone {
    type Caller = ();

    async fn authenticate(&self, _: &Call) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> String {
        "anyone".into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mount {
    Xrpc(&'static str),
    /// With a trailing `*`, every path that starts so.
    Path(&'static str),
    /// Every well-formed XRPC method that has no endpoint of its own.
    Elsewhere,
}

pub struct Endpoint {
    pub(super) mount: Mount,
    pub(super) method: Method,
    pub(super) body_max: u64,
    pub(super) bucket: Option<Bucket>,
    pub(super) metered: bool,
    /// Runs to its end even if the client leaves, so that no change is abandoned halfway.
    pub(super) detached: bool,
    pub(super) secret: bool,
    pub(super) handler: Box<dyn Handler>,
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident: $mount:ident, $method:ident;)+) => {$(
        $(#[$doc])*
        pub fn $name<A: Auth + Sync, I: Input + 'static, O: Output + 'static>(
            name: &'static str,
            auth: A,
            handler: impl AsyncFn(&Call, A::Caller, I) -> Result<O> + Sync + 'static,
        ) -> Self {
            let handler = Box::new(Typed { auth, handler, types: std::marker::PhantomData });
            Self::new(Mount::$mount(name), Method::$method, handler)
        }
    )+};
}

impl Endpoint {
    constructors! {
        /// An XRPC query or subscription, by its NSID.
        query: Xrpc, GET;
        /// An XRPC procedure, by its NSID.
        procedure: Xrpc, POST;
        /// A path outside XRPC. A trailing `*` matches the rest.
        get: Path, GET;
        /// As `get`, for POST.
        post: Path, POST;
    }

    /// Takes the GET, HEAD and POST requests for every XRPC method without an endpoint. It stops if the client leaves.
    pub fn elsewhere<A: Auth + Sync, I: Input + 'static, O: Output + 'static>(
        auth: A,
        handler: impl AsyncFn(&Call, A::Caller, I) -> Result<O> + Sync + 'static,
    ) -> Self {
        Self { mount: Mount::Elsewhere, ..Self::query("", auth, handler) }
    }

    fn new(mount: Mount, method: Method, handler: Box<dyn Handler>) -> Self {
        let metered = matches!(mount, Mount::Xrpc(_));
        let detached = method == Method::POST;
        Self { mount, method, body_max: DEFAULT_BODY_MAX, bucket: None, metered, detached, secret: false, handler }
    }

    pub fn body_max(self, body_max: u64) -> Self {
        Self { body_max, ..self }
    }

    /// The per-address budget that a call is charged to before anything is read, on top of the general one.
    pub fn rate(self, bucket: Bucket) -> Self {
        Self { bucket: Some(bucket), ..self }
    }

    /// Outside even the general XRPC budget.
    pub fn unmetered(self) -> Self {
        Self { metered: false, ..self }
    }

    /// Lets a procedure stop when its client leaves. For one that is safe to abandon at any `await`.
    pub fn cancellable(self) -> Self {
        Self { detached: false, ..self }
    }

    /// For a query whose reply holds a secret, which is then neither cached nor compressed.
    pub fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub fn nsid(&self) -> Option<&'static str> {
        if let Mount::Xrpc(nsid) = self.mount { Some(nsid) } else { None }
    }

    /// The NSID or path, which is also the endpoint's label in metrics.
    pub fn name(&self) -> &'static str {
        match self.mount {
            Mount::Xrpc(name) | Mount::Path(name) => name,
            Mount::Elsewhere => "proxy",
        }
    }

    pub fn method(&self) -> &Method {
        &self.method
    }

    pub fn bucket(&self) -> Option<Bucket> {
        self.bucket
    }

    pub fn callers(&self) -> String {
        self.handler.callers()
    }
}

pub(super) trait Handler: Sync {
    fn run<'a>(&'a self, call: &'a Call, body: RequestBody) -> LocalBoxFuture<'a, Result<Response>>;
    fn callers(&self) -> String;
}

struct Typed<A, F, I, O> {
    auth: A,
    handler: F,
    types: std::marker::PhantomData<fn(I) -> O>,
}

impl<A: Auth + Sync, F, I: Input, O: Output> Handler for Typed<A, F, I, O>
where
    F: AsyncFn(&Call, A::Caller, I) -> Result<O> + Sync,
{
    fn run<'a>(&'a self, call: &'a Call, body: RequestBody) -> LocalBoxFuture<'a, Result<Response>> {
        Box::pin(async move {
            let caller = self.auth.authenticate(call).await?;
            let input = I::read(call, body).await?;
            let mut response = (self.handler)(call, caller, input).await?.into_response()?;
            // A procedure has had its effect, so its caller must hear of it.
            *response.body_mut() = std::mem::take(response.body_mut()).counted(call.head.method != Method::POST)?;
            Ok(response)
        })
    }

    fn callers(&self) -> String {
        self.auth.describe()
    }
}
