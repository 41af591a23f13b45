//! What every connection has in common, and how a core opens one of its own.

use std::{
    future::Future,
    io,
    path::Path,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use send_wrapper::SendWrapper;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::{Client, config::Host, tls::MakeTlsConnect};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Functions,
    errors::{down, silent},
};
use crate::base::{
    config::DatabaseUrl,
    error::{Error, Kind, Result},
    outbound::tls,
    runtime,
};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a peer may leave data or a keep-alive probe unacknowledged.
const TCP_TIMEOUT: Duration = Duration::from_secs(10);

/// No session waits without bound, and none acknowledges a commit that is not flushed.
const SESSION: &str = "
    SET lock_timeout = '5s'; SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '30s';
    SET tcp_user_timeout = '10s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2;
    SET default_transaction_isolation = 'read committed'; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

/// A standby is refused: were it promoted later, this session could write before the lineage was noted.
const WRITER_SESSION: &str = "
    DO $$ BEGIN
        IF pg_is_in_recovery() THEN RAISE 'the server is a standby' USING ERRCODE = 'cannot_connect_now'; END IF;
        IF to_regproc('note_lineage') IS NOT NULL AND to_regclass('schema_migrations') IS NOT NULL THEN
            PERFORM note_lineage();
        END IF;
    END $$;";

pub(super) type Driver = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Clone)]
pub(super) struct Target {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
    /// The statements that start a session.
    pub session: &'static str,
}

impl Target {
    pub fn new(url: &DatabaseUrl, read_only: bool, functions: &Functions) -> Result<Self> {
        let mut config = url.connection.clone();
        config.connect_timeout(CONNECT_TIMEOUT).tcp_user_timeout(TCP_TIMEOUT).keepalives_idle(TCP_TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("atoll");
        }
        let tls = match &url.root_certificates {
            Some(file) => tls::trusting(certificates(file)?),
            None if config.get_ssl_mode() == tokio_postgres::config::SslMode::Disable => tls::trusting([]),
            None => tls::client_config().as_ref().clone(),
        };
        let session = [SESSION, &functions.choose(), if read_only { "" } else { WRITER_SESSION }].concat().leak();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), session })
    }

    /// Connects from the current core to the first host that will do. The caller must run the driver.
    pub async fn connect_on_core(&self) -> Result<(Client, Driver)> {
        let hosts = self.config.get_hosts();
        let ports = self.config.get_ports();
        let mut failure = down();
        for (index, host) in hosts.iter().enumerate() {
            let port = ports.get(index).or(ports.first()).copied().unwrap_or(5432);
            match runtime::timeout(CONNECT_TIMEOUT, self.connect_to(host, port)).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(error)) if error.kind() == Kind::ServiceUnavailable => failure = error,
                Ok(Err(error)) => failure = down().caused_by(error),
                Err(_) => failure = silent(),
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, host: &Host, port: u16) -> Result<(Client, Driver)> {
        match host {
            Host::Unix(folder) => {
                let socket = tokio::net::UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?;
                self.handshake(runtime::adopt_unix(socket.into_std()?)?, "localhost").await
            }
            Host::Tcp(name) => {
                let socket = tokio::net::TcpStream::connect((name.as_str(), port)).await?.into_std()?;
                let options = socket2::SockRef::from(&socket);
                options.set_tcp_nodelay(true)?;
                options.set_tcp_user_timeout(Some(TCP_TIMEOUT))?;
                options.set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(TCP_TIMEOUT))?;
                self.handshake(runtime::adopt_tcp(socket)?, name).await
            }
        }
    }

    async fn handshake<S>(&self, socket: S, name: &str) -> Result<(Client, Driver)>
    where
        S: AsyncRead + AsyncWrite + Unpin + 'static,
    {
        let tls =
            MakeTlsConnect::<OnCore<S>>::make_tls_connect(&mut self.tls.clone(), name).map_err(Error::internal)?;
        let (client, connection) = self.config.connect_raw(OnCore(SendWrapper::new(socket)), tls).await?;
        // A standby accepts connections too; with several hosts, only the primary will do.
        if self.config.get_hosts().len() > 1 && connection.parameter("in_hot_standby") == Some("on") {
            return Err(Error::internal("the server is a standby"));
        }
        Ok((client, Box::pin(async move { drop(connection.await) })))
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    certificates.map_err(|error| Error::invalid(format!("cannot read sslrootcert {}: {error}", file.display())))
}

/// The TLS connector asks for a `Send` socket, though this one never leaves its core.
struct OnCore<S>(SendWrapper<S>);

impl<S: AsyncRead + Unpin> AsyncRead for OnCore<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_read(cx, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for OnCore<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(cx)
    }
}
