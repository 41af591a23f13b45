//! A scriptable HTTP server on loopback, standing in for another service.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::HeaderMap;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{RUNTIME, TIMEOUT, eventually_some, tls};

type Handler = Arc<dyn Fn(&Received) -> Reply + Send + Sync>;

struct Script {
    handler: Handler,
    received: Vec<Received>,
    taken: usize,
}

pub struct Mock {
    /// `http://localhost:PORT` or `https://localhost:PORT`.
    pub url: String,
    pub port: u16,
    script: Arc<Mutex<Script>>,
    listener: JoinHandle<()>,
}

impl Mock {
    /// The handler may block.
    pub fn start(handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, Arc::new(handler))
    }

    /// The same over TLS, with a certificate for `localhost`.
    pub fn tls(handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::tls_as(&["localhost", "127.0.0.1"], handler)
    }

    pub fn tls_as(names: &[&str], handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(Some(tls::server_config(names).into()), Arc::new(handler))
    }

    /// Replaces the handler.
    pub fn answer(&self, handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) {
        self.script.lock().handler = Arc::new(handler);
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Received> {
        self.script.lock().received.clone()
    }

    /// Waits for the first request that this has not returned yet.
    #[track_caller]
    pub fn next_request(&self) -> Received {
        eventually_some("a request to the mock", || {
            let mut script = self.script.lock();
            let request = script.received.get(script.taken)?.clone();
            script.taken += 1;
            Some(request)
        })
    }

    fn listen(tls: Option<TlsAcceptor>, handler: Handler) -> Self {
        let socket = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = socket.local_addr().unwrap().port();
        let url = format!("{}://localhost:{port}", if tls.is_some() { "https" } else { "http" });
        let script = Arc::new(Mutex::new(Script { handler, received: Vec::new(), taken: 0 }));
        let shared = Arc::clone(&script);
        let listener = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                let (script, tls, connection) = (Arc::clone(&shared), tls.clone(), connections.len());
                connections.spawn(async move {
                    let service =
                        hyper::service::service_fn(|request| respond(Arc::clone(&script), connection, request));
                    let http = hyper::server::conn::http1::Builder::new();
                    stream.set_nodelay(true).ok()?;
                    match tls {
                        Some(tls) => http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await,
                        None => http.serve_connection(TokioIo::new(stream), service).await,
                    }
                    .ok()
                });
            }
        });
        Self { url, port, script, listener }
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn respond(
    script: Arc<Mutex<Script>>,
    connection: usize,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<impl Body<Data = Bytes, Error = io::Error>>> {
    let (head, body) = request.into_parts();
    let received = Received {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body: body.collect().await.map_err(io::Error::other)?.to_bytes().into(),
        connection,
    };
    let handler = {
        let mut script = script.lock();
        script.received.push(received.clone());
        Arc::clone(&script.handler)
    };
    let reply = tokio::task::spawn_blocking(move || handler(&received)).await?;
    tokio::time::sleep(reply.delay).await;
    let head = reply.head.ok_or(io::ErrorKind::ConnectionAborted)?;
    let frames = stream::unfold(reply.steps, async |mut steps| {
        let (pause, bytes) = steps.pop_front()?;
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Some((bytes.map(Frame::data).ok_or(io::ErrorKind::ConnectionAborted.into()), steps))
    });
    head.body(StreamBody::new(frames)).map_err(io::Error::other)
}

#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Which connection carried it, counting from 0.
    pub connection: usize,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn param(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Reply {
    delay: Duration,
    head: Option<http::response::Builder>,
    /// Each is a pause, and then bytes or a broken connection.
    steps: VecDeque<(Duration, Option<Bytes>)>,
}

impl Reply {
    /// No body, or a chunked one that `chunk` supplies.
    pub fn status(status: u16) -> Self {
        Self { delay: Duration::ZERO, head: Some(http::Response::builder().status(status)), steps: VecDeque::new() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, "application/json", body.to_string())
    }

    pub fn bytes(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let reply = Self::status(status).header("content-type", content_type).header("content-length", body.len());
        reply.chunk(Duration::ZERO, body)
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Self {
        Self { head: None, ..Self::status(200) }
    }

    /// Keeps the connection open and says nothing.
    pub fn never() -> Self {
        Self::hang_up().after(TIMEOUT * 2)
    }

    pub fn header(self, name: &str, value: impl ToString) -> Self {
        Self { head: self.head.map(|head| head.header(name, value.to_string())), ..self }
    }

    /// Waits before the head.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds to the body, after a pause.
    pub fn chunk(mut self, pause: Duration, bytes: impl Into<Vec<u8>>) -> Self {
        self.steps.push_back((pause, Some(bytes.into().into())));
        self
    }

    /// Adds to the body without a copy.
    pub fn shared(mut self, bytes: Bytes) -> Self {
        self.steps.push_back((Duration::ZERO, Some(bytes)));
        self
    }

    /// Closes the connection in the middle of the body.
    pub fn then_break(mut self) -> Self {
        self.steps.push_back((Duration::from_millis(50), None));
        self
    }
}
