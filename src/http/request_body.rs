use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use futures_util::Stream;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::error::{Error, Kind, Result};

/// The slowest that a client may send, on average, once its first allowance of waiting is spent.
const MIN_BYTES_PER_SECOND: u32 = 8 * 1024;

/// A request's body, held to a size and a minimum rate.
pub struct RequestBody {
    incoming: Incoming,
    max_bytes: u64,
    received: u64,
    stall_max: Duration,
    /// How much longer the client may keep us waiting. Bytes earn more; our own slowness costs nothing.
    allowance: Duration,
}

impl RequestBody {
    pub fn new(incoming: Incoming, max_bytes: u64, stall_max: Duration) -> Self {
        Self { incoming, max_bytes, received: 0, stall_max, allowance: stall_max }
    }

    /// Replaces the endpoint's own cap, for a limit that is a setting.
    pub fn limit(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// What remains of the `Content-Length`, if the client gave one.
    pub fn length(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    /// Refuses a body that is known to pass the limit, without reading it.
    pub fn check_size(&self) -> Result<()> {
        if self.received.saturating_add(self.length().unwrap_or(0)) > self.max_bytes {
            return Err(Kind::PayloadTooLarge.because(format!("The request body is over {} bytes", self.max_bytes)));
        }
        Ok(())
    }

    /// The next piece, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.check_size()?;
        while !self.incoming.is_end_stream() {
            let started = Instant::now();
            let frame = monoio::time::timeout(self.allowance, self.incoming.frame()).await;
            let Some(frame) = frame.map_err(|_| Kind::RequestTimeout.because("The request body came too slowly"))?
            else {
                break;
            };
            let frame = frame.map_err(|_| Error::invalid("The request body is malformed or was cut short"))?;
            if let Ok(bytes) = frame.into_data() {
                let earned = Duration::from_secs(bytes.len() as u64) / MIN_BYTES_PER_SECOND;
                self.allowance = (self.allowance.saturating_sub(started.elapsed()) + earned).min(self.stall_max);
                self.received += bytes.len() as u64;
                return self.check_size().map(|()| Some(bytes));
            }
        }
        Ok(None)
    }

    pub async fn collect(mut self) -> Result<Bytes> {
        let first = self.chunk().await?.unwrap_or_default();
        if self.incoming.is_end_stream() {
            return Ok(first);
        }
        let mut whole = BytesMut::from(&first[..]);
        while let Some(more) = self.chunk().await? {
            whole.extend_from_slice(&more);
        }
        Ok(whole.freeze())
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes>> {
        futures_util::stream::try_unfold(self, async |mut body| Ok(body.chunk().await?.map(|bytes| (bytes, body))))
    }
}
