//! Connections to other hosts. Every URL that a stranger supplies passes the one guard here.

mod client;
mod dns;
mod guard;
pub mod tls;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use client::Client;
pub use client::{Request, USER_AGENT};
use dns::Dns;
use futures_util::Stream;
pub use guard::{Policy, Trust};
use http::{Response, StatusCode, header};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use rustls::ClientConfig;
use url::{Host, Url};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// By the guard; nothing was sent to that address.
    #[error("refused to connect: {0}")]
    Refused(&'static str),
    #[error("the host name does not resolve")]
    NoSuchHost,
    #[error("{0}")]
    Unreachable(String),
    #[error("no reply in time")]
    TimedOut,
    #[error("the reply is larger than {0} bytes")]
    TooLarge(usize),
}

impl Error {
    /// Whether the same request may well succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::TimedOut)
    }
}

pub struct Outbound {
    dns: Arc<Dns>,
    stranger: Client,
    operator: Client,
}

impl Outbound {
    /// With no `name_servers`, the system's are used.
    pub fn new(policy: Policy, name_servers: &[SocketAddr], tls: &ClientConfig) -> Self {
        let dns = Arc::new(Dns::new(policy, name_servers));
        let client = |trust| Client::new(dns.clone(), tls, trust);
        Self { stranger: client(Trust::Stranger), operator: client(Trust::Operator), dns }
    }

    /// The guard, for callers that make their own connections: connect to these addresses and no others.
    pub async fn resolve(&self, url: &Url, trust: Trust) -> Result<Vec<SocketAddr>, Error> {
        self.dns.policy.check_url(url, trust)?;
        let (host, port) = url.host().zip(url.port_or_known_default()).ok_or(Error::NoSuchHost)?;
        let addresses = match host {
            Host::Domain(name) => self.dns.addresses(name, trust).await?,
            Host::Ipv4(ip) => vec![ip.into()],
            Host::Ipv6(ip) => vec![ip.into()],
        };
        Ok(addresses.into_iter().map(|ip| SocketAddr::new(ip, port)).collect())
    }

    /// The TXT records of a name, never from a cache. A name that does not exist has none.
    pub async fn txt(&self, name: &str) -> Result<Vec<String>, Error> {
        self.dns.txt(name).await
    }

    /// Any status is a reply, not an error.
    pub async fn send(&self, request: Request) -> Result<Response<Bytes>, Error> {
        self.client(request.trust).send(request).await
    }

    /// As `send`, for a body that is too large to hold. It follows no redirect, and the caller bounds how many run.
    pub async fn open(
        &self,
        request: Request,
    ) -> Result<Response<impl Stream<Item = Result<Bytes, Error>> + use<>>, Error> {
        self.client(request.trust).open(request).await
    }

    fn client(&self, trust: Trust) -> &Client {
        match trust {
            Trust::Stranger => &self.stranger,
            Trust::Operator => &self.operator,
        }
    }
}

/// Whether the other host cannot answer just now, so that asking again may help.
pub fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
}

/// A reply's `Retry-After`, which holds either seconds or a date.
pub fn retry_after(reply: &Response<Bytes>) -> Option<Duration> {
    let text = reply.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || Some(DateTimeParser::new().parse_timestamp(text).ok()?.as_second() - Timestamp::now().as_second());
    let seconds: i64 = text.parse().ok().or_else(until_date)?;
    Some(Duration::from_secs(seconds.max(1) as u64))
}
