//! Many copies of one request, sent at once from one address.

use std::{
    convert::Infallible,
    error::Error,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, LazyLock, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{
    future::{join_all, try_join_all},
    stream,
};
use http::header;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::Incoming,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    net::{TcpSocket, TcpStream},
    time::{Instant, sleep_until, timeout},
};
use tokio_rustls::TlsConnector;

use super::Stage;
use crate::{
    harness::{RUNTIME, Request, TIMEOUT},
    https::stage::client_config,
};

pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
/// How long a slow client stays slow. Then it finishes at full speed, which keeps the tests short.
const SLOW_FOR: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(250);
/// Twice the least that the server accepts.
const SENT_PER_TICK: usize = 4 << 10;
const READ_PER_SECOND: u32 = 64 << 10;
/// Small, so that the kernel does not take a body in a slow client's stead.
const BUFFER_BYTES: u32 = 128 << 10;

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Http2 = http2::SendRequest<Body>;
type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Crowd {
    count: usize,
    request: http::Request<Bytes>,
    sends_slowly: bool,
    reads_slowly: bool,
    /// How many requests share a connection of HTTP/2. Without it, each has its own plain one.
    streams: Option<usize>,
}

/// Each request got a whole answer, or a 429 or 503 with `Retry-After`. Anything else fails the test.
#[derive(Debug)]
pub struct Tally {
    pub answered: usize,
    pub refused: usize,
}

impl Crowd {
    pub fn of(count: usize, request: Request) -> Self {
        Self { count, request: request.into_http(), sends_slowly: false, reads_slowly: false, streams: None }
    }

    /// Most of each body goes at once, and its end trickles.
    pub fn sending_slowly(self) -> Self {
        Self { sends_slowly: true, ..self }
    }

    /// Replies are read slowly at least until every request has the head of its own.
    pub fn reading_slowly(self) -> Self {
        Self { reads_slowly: true, ..self }
    }

    pub fn over_http2(self, streams_per_connection: usize) -> Self {
        Self { streams: Some(streams_per_connection), ..self }
    }

    pub fn send(&self, stage: &Stage) -> Tally {
        let port = stage.port;
        let connections = self.streams.map_or(0, |streams| self.count.div_ceil(streams));
        let shared = RUNTIME.block_on(try_join_all((0..connections).map(|_| connect_http2(stage.host.https)))).unwrap();
        let slow_until = Instant::now() + SLOW_FOR;
        let start = |(n, unanswered): (usize, Arc<()>)| {
            let crowd = self.clone();
            let shared = self.streams.map(|streams| shared[n / streams].clone());
            let exchange = async move {
                let response = crowd.ask(port, shared, slow_until).await?;
                let others = Arc::downgrade(&unanswered);
                drop(unanswered);
                crowd.receive(response, slow_until, others).await
            };
            RUNTIME.spawn(async move { timeout(TIMEOUT, exchange).await? })
        };
        let outcomes = RUNTIME.block_on(join_all(std::iter::repeat_n(Arc::new(()), self.count).enumerate().map(start)));
        let mut tally = Tally { answered: 0, refused: 0 };
        let name = self.request.uri().path();
        for outcome in outcomes {
            match outcome.unwrap() {
                Ok(true) => tally.answered += 1,
                Ok(false) => tally.refused += 1,
                Err(failure) => panic!("{name}: {failure:?}"),
            }
        }
        println!("{name}: {tally:?}");
        tally
    }

    async fn ask(
        &self,
        port: u16,
        shared: Option<Http2>,
        slow_until: Instant,
    ) -> Result<http::Response<Incoming>, Failure> {
        let mut request = self.paced(slow_until);
        if let Some(mut sender) = shared {
            *request.uri_mut() = format!("https://localhost{}", request.uri()).try_into()?;
            return Ok(sender.send_request(request).await?);
        }
        let (mut sender, connection) = http1::handshake(TokioIo::new(connect(port).await?)).await?;
        tokio::spawn(connection);
        request.headers_mut().insert(header::HOST, "localhost".try_into()?);
        Ok(sender.send_request(request).await?)
    }

    fn paced(&self, slow_until: Instant) -> http::Request<Body> {
        let mut request = self.request.clone();
        let length = request.body().len();
        if length == 0 {
            return request.map(|_| Body::default());
        }
        request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
        let trickled = if self.sends_slowly { SENT_PER_TICK * SLOW_FOR.div_duration_f32(TICK) as usize } else { 0 };
        let next = move |mut rest: Bytes| async move {
            let size = match rest.len() {
                0 => return None,
                left if left > trickled => left - trickled,
                left => {
                    sleep_until(slow_until.min(Instant::now() + TICK)).await;
                    left.min(SENT_PER_TICK)
                }
            };
            Some((Ok(Frame::data(rest.split_to(size))), rest))
        };
        request.map(|body| Body::new(StreamBody::new(stream::unfold(body, next))))
    }

    /// Whether it was answered rather than refused. `unanswered` lives while another request has no reply.
    async fn receive(
        &self,
        response: http::Response<Incoming>,
        slow_until: Instant,
        unanswered: Weak<()>,
    ) -> Result<bool, Failure> {
        let (head, mut body) = response.into_parts();
        if head.status != 200 {
            let text = body.collect().await?.to_bytes();
            let is_refusal = matches!(head.status.as_u16(), 429 | 503) && head.headers.contains_key("retry-after");
            return if is_refusal { Ok(false) } else { Err(format!("{} {text:?}", head.status).into()) };
        }
        while let Some(frame) = body.frame().await {
            let bytes = frame?.data_ref().map_or(0, Bytes::len) as u64;
            let due = Instant::now() + Duration::from_secs(bytes) / READ_PER_SECOND;
            let is_slow = || self.reads_slowly && (Instant::now() < slow_until || unanswered.strong_count() > 0);
            while is_slow() && Instant::now() < due {
                sleep_until(due.min(Instant::now() + TICK)).await;
            }
        }
        Ok(true)
    }
}

async fn connect(port: u16) -> std::io::Result<TcpStream> {
    let socket = TcpSocket::new_v4()?;
    socket.set_send_buffer_size(BUFFER_BYTES)?;
    socket.set_recv_buffer_size(BUFFER_BYTES)?;
    socket.bind(SocketAddr::from((ADDRESS, 0)))?;
    let stream = socket.connect(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn connect_http2(port: u16) -> Result<Http2, Failure> {
    static CONNECTOR: LazyLock<TlsConnector> = LazyLock::new(|| client_config("h2").into());
    let stream = CONNECTOR.connect("localhost".try_into()?, connect(port).await?).await?;
    let mut builder = http2::Builder::new(TokioExecutor::new());
    // Each stream is held back by its own reader alone.
    builder.initial_stream_window_size(BUFFER_BYTES).initial_connection_window_size(1 << 30);
    let (sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}
