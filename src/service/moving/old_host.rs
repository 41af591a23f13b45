//! The calls to the host that an account is leaving. All go through the address guard.
//!
//! No password or token follows a redirect. The host's own messages are never shown, as anyone can run a host.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::{HeaderValue, Method, Response, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Position, Url};

use super::{Move, Moves, row::Tokens, will_pass};
use crate::base::{
    error::{Error, Kind, Result},
    outbound::{self, Outbound, Request},
    runtime::unix_seconds,
};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Preferences are the largest reply.
const REPLY_BYTES_MAX: usize = 1 << 20;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(30);
/// Some hosts keep their files with another service.
const DOWNLOAD_REDIRECTS: usize = 3;
/// After a 429 that names no time.
const WAIT_SECONDS: u64 = 60;

/// What the old host says that it holds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Holdings {
    pub repo_commit: String,
    pub indexed_records: u64,
    pub expected_blobs: u64,
}

/// As people are shown it. A name in another script stays in its `xn--` form, so that it cannot pass for a known one.
pub fn host_name(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

pub(super) struct OldHost<'a> {
    outbound: &'static Outbound,
    url: &'a Url,
    token: Option<String>,
}

impl<'a> OldHost<'a> {
    pub fn new(moves: &Moves, url: &'a Url, token: Option<String>) -> Self {
        Self { outbound: moves.resolver.outbound, url, token }
    }

    /// Takes up the move's session, and renews it if need be.
    pub async fn resume(moves: &Moves, of: &'a Move) -> Result<(Self, Holdings)> {
        let with = |token| Self::new(moves, &of.old_host, Some(token));
        let tokens = of.tokens(moves)?;
        let host = with(tokens.access_jwt);
        match host.holdings().await {
            Err(error) if is_about_token(&error) => {}
            holdings => return Ok((host, holdings?)),
        }
        let tokens: Tokens = match with(tokens.refresh_jwt).post("com.atproto.server.refreshSession", None).await {
            Err(error) if is_about_token(&error) || !will_pass(&error) => {
                let said = format!("{} has ended the session for this move. Stop it, and start again.", host.name());
                return Err(Kind::Forbidden.because(said));
            }
            reply => host.parse(&reply?)?,
        };
        of.keep_tokens(moves, &tokens).await?;
        let host = with(tokens.access_jwt);
        host.holdings().await.map(|holdings| (host, holdings))
    }

    /// A session that the host no longer knows counts as ended.
    pub async fn end_session(moves: &Moves, of: &'a Move) -> Result<()> {
        let host = Self::new(moves, &of.old_host, Some(of.tokens(moves)?.refresh_jwt));
        match host.post("com.atproto.server.deleteSession", None).await {
            Err(error) if will_pass(&error) && !is_about_token(&error) => Err(error),
            _ => Ok(()),
        }
    }

    pub fn name(&self) -> &str {
        host_name(self.url)
    }

    pub async fn holdings(&self) -> Result<Holdings> {
        self.get("com.atproto.server.checkAccountStatus", &[]).await
    }

    pub async fn get<T: DeserializeOwned>(&self, method: &str, params: &[(&str, &str)]) -> Result<T> {
        self.parse(&self.send(Request::get(self.address(method, params))).await?)
    }

    pub async fn post(&self, method: &str, input: Option<Value>) -> Result<Bytes> {
        let url = self.address(method, &[]);
        self.send(match input {
            Some(input) => Request::post_json(url, &input),
            None => Request::new(Method::POST, url, Bytes::new()),
        })
        .await
    }

    pub fn parse<T: DeserializeOwned>(&self, reply: &[u8]) -> Result<T> {
        serde_json::from_slice(reply).map_err(|_| self.failure("its answer makes no sense"))
    }

