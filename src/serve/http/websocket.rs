//! The server's side of a WebSocket that only sends. It answers pings and closes, and ignores other messages.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io::{Cursor, IoSlice},
    os::fd::AsRawFd,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http::{HeaderValue, StatusCode, header, request::Parts};
use smallvec::SmallVec;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
pub use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::frame::{
    CloseFrame, Frame, FrameHeader,
    coding::{Control, OpCode},
};

use super::{Peer, Response, respond_empty, watchdog, wire::Wire};
use crate::base::{
    error::{Error, Result},
    runtime,
};

/// A client has nothing to say here, so a larger frame from it ends the connection.
const INBOUND_MAX_BYTES: u64 = 16 * 1024;
const SLICES_MAX: usize = 64;
/// A client that pings without reading must not grow the queue.
const QUEUE_MAX_FOR_PONGS: usize = 4096;

/// A well-formed request to upgrade.
pub struct Handshake(HeaderValue);

impl Handshake {
    pub fn parse(head: &Parts) -> Result<Self> {
        let has = |name, word: &str| {
            let values = head.headers.get_all(name).into_iter().filter_map(|value: &HeaderValue| value.to_str().ok());
            values.flat_map(|value| value.split(',')).any(|item| item.trim().eq_ignore_ascii_case(word))
        };
        let upgrade = head.method == http::Method::GET
            && has(header::CONNECTION, "upgrade")
            && has(header::UPGRADE, "websocket")
            && has(header::SEC_WEBSOCKET_VERSION, "13");
        let key = head.headers.get(header::SEC_WEBSOCKET_KEY).filter(|_| upgrade);
        let key = key.ok_or_else(|| Error::invalid("This method needs a WebSocket (version 13) upgrade"))?;
        tungstenite::handshake::derive_accept_key(key.as_bytes()).try_into().map(Self).map_err(Error::internal)
    }

    /// The response that completes the handshake. Once it is sent, `talk` has the connection.
    pub fn accept(self, peer: &Peer, talk: impl AsyncFnOnce(WebSocket) + 'static) -> Response {
        peer.hand_over(Box::new(|stream, early| {
            Box::pin(talk(WebSocket { stream, inbound: early.into(), outbound: VecDeque::new() }))
        }));
        let mut response = respond_empty(StatusCode::SWITCHING_PROTOCOLS);
        let headers = response.headers_mut();
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        headers.insert(header::SEC_WEBSOCKET_ACCEPT, self.0);
        response
    }
}

/// The client closed the connection, lost it, or broke the protocol.
pub struct Ended(pub CloseCode);

pub struct WebSocket {
    stream: Wire,
    inbound: Vec<u8>,
    outbound: VecDeque<Bytes>,
}

impl WebSocket {
    /// Queues whole frames, already encoded.
    pub fn queue(&mut self, frames: Bytes) {
        if !frames.is_empty() {
            self.outbound.push_back(frames);
        }
    }

    pub fn ping(&mut self) {
        self.control(Frame::ping(Bytes::new()));
    }

    pub fn has_queued(&self) -> bool {
        !self.outbound.is_empty() || self.stream.has_unsent()
    }

    /// What has left the queue and not reached the client. It falls while a slow client reads and nothing can be sent.
    pub fn unacknowledged_bytes(&self) -> u64 {
        watchdog::unacknowledged_bytes(self.stream.as_raw_fd())
    }

    /// Listens to the client until some of the queue has been sent. Safe to cancel.
    pub async fn progress(&mut self) -> Result<(), Ended> {
        poll_fn(|cx| {
            self.listen(cx)?;
            self.poll_send(cx)
        })
        .await
    }

    /// Sends the queue and a close frame, if the client takes them within `patience`.
    pub async fn close(mut self, code: CloseCode, patience: Duration) {
        self.control(Frame::close(Some(CloseFrame { code, reason: "".into() })));
        let flush = async { while self.has_queued() && poll_fn(|cx| self.poll_send(cx)).await.is_ok() {} };
        if runtime::timeout(patience, flush).await.is_ok() {
            self.stream.close().await;
        }
    }

    fn control(&mut self, frame: Frame) {
        let mut bytes = Vec::new();
        frame.format(&mut bytes).expect("a vector takes any write");
        self.queue(bytes.into());
    }

    fn poll_send(&mut self, cx: &mut Context) -> Poll<Result<(), Ended>> {
        if !self.has_queued() {
            return Poll::Pending;
        }
        if self.outbound.is_empty() {
            return Pin::new(&mut self.stream).poll_flush(cx).map_err(|_| Ended(CloseCode::Away));
        }
        let slices: SmallVec<[_; SLICES_MAX]> =
            self.outbound.iter().take(SLICES_MAX).map(|bytes| IoSlice::new(bytes)).collect();
        let sent = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, &slices));
        drop(slices);
        let mut sent = sent.map_err(|_| Ended(CloseCode::Away))?;
        while let Some(front) = self.outbound.pop_front_if(|front| front.len() <= sent) {
            sent -= front.len();
        }
        if let Some(front) = self.outbound.front_mut() {
            front.advance(sent);
        }
        Poll::Ready(Ok(()))
    }

    fn listen(&mut self, cx: &mut Context) -> Result<(), Ended> {
        let mut space = [std::mem::MaybeUninit::uninit(); 2048];
        let mut heard = 0;
        // A client that never stops talking would keep this core to itself.
        while heard <= 4 * INBOUND_MAX_BYTES as usize {
            while self.take_frame()? {}
            let mut buffer = ReadBuf::uninit(&mut space);
            match Pin::new(&mut self.stream).poll_read(cx, &mut buffer) {
                Poll::Pending => return Ok(()),
                Poll::Ready(Ok(())) if !buffer.filled().is_empty() => self.inbound.extend_from_slice(buffer.filled()),
                Poll::Ready(_) => return Err(Ended(CloseCode::Away)),
            }
            heard += buffer.filled().len();
        }
        Err(Ended(CloseCode::Policy))
    }

    /// Returns whether a whole frame had arrived.
    fn take_frame(&mut self) -> Result<bool, Ended> {
        let mut cursor = Cursor::new(&self.inbound);
        let Some((header, length)) = FrameHeader::parse(&mut cursor).map_err(|_| Ended(CloseCode::Protocol))? else {
            return Ok(false);
        };
        let mask = header.mask.ok_or(Ended(CloseCode::Protocol))?;
        if length > if matches!(header.opcode, OpCode::Control(_)) { 125 } else { INBOUND_MAX_BYTES } {
            return Err(Ended(CloseCode::Size));
        }
        let start = cursor.position() as usize;
        let end = (cursor.position() + length) as usize;
        let Some(payload) = self.inbound.get(start..end) else { return Ok(false) };
        match header.opcode {
            OpCode::Control(Control::Close) => return Err(Ended(CloseCode::Normal)),
            OpCode::Control(Control::Ping) if self.outbound.len() < QUEUE_MAX_FOR_PONGS => {
                let payload: Vec<u8> =
                    payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect();
                self.control(Frame::pong(payload));
            }
            _ => {}
        }
        self.inbound.drain(..end);
        Ok(true)
    }
}
