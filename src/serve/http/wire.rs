//! A client's byte stream, plain or encrypted.

use std::{
    io::{self, IoSlice, Write},
    os::fd::{AsRawFd, RawFd},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use smallvec::SmallVec;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_rustls::server::TlsStream;

use crate::base::runtime::{self, ReadAhead, TcpStreamPoll};

/// The most that a TLS record holds.
const RECORD_BYTES: usize = 16 * 1024;
/// Records are sent together once they hold this much. It also bounds what waits for a client that does not read.
const BATCH_BYTES: usize = 16 * RECORD_BYTES;
/// Closing a socket with unread input resets it, and the client may lose the reply. So input is discarded for a while.
const LINGER: Duration = Duration::from_secs(2);

pub(super) enum Wire {
    Plain(TcpStreamPoll),
    Encrypted(Box<Encrypted>),
}

impl Wire {
    /// Whether bytes that were written wait for a flush.
    pub fn has_unsent(&self) -> bool {
        matches!(self, Self::Encrypted(tls) if tls.batched > 0 || !tls.tail.is_empty())
    }

    pub async fn close(mut self) {
        let discard = async {
            self.shutdown().await?;
            let mut sink = Vec::with_capacity(16 * 1024);
            // A client that is still sending does so at once; a quiet one is not waited for.
            while let Ok(Ok(1..)) = runtime::timeout(LINGER / 10, self.read_buf(&mut sink)).await {
                sink.clear();
            }
            io::Result::Ok(())
        };
        drop(runtime::timeout(LINGER, discard).await);
    }
}

/// Gathers writes into full records, and records into one system call. Nothing is sure to leave before a flush.
pub(super) struct Encrypted {
    stream: TlsStream<ReadAhead>,
    /// Plain text that does not fill a record yet.
    tail: Vec<u8>,
    /// What has been encrypted since all was last sent.
    batched: usize,
}

impl Encrypted {
    pub fn new(mut stream: TlsStream<ReadAhead>) -> Self {
        stream.get_mut().1.set_buffer_limit(None);
        Self { stream, tail: Vec::new(), batched: 0 }
    }

    /// What the handshake agreed to speak.
    pub fn protocol(&self) -> Option<&[u8]> {
        self.stream.get_ref().1.alpn_protocol()
    }

    fn poll_write(&mut self, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        if self.batched >= BATCH_BYTES {
            ready!(self.poll_send(cx))?;
        }
        let offered: usize = slices.iter().map(|slice| slice.len()).sum();
        let whole = ((self.tail.len() + offered) / RECORD_BYTES * RECORD_BYTES).min(BATCH_BYTES - self.batched);
        if whole == 0 {
            self.tail.reserve(offered);
            slices.iter().for_each(|slice| self.tail.extend_from_slice(slice));
            return Poll::Ready(Ok(offered));
        }
        // Whole records are encrypted straight from the caller's buffers, which offers the rest again.
        let taken = whole - self.tail.len();
        let mut left = taken;
        let mut pieces: SmallVec<[_; 8]> = SmallVec::from_slice(&[IoSlice::new(&self.tail)]);
        for slice in slices {
            let piece = &slice[..slice.len().min(left)];
            left -= piece.len();
            pieces.push(IoSlice::new(piece));
        }
        self.batched += self.stream.get_mut().1.writer().write_vectored(&pieces)?;
        drop(pieces);
        self.tail.clear();
        Poll::Ready(Ok(taken))
    }

    fn poll_flush(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        // Taking it leaves an idle connection without a buffer.
        let tail = std::mem::take(&mut self.tail);
        if !tail.is_empty() {
            self.stream.get_mut().1.writer().write_all(&tail)?;
            self.batched += tail.len().next_multiple_of(RECORD_BYTES);
        }
        self.poll_send(cx)
    }

    fn poll_send(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        self.batched = 0;
        Poll::Ready(Ok(()))
    }
}

impl AsRawFd for Wire {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Self::Plain(socket) => socket.as_raw_fd(),
            Self::Encrypted(tls) => tls.stream.get_ref().0.as_raw_fd(),
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain(socket) => Pin::new(socket).poll_read(cx, buffer),
            Self::Encrypted(tls) => Pin::new(&mut tls.stream).poll_read(cx, buffer),
        }
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Plain(socket) => Pin::new(socket).poll_write(cx, bytes),
            Self::Encrypted(tls) => tls.poll_write(cx, &[IoSlice::new(bytes)]),
        }
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Plain(socket) => Pin::new(socket).poll_write_vectored(cx, slices),
            Self::Encrypted(tls) => tls.poll_write(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain(_) => Poll::Ready(Ok(())),
            Self::Encrypted(tls) => tls.poll_flush(cx),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain(socket) => Pin::new(socket).poll_shutdown(cx),
            Self::Encrypted(tls) => {
                ready!(tls.poll_flush(cx))?;
                Pin::new(&mut tls.stream).poll_shutdown(cx)
            }
        }
    }
}