    /// The media type and the content of a file of up to `max_bytes`.
    pub async fn download(
        &self,
        method: &str,
        params: &[(&str, &str)],
        max_bytes: u64,
    ) -> Result<(Option<String>, impl Stream<Item = Result<Bytes>> + use<'_, 'a>)> {
        let mut url = self.address(method, params);
        let mut request = self.authorized(Request::get(url.clone()))?;
        for _ in 0..=DOWNLOAD_REDIRECTS {
            let bounded = request.max_bytes(max_bytes.try_into().unwrap_or(usize::MAX)).timeout(DOWNLOAD_TIMEOUT);
            let (head, chunks) = self.outbound.open(bounded).await.map_err(|error| self.lost(error))?.into_parts();
            let text = |name| head.headers.get(name)?.to_str().ok();
            if head.status.is_success() {
                let kind = text(header::CONTENT_TYPE).and_then(|kind| kind.split(';').next());
                return Ok((kind.map(|kind| kind.trim().to_owned()), chunks.map_err(|error| self.lost(error))));
            }
            match text(header::LOCATION).and_then(|location| url.join(location).ok()) {
                Some(next) if head.status.is_redirection() => (request, url) = (Request::get(next.clone()), next),
                _ => {
                    let first = std::pin::pin!(chunks).try_next().await.ok().flatten();
                    return Err(self.refusal(&Response::from_parts(head, first.unwrap_or_default())));
                }
            }
        }
        Err(self.failure("it redirects too often"))
    }

    fn address(&self, method: &str, params: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("/xrpc/{method}"));
        if !params.is_empty() {
            url.query_pairs_mut().extend_pairs(params);
        }
        url
    }

    fn authorized(&self, request: Request) -> Result<Request> {
        let Some(token) = &self.token else { return Ok(request) };
        let value = HeaderValue::try_from(format!("Bearer {token}"));
        Ok(request.header(header::AUTHORIZATION, value.map_err(|_| self.failure("its token is malformed"))?))
    }

    async fn send(&self, request: Request) -> Result<Bytes> {
        let request = self.authorized(request)?.timeout(TIMEOUT).max_bytes(REPLY_BYTES_MAX);
        let reply = self.outbound.send(request).await.map_err(|error| self.lost(error))?;
        if reply.status().is_success() { Ok(reply.into_body()) } else { Err(self.refusal(&reply)) }
    }

    fn refusal(&self, reply: &Response<Bytes>) -> Error {
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let status = reply.status();
        let kind = match (status.as_u16(), body["error"].as_str().unwrap_or_default()) {
            (429, _) => {
                let said = "Your present host has had too many requests from this server.";
                return Kind::RateLimitExceeded.because(said).retry_after(wait_seconds(reply));
            }
            (404 | 501, _) => Kind::NotFound,
            (408 | 500.., _) => return self.failure(&format!("it answers {status}")),
            (300..=399, _) => {
                return Error::invalid(format!("{} redirects elsewhere, which is not safe.", self.name()));
            }
            (_, "AuthFactorTokenRequired") => Kind::AuthFactorTokenRequired,
            (_, "AccountTakedown") => return Error::invalid(format!("{} has taken this account down.", self.name())),
            (_, "ExpiredToken") => Kind::ExpiredToken,
            (_, "InvalidToken") => Kind::InvalidToken,
            (401, _) => Kind::AuthenticationRequired,
            _ => Kind::InvalidRequest,
        };
        kind.because(format!("{} refused the request ({status}).", self.name()))
    }

    fn lost(&self, error: outbound::Error) -> Error {
        match error {
            outbound::Error::TooLarge(max) => Kind::PayloadTooLarge
                .because(format!("{} sent more than the {max} bytes that this server takes at once.", self.name())),
            _ => self.failure(&error.to_string()),
        }
    }

    fn failure(&self, why: &str) -> Error {
        Kind::UpstreamFailure.because(format!("{} is not answering as it should: {why}.", self.name()))
    }
}

fn is_about_token(error: &Error) -> bool {
    matches!(error.kind(), Kind::ExpiredToken | Kind::InvalidToken | Kind::AuthenticationRequired)
}

/// Some hosts name only the end of their window, in Unix seconds.
fn wait_seconds(reply: &Response<Bytes>) -> u64 {
    let reset = || reply.headers().get("ratelimit-reset")?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || reset()?.checked_sub(unix_seconds());
    outbound::retry_after(reply).map(|wait| wait.as_secs()).or_else(until_reset).unwrap_or(WAIT_SECONDS).clamp(1, 3600)
}
