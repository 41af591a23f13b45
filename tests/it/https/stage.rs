//! A server with a certificate in files, and clients that trust it.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    ops::Deref,
    sync::Arc,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ClientConfig, ClientConnection, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};
use tempfile::TempDir;

use crate::harness::*;

pub const HEALTH: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n";

pub type Tls = StreamOwned<ClientConnection, TcpStream>;

pub struct Host {
    pub pds: Pds,
    pub https: u16,
    pub files: TempDir,
}

impl Host {
    pub fn start(builder: Builder) -> Self {
        Self::with(builder, |builder, _| builder.start())
    }

    /// `finish` also gets the HTTPS port.
    pub fn with(builder: Builder, finish: impl FnOnce(Builder, u16) -> Pds) -> Self {
        let (https, files) = (free_port(), scratch());
        let (certificate, key) = tls::certificate(&["localhost", "pds.example.com", "*.pds.example.com"]);
        let builder = [("ATOLL_TLS_CERTIFICATE", certificate), ("ATOLL_TLS_KEY", key)].into_iter().fold(
            builder.env("ATOLL_HTTPS_PORT", https),
            |builder, (name, pem)| {
                fs::write(files.path().join(name), pem).unwrap();
                builder.env(name, files.path().join(name).display())
            },
        );
        Self { pds: finish(builder, https), https, files }
    }

    pub fn http1(&self) -> Tls {
        secure(connect(self.https), &client_config("http/1.1"))
    }

    pub fn http2(&self) -> Http2 {
        Http2::connect(self.https)
    }
}

impl Deref for Host {
    type Target = Pds;

    fn deref(&self) -> &Pds {
        &self.pds
    }
}

/// It remembers sessions.
pub fn client_config(protocol: &str) -> Arc<ClientConfig> {
    let mut config = atoll::base::outbound::tls::trusting([CertificateDer::from_pem_file(tls::authority()).unwrap()]);
    config.alpn_protocols = vec![protocol.into()];
    Arc::new(config)
}

pub fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

pub fn secure(socket: TcpStream, config: &Arc<ClientConfig>) -> Tls {
    StreamOwned::new(ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap(), socket)
}

/// Sends `text`, and gives all that the server says until it closes the connection.
pub fn exchange(mut stream: impl Read + Write, text: impl AsRef<[u8]>) -> String {
    let mut heard = Vec::new();
    if let Err(error) = stream.write_all(text.as_ref()).and_then(|()| stream.read_to_end(&mut heard)) {
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the connection stayed open");
    }
    String::from_utf8_lossy(&heard).into_owned()
}

/// A connection of a client that follows the protocol. Its clones share it.
#[derive(Clone)]
pub struct Http2(SendRequest<Full<Bytes>>);

impl Http2 {
    pub fn connect(port: u16) -> Self {
        RUNTIME.block_on(async {
            let socket = tokio::net::TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            socket.set_nodelay(true).unwrap();
            let connector = tokio_rustls::TlsConnector::from(client_config("h2"));
            let stream = connector.connect("localhost".try_into().unwrap(), socket).await.unwrap();
            let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
            tokio::spawn(connection);
            Self(sender)
        })
    }

    pub fn try_send(&self, request: http::request::Builder, body: &[u8]) -> hyper::Result<http::Response<Bytes>> {
        let exchange = async {
            let request = request.body(Bytes::copy_from_slice(body).into()).unwrap();
            let (head, body) = self.0.clone().send_request(request).await?.into_parts();
            Ok(http::Response::from_parts(head, body.collect().await?.to_bytes()))
        };
        RUNTIME.block_on(async { tokio::time::timeout(TIMEOUT, exchange).await.unwrap() })
    }

    pub fn get(&self, url: &str) -> http::Response<Bytes> {
        self.try_send(http::Request::get(url), b"").unwrap()
    }
}

pub fn procedure(account: &Account, nsid: &str, content_type: &str) -> http::request::Builder {
    let request = http::Request::post(format!("https://localhost/xrpc/{nsid}"));
    request.header("authorization", format!("Bearer {}", account.access)).header("content-type", content_type)
}

/// Publishes a blob, and gives its path and bytes.
pub fn blob_of(account: &Account, size: usize) -> (String, Vec<u8>) {
    let content = crate::blobs::content(1, size);
    let cid = crate::blobs::cid(&crate::blobs::publish(account, &format!("blob{size}"), &content));
    (format!("/xrpc/com.atproto.sync.getBlob?did={}&cid={cid}", account.did), content)
}
