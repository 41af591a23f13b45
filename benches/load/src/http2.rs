//! Just enough HTTP/2 over TLS to cost little: one stream at a time, and no header of a reply is decoded.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::aws_lc_rs::{cipher_suite, default_provider, kx_group};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme, version};

use crate::Result;
use crate::http::lossy;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
/// In HPACK's static table.
const STATUS_200: u8 = 0x88;
const FRAME_MAX_BYTES: usize = 16 * 1024;
const WINDOW_BYTES: u32 = 1 << 30;
/// Left to itself, rustls makes a system call for every 4 KiB.
const READ_BYTES: usize = 128 * 1024;

/// Every server gets the same offer: TLS 1.3, X25519 and AES-128, with no session to resume.
static CONNECTOR: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut provider = default_provider();
    provider.kx_groups = vec![kx_group::X25519];
    provider.cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(&[&version::TLS13]);
    let builder = builder.expect("the cipher is one of TLS 1.3").dangerous();
    let mut config = builder.with_custom_certificate_verifier(Arc::new(Unverified)).with_no_client_auth();
    (config.alpn_protocols, config.resumption) = (vec![b"h2".into()], Resumption::disabled());
    Arc::new(config).into()
});

pub struct Connection {
    stream: TlsStream<BufReader<TcpStream>>,
    pub requests: u32,
    /// How much of the connection's window the server has used.
    received: u32,
    out: Vec<u8>,
    /// The payload of the last frame that was kept.
    payload: Vec<u8>,
}

struct Frame {
    kind: u8,
    flags: u8,
}

impl Connection {
    /// Each comes from a loopback address of its own, so a server counts it as one client. The server has finished
    /// its handshake when this returns.
    pub async fn open(port: u16) -> Result<Self> {
        Self::with_buffer(port, READ_BYTES).await
    }

    /// For a connection that will carry next to nothing.
    pub async fn open_small(port: u16) -> Result<Self> {
        Self::with_buffer(port, 1024).await
    }

    async fn with_buffer(port: u16, bytes: usize) -> Result<Self> {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let from = Ipv4Addr::new(127, 1, 0, 1).to_bits() + OPENED.fetch_add(1, Ordering::Relaxed) % (1 << 23);
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(SocketAddr::from((Ipv4Addr::from_bits(from), 0)))?;
        let socket = socket.connect(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await?;
        let stream = CONNECTOR.connect("localhost".try_into()?, BufReader::with_capacity(bytes, socket)).await?;
        let out = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
        let mut this = Self { stream, requests: 0, received: 0, out, payload: Vec::new() };
        // No pushes, and the window of each stream.
        this.queue(SETTINGS, 0, 0, &[&[0, 2, 0, 0, 0, 0, 0, 4], &WINDOW_BYTES.to_be_bytes()[..]].concat());
        this.queue(WINDOW_UPDATE, 0, 0, &WINDOW_BYTES.to_be_bytes());
        this.send().await?;
        if this.next_frame(false).await?.kind != SETTINGS {
            return Err("the server does not speak HTTP/2".into());
        }
        this.queue(SETTINGS, ACK, 0, &[]);
        Ok(this)
    }

    /// Sends what an HTTP/1.1 `request` says. Anything but a 200 is a refusal, and only then is the body looked at.
    pub async fn exchange(&mut self, request: &[u8]) -> Result<Result<(), String>> {
        self.queue_request(request)?;
        if self.received > WINDOW_BYTES / 2 {
            let used = std::mem::take(&mut self.received);
            self.queue(WINDOW_UPDATE, 0, 0, &used.to_be_bytes());
        }
        self.send().await?;
        let mut refusal = None;
        loop {
            let Frame { kind, flags } = self.next_frame(refusal.is_some()).await?;
            match (kind, &mut refusal) {
                (HEADERS, _) if self.payload.first() != Some(&STATUS_200) => refusal = Some("not 200: ".to_owned()),
                (DATA, Some(text)) => *text += &format!("{:.300}", lossy(&self.payload)),
                (RESET | GOAWAY, _) => return Err("the server ended the stream or its connection".into()),
                _ => {}
            }
            if matches!(kind, HEADERS | DATA) && flags & END_STREAM != 0 {
                return Ok(refusal.map_or(Ok(()), Err));
            }
        }
    }

    fn queue_request(&mut self, request: &[u8]) -> Result<()> {
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(size) = head.parse(request)? else {
            return Err("a request is cut short".into());
        };
        let (body, stream) = (&request[size..], 2 * self.requests + 1);
        let mut block = std::mem::take(&mut self.payload);
        block.clear();
        // From the static table: the method, `https`, and the name `:path`.
        block.extend([if head.method == Some("POST") { 0x83 } else { 0x82 }, 0x87, 4]);
        write_string(&mut block, head.path.unwrap_or_default().as_bytes());
        for header in head.headers {
            // Requests name their host first, where `:authority` must be.
            if header.name == "host" {
                block.push(1);
            } else {
                block.push(0);
                write_string(&mut block, header.name.as_bytes());
            }
            write_string(&mut block, header.value);
        }
        self.queue(HEADERS, if body.is_empty() { END_HEADERS | END_STREAM } else { END_HEADERS }, stream, &block);
        // The windows of Atoll and of Caddy are larger than any body here.
        for (n, frame) in (1..).zip(body.chunks(FRAME_MAX_BYTES)) {
            self.queue(DATA, if n * FRAME_MAX_BYTES >= body.len() { END_STREAM } else { 0 }, stream, frame);
        }
        (self.payload, self.requests) = (block, self.requests + 1);
        Ok(())
    }

    fn queue(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        for part in [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload] {
            self.out.extend_from_slice(part);
        }
    }

    async fn send(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.out).await?;
        self.out.clear();
        self.stream.flush().await
    }

    async fn next_frame(&mut self, keeps_data: bool) -> io::Result<Frame> {
        let mut header = [0; 9];
        self.stream.read_exact(&mut header).await?;
        let [high, middle, low, kind, flags, ..] = header;
        let length = u32::from_be_bytes([0, high, middle, low]);
        self.received += if kind == DATA { length } else { 0 };
        self.payload.clear();
        let mut left = length as usize;
        while left > 0 {
            let bytes = self.stream.fill_buf().await?;
            let count = bytes.len().min(left);
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if kind != DATA || keeps_data {
                self.payload.extend_from_slice(&bytes[..count]);
            }
            self.stream.consume(count);
            left -= count;
        }
        Ok(Frame { kind, flags })
    }
}

/// An HPACK string, without Huffman coding.
fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(text.len().min(127) as u8);
    let mut rest = text.len().checked_sub(127);
    while let Some(length) = rest {
        rest = Some(length >> 7).filter(|&more| more > 0);
        out.push((length & 127) as u8 | if rest.is_some() { 128 } else { 0 });
    }
    out.extend_from_slice(text);
}

/// The server is one that this run started, and to check its signatures would cost more than making them does.
#[derive(Debug)]
struct Unverified;

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_tls13_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
