//! Methods that another service answers.

use std::borrow::Cow;

use codec::{AtUri, Did, Nsid};
use http::HeaderName;
use protocol::scope::Permission;
use serde::Deserialize;

use crate::{
    base::{
        config::{Setting, proxy::ServiceRef},
        error::{Error, Kind, Result},
    },
    serve::{
        http::{Body, RequestBody, Response},
        xrpc::{
            Auth, Call, Endpoint, Input, JsonText, Params,
            auth::{Caller, Scoped, Unchecked},
        },
    },
    service::proxy::{
        self, Request,
        read_after_write::{Read, View},
    },
    store::account,
};

const ATPROTO_PROXY: HeaderName = HeaderName::from_static("atproto-proxy");
const GET_FEED_SKELETON: &str = "app.bsky.feed.getFeedSkeleton";

pub fn endpoints() -> Vec<Endpoint> {
    let session = Proxied(Scoped::standard());
    let appeal = Proxied(Scoped::standard().or_taken_down());
    let mut endpoints = vec![
        Endpoint::elsewhere(session, pass),
        Endpoint::query("app.bsky.feed.getFeed", session, get_feed),
        Endpoint::procedure("com.atproto.moderation.createReport", appeal, pass).cancellable(),
        Endpoint::procedure("app.bsky.notification.registerPush", Scoped::standard(), push).cancellable(),
        Endpoint::procedure("app.bsky.notification.unregisterPush", Scoped::standard(), push).cancellable(),
    ];
    endpoints.extend(View::ALL.map(|view| {
        Endpoint::query(view.nsid(), session, async move |call: &Call, admitted: Admitted, (): ()| {
            let Admitted { caller: Caller { account, rev, .. }, service } = &admitted;
            answer(Read { proxy: call.core.proxy, service, view, client: &call.head, account, rev: *rev }.send().await)
        })
    }));
    endpoints
}

/// A session that may call the request's method at its destination.
#[derive(Clone, Copy)]
struct Proxied(Scoped);

struct Admitted {
    caller: Caller,
    service: Cow<'static, ServiceRef>,
}

impl Auth for Proxied {
    type Caller = Admitted;

    async fn authenticate(&self, call: &Call) -> Result<Admitted> {
        let service = destination(call)?;
        admit(call, self.0.authenticate(call).await?, service)
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

fn admit(call: &Call, caller: Unchecked<Caller>, service: Cow<'static, ServiceRef>) -> Result<Admitted> {
    let lxm = method(call);
    // The router decodes a path, and a service may too. What is checked here must be what the service reads.
    Nsid::check(lxm).map_err(|_| Error::invalid("The name of a proxied method must not be percent-encoded"))?;
    if account::is_protected(lxm) {
        return Err(Kind::InvalidToken.because("Bad token method"));
    }
    Ok(Admitted { caller: caller.require(Permission::Rpc { lxm, aud: service.as_str() })?, service })
}

fn method(call: &Call) -> &str {
    call.nsid().unwrap_or_default()
}

/// The `Atproto-Proxy` header, unless it is absent or empty.
fn named(call: &Call) -> Option<&str> {
    call.head.headers.get(ATPROTO_PROXY).filter(|name| !name.is_empty()).map(|name| name.to_str().unwrap_or_default())
}

fn destination(call: &Call) -> Result<Cow<'static, ServiceRef>> {
    let settings = &call.app.config.proxy;
    let Some(name) = named(call) else {
        let (service, setting) = settings.default_for(method(call));
        let unset = || Kind::MethodNotImplemented.because(format!("Method Not Implemented, as {setting} is not set"));
        return service.map(Cow::Borrowed).ok_or_else(unset);
    };
    match settings.configured().find(|known| known.as_str() == name) {
        Some(known) => Ok(Cow::Borrowed(known)),
        None => ServiceRef::parse(name).map(Cow::Owned).map_err(|why| Error::invalid(format!("Atproto-Proxy {why}"))),
    }
}

/// The service at which an OAuth grant must allow a method that this server answers in the AppView's stead.
pub(super) fn audience(call: &Call) -> Option<&str> {
    named(call).or(call.app.config.proxy.appview.as_ref().map(ServiceRef::as_str))
}

pub(super) fn names_another_appview(call: &Call) -> bool {
    named(call).zip(call.app.config.proxy.appview.as_ref()).is_some_and(|(name, ours)| name != ours.as_str())
}

/// Sends a request on as it is, in the caller's name.
pub(super) async fn forward(call: &Call, caller: Unchecked<Caller>, body: RequestBody) -> Result<Response> {
    pass(call, admit(call, caller, destination(call)?)?, body).await
}

/// Sends a public query on, in nobody's name.
pub(super) async fn forward_anonymously(call: &Call) -> Result<Response> {
    answer(proxy::send(call.core.proxy, &*destination(call)?, Request::like(call.core.proxy.config, &call.head)).await)
}

async fn pass(call: &Call, Admitted { caller, service }: Admitted, body: RequestBody) -> Result<Response> {
    let mut request = Request::like(call.core.proxy.config, &call.head);
    if call.head.method == http::Method::POST {
        let body = body.limit(call.app.config.proxy.request_max_bytes);
        body.check_size()?;
        request = request.body(body.length(), body.into_stream());
    }
    let request = request.signed(call.core.proxy.vault, &caller.account, service.did(), method(call))?;
    answer(proxy::send(call.core.proxy, &service, request).await)
}

/// The AppView hands the token on to the feed's generator, so it is made out to that.
async fn get_feed(call: &Call, Admitted { caller, service }: Admitted, (): ()) -> Result<Response> {
    #[derive(Deserialize)]
    struct Query {
        feed: AtUri,
    }

    caller.require(Permission::Rpc { lxm: GET_FEED_SKELETON, aud: service.as_str() })?;
    let Query { feed } = Params::of(call)?;
    let generator = proxy::feed_generator(call.core.proxy, &service, &feed).await?;
    let generator = generator.ok_or_else(|| Kind::UnknownFeed.because("could not resolve feed did"))?;
    let request = Request::like(call.core.proxy.config, &call.head).signed(
        call.core.proxy.vault,
        &caller.account,
        &generator,
        GET_FEED_SKELETON,
    )?;
    answer(proxy::send(call.core.proxy, &service, request).await)
}

/// Unless a header names the service, the body does.
async fn push(call: &Call, caller: Unchecked<Caller>, body: RequestBody) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Registration {
        service_did: Did,
    }

    if named(call).is_some() {
        return forward(call, caller, body).await;
    }
    let json = JsonText::read(call, body).await?;
    let notifier = ServiceRef::new(json.parse::<Registration>()?.service_did, "bsky_notif");
    let Admitted { caller, service } = admit(call, caller, Cow::Owned(notifier))?;
    let appview = call.app.config.proxy.appview.as_ref().filter(|appview| appview.did() == service.did());
    let request = Request::like(call.core.proxy.config, &call.head).decoded_body(json.0);
    let request = request.signed(call.core.proxy.vault, &caller.account, service.did(), method(call))?;
    answer(proxy::send(call.core.proxy, appview.unwrap_or(&service), request).await)
}

fn answer(outcome: Result<proxy::Response>) -> Result<Response> {
    Ok(outcome?.map(Body::frames))
}
