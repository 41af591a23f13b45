//! A socket that is read in large pieces. Left to itself, rustls makes a system call for every 4 KiB.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, IoSlice},
    ops::Range,
    os::fd::{AsRawFd, RawFd},
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::TcpStreamPoll;

const BUFFER_BYTES: usize = 32 * 1024;
const SPARES_MAX: usize = 64;

thread_local! {
    static SPARES: RefCell<Vec<Box<[u8]>>> = const { RefCell::new(Vec::new()) };
}

/// It has a buffer only while there are unread bytes in it, so a connection that waits has none.
pub struct ReadAhead {
    socket: TcpStreamPoll,
    held: Option<(Box<[u8]>, Range<usize>)>,
}

impl ReadAhead {
    pub fn new(socket: TcpStreamPoll) -> Self {
        Self { socket, held: None }
    }

    /// Waits for bytes, and leaves them to be read. There are none at the end of the stream.
    pub async fn peek(&mut self) -> io::Result<&[u8]> {
        poll_fn(|cx| Pin::new(&mut *self).poll_read(cx, &mut ReadBuf::new(&mut []))).await?;
        Ok(self.held.as_ref().map_or(&[], |(buffer, unread)| &buffer[unread.clone()]))
    }

    /// What was read ahead is lost.
    pub fn into_socket(self) -> TcpStreamPoll {
        self.socket
    }
}

impl AsRawFd for ReadAhead {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        let (buffer, unread, outcome) = match self.held.take() {
            Some((buffer, unread)) => (buffer, unread, Poll::Ready(Ok(()))),
            None => {
                let mut buffer = SPARES.with_borrow_mut(Vec::pop).unwrap_or_else(|| vec![0; BUFFER_BYTES].into());
                let mut space = ReadBuf::new(&mut buffer);
                let outcome = Pin::new(&mut self.socket).poll_read(cx, &mut space);
                let unread = 0..space.filled().len();
                (buffer, unread, outcome)
            }
        };
        let end = unread.end.min(unread.start + out.remaining());
        out.put_slice(&buffer[unread.start..end]);
        if end < unread.end {
            self.held = Some((buffer, end..unread.end));
        } else {
            SPARES.with_borrow_mut(|spares| spares.extend((spares.len() < SPARES_MAX).then_some(buffer)));
        }
        outcome
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
