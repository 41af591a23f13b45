//! A request on its way to a service.

use std::{
    cell::Cell,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
    time::Instant,
};

use bytes::Bytes;
use codec::Did;
use futures_util::{
    Stream, StreamExt,
    stream::{self, LocalBoxStream},
};
use http::{HeaderMap, HeaderValue, Method, header, request::Parts, uri::PathAndQuery};
use http_body::Frame;

use super::{headers, service_token};
use crate::{
    base::{
        config::Config,
        error::{Error, Result},
        vault::Vault,
    },
    store::account::Account,
};

pub struct Request {
    pub(super) method: Method,
    pub(super) target: PathAndQuery,
    pub(super) headers: HeaderMap,
    pub(super) upload: Upload,
}

impl Request {
    /// A client's request with its path and query as they came, and without its credentials.
    pub fn like(config: &Config, client: &Parts) -> Self {
        Self {
            method: client.method.clone(),
            target: client.uri.path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/")),
            headers: headers::outward(&config.proxy, &client.method, &client.headers),
            upload: Upload::default(),
        }
    }

    /// A query of our own, with those of `client`'s headers that may pass.
    pub(super) fn query(config: &Config, nsid: &str, params: &[(&str, &str)], client: &HeaderMap) -> Result<Self> {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(params).finish();
        let target =
            format!("/xrpc/{nsid}?{query}").try_into().map_err(|_| Error::invalid("A parameter is too long"))?;
        let mut headers = headers::outward(&config.proxy, &Method::GET, client);
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Self { method: Method::GET, target, headers, upload: Upload::default() })
    }

    /// Adds a fresh token in which `account` calls `method` at `audience`.
    pub fn signed(mut self, vault: &Vault, account: &Account, audience: &Did, method: &str) -> Result<Self> {
        let mut token =
            service_token(&account.signing_key(vault)?, &account.did, audience.as_str(), Some(method), None);
        token.insert_str(0, "Bearer ");
        self.headers.insert(header::AUTHORIZATION, token.try_into().map_err(Error::internal)?);
        Ok(self)
    }

    /// Adds a body, which is read only as fast as the service takes it.
    pub fn body(mut self, length: Option<u64>, chunks: impl Stream<Item = Result<Bytes>> + 'static) -> Self {
        if let Some(length) = length {
            self.headers.insert(header::CONTENT_LENGTH, length.into());
        }
        if length != Some(0) {
            self.upload = Upload(Some((chunks.boxed_local(), Rc::new(Cell::new(Some(Instant::now()))))));
        }
        self
    }

    /// Adds the client's body after this server has read it, and so undone any compression.
    pub fn decoded_body(mut self, bytes: Bytes) -> Self {
        self.headers.remove(header::CONTENT_ENCODING);
        self.body(Some(bytes.len() as u64), stream::iter([Ok(bytes)]))
    }
}

/// Since when it has been the service's turn. `None` while we wait for the client.
pub(super) type Turn = Rc<Cell<Option<Instant>>>;

#[derive(Default)]
pub(super) struct Upload(Option<(LocalBoxStream<'static, Result<Bytes>>, Turn)>);

impl Upload {
    pub fn turn(&self) -> Option<Turn> {
        self.0.as_ref().map(|(_, turn)| turn.clone())
    }
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>>>> {
        let Some((chunks, turn)) = &mut self.get_mut().0 else { return Poll::Ready(None) };
        let chunk = chunks.poll_next_unpin(cx);
        turn.set(chunk.is_ready().then(Instant::now));
        chunk.map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_none()
    }
}
