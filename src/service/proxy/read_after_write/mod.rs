//! Shows an account its own latest posts and profile while the AppView has yet to index them.

mod feed;
mod json;
mod local;
mod quotes;
mod thread;
mod views;

use bytes::Bytes;
use codec::Tid;
use http::{HeaderName, HeaderValue, Method, StatusCode, header, request::Parts};
use json::Node;
use local::Local;

use super::{Proxy, Request, Response, encoding, headers::REPO_REV};
use crate::{
    base::{config::proxy::ServiceRef, error::Result, log},
    store::account::Account,
};

/// Patching happens on the core, so a larger reply passes as it is. This holds before and after decoding.
const PATCHED_MAX_BYTES: usize = 2 * 1024 * 1024;
const UPSTREAM_LAG: HeaderName = HeaderName::from_static("atproto-upstream-lag");

/// The methods whose replies are patched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Timeline,
    AuthorFeed,
    Likes,
    Thread,
    Profile,
    Profiles,
}

impl View {
    pub const ALL: [Self; 6] =
        [Self::Timeline, Self::AuthorFeed, Self::Likes, Self::Thread, Self::Profile, Self::Profiles];

    pub fn nsid(self) -> &'static str {
        match self {
            Self::Timeline => "app.bsky.feed.getTimeline",
            Self::AuthorFeed => "app.bsky.feed.getAuthorFeed",
            Self::Likes => "app.bsky.feed.getActorLikes",
            Self::Thread => "app.bsky.feed.getPostThread",
            Self::Profile => "app.bsky.actor.getProfile",
            Self::Profiles => "app.bsky.actor.getProfiles",
        }
    }

    fn shows_new_posts(self) -> bool {
        matches!(self, Self::Timeline | Self::AuthorFeed | Self::Thread)
    }

    fn could_show(self, local: &Local) -> bool {
        let shows_profile = !matches!(self, Self::Timeline | Self::Thread);
        (self.shows_new_posts() && !local.posts.is_empty()) || (shows_profile && local.edited_profile.is_some())
    }
}

/// One account's request for a view.
pub struct Read<'a> {
    pub proxy: &'static Proxy,
    pub service: &'a ServiceRef,
    pub view: View,
    pub client: &'a Parts,
    pub account: &'a Account,
    /// The revision of the account's repository when the request came.
    pub rev: Tid,
}

impl Read<'_> {
    pub async fn send(&self) -> Result<Response> {
        let mut request = self.signed(Request::like(self.proxy.config, self.client), self.view.nsid())?;
        encoding::accept_only_readable(&mut request.headers);
        let mut response = super::send(self.proxy, self.service, request).await?;
        let indexed = response.headers().get(REPO_REV).and_then(|rev| rev.to_str().ok()?.parse::<Tid>().ok());
        if let Some(indexed) = indexed.filter(|&indexed| indexed < self.rev && self.can_patch(&response)) {
            Box::pin(self.catch_up(&mut response, indexed)).await?;
        }
        Ok(response)
    }

    fn can_patch(&self, response: &Response) -> bool {
        let kind = response.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let maybe_unindexed = self.view == View::Thread && response.status().is_client_error();
        self.client.method == Method::GET
            && (response.status() == StatusCode::OK || maybe_unindexed)
            && kind.is_none_or(|kind| kind.to_ascii_lowercase().contains("json"))
    }

    /// Fails only if the service's own reply does. After any other trouble, `response` is as it was.
    async fn catch_up(&self, response: &mut Response, indexed: Tid) -> Result<()> {
        let local = Local::since(self, indexed).await;
        let local = local.inspect_err(|error| log::sparingly("read-after-write", error));
        let Some(local) = local.ok().flatten().filter(|local| self.view.could_show(local)) else { return Ok(()) };
        let body = response.body_mut().peek(PATCHED_MAX_BYTES).await?;
        let Some(body) = body.and_then(|body| encoding::decode(response.headers(), body, PATCHED_MAX_BYTES)) else {
            return Ok(());
        };
        let patched = match response.status() {
            StatusCode::OK => self.patch(&body, &local),
            _ => thread::serve_unindexed(self, &body, &local).await,
        };
        if let Some(patched) = patched {
            (*response.status_mut(), *response.body_mut()) = (StatusCode::OK, patched.into());
            let headers = response.headers_mut();
            headers.remove(header::CONTENT_ENCODING);
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json; charset=utf-8"));
            headers.insert(UPSTREAM_LAG, local.lag_millis().into());
        }
        Ok(())
    }

    /// `None` if the body has an unexpected shape, or nothing in it changes.
    fn patch(&self, body: &[u8], local: &Local) -> Option<Vec<u8>> {
        let mut root = Node::object(body)?;
        let changed = match self.view {
            View::Timeline => feed::add_posts(self, root.get("feed")?.items()?, local.posts.iter())?,
            View::AuthorFeed => feed::patch_own(self, root.get("feed")?.items()?, local)?,
            View::Likes => feed::update_authors(root.get("feed")?.items()?, local)?,
            View::Thread => thread::add_replies(root.get("thread")?, local)?,
            View::Profile => local.update_profile(&mut root)?,
            View::Profiles => json::any_changed(root.get("profiles")?.items()?, |view| local.update_profile(view))?,
        };
        changed.then(|| root.to_vec(body.len()))?
    }

    fn signed(&self, request: Request, nsid: &str) -> Result<Request> {
        request.signed(self.proxy.vault, self.account, self.service.did(), nsid)
    }

    /// Asks the same service something else, in the account's name. `None` if no whole reply comes.
    async fn ask(&self, nsid: &str, params: &[(&str, &str)]) -> Option<(StatusCode, Bytes)> {
        let request = Request::query(self.proxy.config, nsid, params, &self.client.headers).ok()?;
        let mut response = super::send(self.proxy, self.service, self.signed(request, nsid).ok()?).await.ok()?;
        Some((response.status(), response.body_mut().peek(PATCHED_MAX_BYTES).await.ok()??))
    }

    fn param(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.client.uri.query()?.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
    }

    /// Whether `actor` is the account's DID or its handle.
    fn is_own(&self, actor: &str) -> bool {
        actor == self.account.did.as_str() || actor.eq_ignore_ascii_case(self.account.handle.as_str())
    }
}
