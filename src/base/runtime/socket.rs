//! Sockets that the current core drives. They read and write through Tokio's traits, which hyper and rustls expect.

use std::{io, net::IpAddr, os::unix::net::UnixStream};

use monoio::io::{CancelHandle, IntoPollIo};
pub use monoio::{io::Canceller, net::tcp::stream_poll::TcpStreamPoll};
use tokio::io::{AsyncRead, AsyncWrite};

/// Hands a connected socket to the current core.
pub fn adopt_tcp(socket: std::net::TcpStream) -> io::Result<TcpStreamPoll> {
    monoio::net::TcpStream::from_std(socket)?.into_poll_io()
}

pub fn adopt_unix(socket: UnixStream) -> io::Result<impl AsyncRead + AsyncWrite + Unpin> {
    monoio::net::UnixStream::from_std(socket)?.into_poll_io()
}

pub struct Acceptor(monoio::net::TcpListener, CancelHandle);

impl Acceptor {
    /// Accepts the connections of `listener` on the current core, until `canceller` says to stop.
    pub fn new(listener: std::net::TcpListener, canceller: &Canceller) -> io::Result<Self> {
        // Epoll needs a socket that never blocks, and io_uring one that does.
        listener.set_nonblocking(monoio::utils::is_legacy())?;
        Ok(Self(monoio::net::TcpListener::from_std(listener)?, canceller.handle()))
    }

    /// `None` once it is stopped, which leaves waiting connections to whoever else has the socket. Do not drop this
    /// future instead, as a connection could be lost with it.
    pub async fn accept(&self) -> Option<io::Result<(TcpStreamPoll, IpAddr)>> {
        match self.0.cancelable_accept(self.1.clone()).await {
            Err(error) if error.raw_os_error() == Some(libc::ECANCELED) => None,
            accepted => Some(accepted.and_then(|(stream, peer)| Ok((stream.into_poll_io()?, peer.ip())))),
        }
    }
}
