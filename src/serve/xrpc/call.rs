use std::{
    cell::{OnceCell, RefCell},
    net::IpAddr,
    rc::Rc,
};

use codec::Did;
use http::{HeaderMap, HeaderName, HeaderValue, header::AsHeaderName, request::Parts};

use crate::{
    app::{App, Core},
    base::{error::Error, ratelimit::Meter, request_id::RequestId},
    serve::http::Peer,
};

/// One request, as its handler sees it.
pub struct Call {
    pub app: &'static App,
    pub core: &'static Core,
    pub id: RequestId,
    pub head: Parts,
    /// The client's address, taken from a trusted proxy where there is one.
    pub client: IpAddr,
    pub peer: Rc<Peer>,
    /// Charges this request to further budgets, or refunds it.
    pub meter: Meter,
    /// The method of the endpoint that was found, as its row spells it.
    pub(super) method: Option<&'static str>,
    pub(super) account: OnceCell<Did>,
    pub(super) refusal: OnceCell<Error>,
    pub(super) reply_headers: RefCell<HeaderMap>,
}

impl Call {
    /// The method that was called, or `None` outside `/xrpc/`.
    pub fn nsid(&self) -> Option<&str> {
        self.method.or_else(|| method_in(self.head.uri.path()))
    }

    /// The first value of a request header, if it is ASCII text.
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The `Host` header without its port, as the client spelt it.
    pub fn host(&self) -> Option<&str> {
        let host = self.head.uri.host().or_else(|| self.header(http::header::HOST))?;
        Some(host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(name, _)| name))
    }

    /// The former public URL, if the request was sent there.
    pub fn former_origin(&self) -> Option<&'static crate::base::config::Origin> {
        let server = &self.app.config.server;
        let former = server.former_url.as_ref().filter(|former| former.host() != server.public_url.host())?;
        self.host()?.eq_ignore_ascii_case(former.host()).then_some(former)
    }

    /// The media type of the body, without parameters.
    pub fn content_type(&self) -> Option<&str> {
        self.header(http::header::CONTENT_TYPE)?.split(';').next().map(str::trim)
    }

    /// Says whose request this is, should it be refused. One with a session's token needs no such word.
    pub fn comes_from(&self, did: &Did) {
        self.account.get_or_init(|| did.clone());
    }

    /// Has a refusal logged that the reply does not show, as when a form leads back to its page.
    pub fn refuses(&self, error: &Error) {
        self.refusal.get_or_init(|| error.clone());
    }

    /// Adds a header to the response, whether the call succeeds or fails.
    pub fn reply_header(&self, name: HeaderName, value: HeaderValue) {
        self.reply_headers.borrow_mut().append(name, value);
    }
}

/// What a path under `/xrpc/` gives as its method. As in the reference, a slash may follow.
pub(super) fn method_in(path: &str) -> Option<&str> {
    path.strip_prefix("/xrpc/").map(|name| name.strip_suffix('/').unwrap_or(name))
}
