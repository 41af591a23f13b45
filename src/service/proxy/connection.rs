//! One connection to a service. It has no task of its own: whoever holds it drives it.

use std::{
    future::poll_fn,
    io,
    net::SocketAddr,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use http_body::{Body, Frame};
use hyper::{
    body::Incoming,
    client::conn::{TrySendError, http1},
};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use url::Url;

use super::request::Upload;
use crate::base::{
    outbound::{Outbound, Trust, tls},
    runtime,
};

/// The most that is read at once, and the limit on a reply's headers.
const BUFFER_MAX_BYTES: usize = 128 * 1024;
/// How long one address is tried alone before the next joins in (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

type Driver = http1::Connection<TokioIo<Box<dyn Socket>>, Upload>;
pub(super) type SendError = TrySendError<http::Request<Upload>>;

pub(super) struct Connection {
    sender: http1::SendRequest<Upload>,
    /// `None` once the connection has closed.
    driver: Option<Box<Driver>>,
}

impl Connection {
    /// Even a configured service takes its URL from a DID document, so every one passes the guard.
    pub async fn open(outbound: &Outbound, url: &Url) -> io::Result<Self> {
        let addresses = outbound.resolve(url, Trust::Stranger).await.map_err(io::Error::other)?;
        let tcp = dial(addresses).await?.into_std()?;
        tcp.set_nodelay(true)?;
        let tcp = runtime::adopt_tcp(tcp)?;
        let socket: Box<dyn Socket> = if url.scheme() == "https" {
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            Box::new(TlsConnector::from(tls::client_config()).connect(name, runtime::ReadAhead::new(tcp)).await?)
        } else {
            Box::new(tcp)
        };
        Self::over(socket)
    }

    /// hyper's read buffer grows to fit the replies, and keeps its size while the next is awaited. This starts it anew.
    pub fn with_small_buffers(self) -> Option<Self> {
        Self::over(self.driver?.into_parts().io.into_inner()).ok()
    }

    fn over(socket: Box<dyn Socket>) -> io::Result<Self> {
        let handshake = http1::Builder::new().max_buf_size(BUFFER_MAX_BYTES).handshake(TokioIo::new(socket));
        let (sender, driver) = handshake.now_or_never().expect("HTTP/1 has no handshake").map_err(io::Error::other)?;
        Ok(Self { sender, driver: Some(Box::new(driver)) })
    }

    /// Gives the request back if none of it was sent.
    pub async fn send(&mut self, request: http::Request<Upload>) -> Result<http::Response<Incoming>, SendError> {
        let mut reply = pin!(self.sender.try_send_request(request));
        poll_fn(|cx| {
            self.drive(cx);
            reply.as_mut().poll(&mut unwatched())
        })
        .await
    }

    /// The next frame of the reply that this connection is carrying.
    pub fn poll_frame(&mut self, body: &mut Incoming, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let mut body = Pin::new(body);
        let frame = body.as_mut().poll_frame(&mut unwatched());
        if frame.is_ready() {
            return frame;
        }
        self.drive(cx);
        body.poll_frame(&mut unwatched())
    }

    /// Whether it is open and between requests. From here on it wakes nobody.
    pub fn is_reusable(&mut self) -> bool {
        self.drive(&mut unwatched());
        self.driver.is_some() && self.sender.is_ready()
    }

    fn drive(&mut self, cx: &mut Context) {
        self.driver.take_if(|driver| driver.poll_without_shutdown(cx).is_ready());
    }
}

/// Only `drive` fills hyper's channels, and they are read right after it. Waiting on them would wake the task again
/// for nothing.
fn unwatched() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

/// Connects through Tokio, whose attempts are safe to abandon.
async fn dial(addresses: Vec<SocketAddr>) -> io::Result<tokio::net::TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    loop {
        attempts.extend(untried.next().map(tokio::net::TcpStream::connect));
        match runtime::timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}
