//! What every connection has in common, and how a core opens one of its own.

use std::{
    future::Future,
    io,
    net::IpAddr,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use send_wrapper::SendWrapper;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::{
    Client,
    config::{Host, TargetSessionAttrs},
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Functions,
    errors::{down, silent},
    tls,
};
use crate::base::{
    config::DatabaseUrl,
    error::{Error, Kind, Result},
    runtime,
};

/// For the statements that start a session.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// No session waits without bound, and none acknowledges a commit that is not flushed.
const SESSION: &str = "
    SET lock_timeout = '5s'; SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '30s';
    SET tcp_user_timeout = '10s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2;
    SET default_transaction_isolation = 'read committed'; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

/// A standby is refused: were it promoted later, this session could write before the lineage was noted.
/// The `note_lineage` of 0.1.0, which has no `current_timeline` beside it, fails on servers that hide their timeline.
const WRITER_SESSION: &str = "
    DO $$ BEGIN
        IF pg_is_in_recovery() THEN RAISE 'the server is a standby' USING ERRCODE = 'cannot_connect_now'; END IF;
        IF to_regproc('current_timeline') IS NOT NULL AND to_regclass('schema_migrations') IS NOT NULL THEN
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
    /// For each host.
    connect_timeout: Duration,
}

impl Target {
    pub fn new(url: &DatabaseUrl, read_only: bool, functions: &Functions) -> Result<Self> {
        let tls = MakeRustlsConnect::new(tls::client_config(url)?);
        let session = [SESSION, &functions.choose(), if read_only { "" } else { WRITER_SESSION }].concat().leak();
        Ok(Self { config: url.connection.clone(), tls, session, connect_timeout: url.connect_timeout })
    }

    /// How long it may take to try every host.
    pub fn patience(&self) -> Duration {
        self.connect_timeout * self.config.get_hosts().len() as u32
    }

    /// Connects from the current core to the first host that will do. The caller must run the driver.
    pub async fn connect_on_core(&self) -> Result<(Client, Driver)> {
        let mut failure = down();
        for (index, (host, &port)) in self.config.get_hosts().iter().zip(self.config.get_ports()).enumerate() {
            let address = self.config.get_hostaddrs().get(index).copied();
            match runtime::timeout(self.connect_timeout, self.connect_to(host, address, port)).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(error)) if error.kind() == Kind::ServiceUnavailable => failure = error,
                Ok(Err(error)) => failure = down().caused_by(error),
                Err(_) => failure = silent(),
            }
        }
        Err(failure)
    }

    async fn connect_to(&self, host: &Host, address: Option<IpAddr>, port: u16) -> Result<(Client, Driver)> {
        match host {
            Host::Unix(folder) => {
                let socket = tokio::net::UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?;
                self.handshake(runtime::adopt_unix(socket.into_std()?)?, "localhost").await
            }
            Host::Tcp(name) => {
                let place = address.map_or_else(|| name.clone(), |address| address.to_string());
                let socket = tokio::net::TcpStream::connect((place, port)).await?.into_std()?;
                self.tune(&socket2::SockRef::from(&socket))?;
                self.handshake(runtime::adopt_tcp(socket)?, name).await
            }
        }
    }

    /// Sets what the pool's connections get from the driver.
    fn tune(&self, socket: &socket2::Socket) -> io::Result<()> {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_user_timeout(self.config.get_tcp_user_timeout().copied())?;
        let mut probes = socket2::TcpKeepalive::new().with_time(self.config.get_keepalives_idle());
        if let Some(interval) = self.config.get_keepalives_interval() {
            probes = probes.with_interval(interval);
        }
        if let Some(count) = self.config.get_keepalives_retries() {
            probes = probes.with_retries(count);
        }
        if self.config.get_keepalives() { socket.set_tcp_keepalive(&probes) } else { Ok(()) }
    }

    async fn handshake<S>(&self, socket: S, name: &str) -> Result<(Client, Driver)>
    where
        S: AsyncRead + AsyncWrite + Unpin + 'static,
    {
        let tls =
            MakeTlsConnect::<OnCore<S>>::make_tls_connect(&mut self.tls.clone(), name).map_err(Error::internal)?;
        let (client, connection) = self.config.connect_raw(OnCore(SendWrapper::new(socket)), tls).await?;
        let is_on = |name: &str| connection.parameter(name) == Some("on");
        match (
            self.config.get_target_session_attrs(),
            is_on("in_hot_standby") || is_on("default_transaction_read_only"),
        ) {
            (TargetSessionAttrs::ReadWrite, true) => Err(Error::internal("the server is a standby")),
            (TargetSessionAttrs::ReadOnly, false) => Err(Error::internal("the server is not a standby")),
            _ => Ok((client, Box::pin(async move { drop(connection.await) }))),
        }
    }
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
