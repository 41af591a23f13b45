//! TLS handshakes on one core.

use std::{
    cell::RefCell,
    sync::Arc,
    time::{Duration, Instant},
};

use http::StatusCode;
use rustls::{
    CipherSuite, ServerConfig,
    crypto::aws_lc_rs,
    server::{Acceptor, ClientHello, NoServerSessionStorage, ResolvesServerCert},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::sync::Mutex;
use tokio_rustls::LazyConfigAcceptor;

use super::{
    refusal::Refusal,
    tickets::{self, Tickets},
    wire::{Encrypted, Wire},
};
use crate::{
    base::{
        config::Key,
        runtime::{self, ReadAhead, TcpStreamPoll},
    },
    service::certificates::Certificates,
};

pub(super) const HTTP2: &[u8] = b"h2";
/// After this much work on handshakes, open connections get a turn if they have had too little.
const WORK_PER_TURN: Duration = Duration::from_millis(2);

pub(super) struct Handshakes {
    certificates: &'static Certificates,
    secret: &'static Key,
    /// With the day of its ticket key.
    config: RefCell<(u64, ServerConfig)>,
    /// When the turn began, and the work done in it. Handshakes queue here, and not among the core's tasks.
    turn: Mutex<(Instant, Duration)>,
}

impl Handshakes {
    pub fn new(certificates: &'static Certificates, secret: &'static Key) -> Self {
        let today = tickets::today();
        let config = RefCell::new((today, server_config(secret, today)));
        Self { certificates, secret, config, turn: Mutex::new((Instant::now(), Duration::ZERO)) }
    }

    /// Gives the connection and the certificate of its server name. Failures are the client's, and are not logged.
    pub async fn accept(&self, socket: TcpStreamPoll) -> Option<(Encrypted, Arc<CertifiedKey>)> {
        let mut socket = ReadAhead::new(socket);
        if socket.peek().await.ok()?.first()?.is_ascii_uppercase() {
            let refusal = Refusal::invalid(StatusCode::BAD_REQUEST, "This port speaks HTTPS, not plain HTTP");
            refusal.send(Wire::Plain(socket.into_socket())).await;
            return None;
        }
        let start = LazyConfigAcceptor::new(Acceptor::default(), socket).await.ok()?;
        let hello = start.client_hello();
        let mut config = self.config_of_today();
        config.ignore_client_order = !prefers_chacha(&hello);
        let certificate = self.certificates.certificate_for(hello.server_name()).await;
        if let Some(certificate) = &certificate {
            config.cert_resolver = Arc::new(SingleCertAndKey::from(certificate.clone()));
        }
        // This step does the key exchange and signs.
        let finishing = self.in_turn(|| start.into_stream(Arc::new(config))).await;
        Some((Encrypted::new(finishing.await.ok()?), certificate?))
    }

    fn config_of_today(&self) -> ServerConfig {
        let today = tickets::today();
        let mut config = self.config.borrow_mut();
        if config.0 != today {
            *config = (today, server_config(self.secret, today));
        }
        config.1.clone()
    }

    async fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut turn = self.turn.lock().await;
        let (began, worked) = &mut *turn;
        if *worked >= WORK_PER_TURN {
            if began.elapsed() < *worked * 3 / 2 {
                runtime::sleep(WORK_PER_TURN / 2).await;
            }
            (*began, *worked) = (Instant::now(), Duration::ZERO);
        }
        let started = Instant::now();
        let outcome = work();
        *worked += started.elapsed();
        outcome
    }
}

fn server_config(secret: &Key, day: u64) -> ServerConfig {
    let mut provider = aws_lc_rs::default_provider();
    // The fastest cipher on processors that have instructions for AES.
    provider.cipher_suites.sort_by_key(|suite| !suite.suite().as_str().is_some_and(|name| name.contains("AES_128")));
    let builder = ServerConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has ciphers for both versions").with_no_client_auth();
    let mut config = builder.with_cert_resolver(Arc::new(NoCertificate));
    config.alpn_protocols = [HTTP2, b"http/1.1", b"http/1.0"].map(Vec::from).into();
    config.ticketer = Arc::new(Tickets::of_day(secret, day));
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 1;
    config
}

/// Clients without instructions for AES put ChaCha20 first.
fn prefers_chacha(hello: &ClientHello) -> bool {
    hello.cipher_suites().iter().find_map(CipherSuite::as_str).is_some_and(|name| name.contains("CHACHA20"))
}

/// Ends a handshake with an alert.
#[derive(Debug)]
struct NoCertificate;

impl ResolvesServerCert for NoCertificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        None
    }
}
