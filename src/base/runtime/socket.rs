//! Sockets that the current core drives. They read and write through Tokio's traits, which hyper and rustls expect.

use std::{io, net::IpAddr, os::unix::net::UnixStream};

use monoio::io::IntoPollIo;
pub use monoio::net::tcp::stream_poll::TcpStreamPoll;
use tokio::io::{AsyncRead, AsyncWrite};

/// Hands a connected socket to the current core.
pub fn adopt_tcp(socket: std::net::TcpStream) -> io::Result<TcpStreamPoll> {
    monoio::net::TcpStream::from_std(socket)?.into_poll_io()
}

pub fn adopt_unix(socket: UnixStream) -> io::Result<impl AsyncRead + AsyncWrite + Unpin> {
    monoio::net::UnixStream::from_std(socket)?.into_poll_io()
}

pub struct Acceptor(monoio::net::TcpListener);

impl Acceptor {
    /// Accepts the connections of `listener` on the current core.
    pub fn new(listener: &std::net::TcpListener) -> io::Result<Self> {
        // Epoll needs a socket that never blocks, and io_uring one that does.
        listener.set_nonblocking(monoio::utils::is_legacy())?;
        monoio::net::TcpListener::from_std(listener.try_clone()?).map(Self)
    }

    /// Do not cancel this, as monoio can then leak a descriptor. Shut the listener down instead.
    pub async fn accept(&self) -> io::Result<(TcpStreamPoll, IpAddr)> {
        let (stream, peer) = self.0.accept().await?;
        Ok((stream.into_poll_io()?, peer.ip()))
    }
}
