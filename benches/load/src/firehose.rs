//! A firehose subscriber that counts messages without reading them.

use crate::Result;
use crate::http::{Connection, Host};

const FINAL: u8 = 0x80;
const OPCODE: u8 = 0x0f;
const CLOSE: u8 = 0x8;

pub struct Subscriber {
    pub connection: Connection,
    /// How much of the stream `next_message` has passed.
    pub offset: usize,
}

impl Subscriber {
    pub async fn open(host: &Host) -> Result<Self> {
        Self::with_query(host, "").await
    }

    pub async fn with_query(host: &Host, query: &str) -> Result<Self> {
        let headers = "connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n\
                       sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
        let mut connection = host.connect().await?;
        connection.send(&host.get(&format!("/xrpc/com.atproto.sync.subscribeRepos{query}"), headers), &[]).await?;
        match connection.head(|_, _| ()).await?.status {
            101 => Ok(Self { connection, offset: 0 }),
            status => Err(format!("subscribeRepos answered {status}").into()),
        }
    }

    /// Passes the next data message. Pings go unanswered: a workload ends long before a server would mind.
    pub async fn next_message(&mut self) -> Result<()> {
        loop {
            let (flags, head, length) = self.connection.parse(|bytes| Ok(frame_head(bytes).map(|f| (f.1, f)))).await?;
            self.connection.take(length, None).await?;
            self.offset += head + length;
            match flags & OPCODE {
                CLOSE => return Err("the server closed the firehose".into()),
                ..CLOSE if flags & FINAL != 0 => return Ok(()),
                _ => {}
            }
        }
    }
}

/// A frame's first byte, the size of its head, and the size of its payload.
fn frame_head(bytes: &[u8]) -> Option<(u8, usize, usize)> {
    let ([flags, length], rest) = bytes.split_first_chunk()?;
    Some(match length {
        126 => (*flags, 4, u16::from_be_bytes(*rest.first_chunk()?).into()),
        127 => (*flags, 10, u64::from_be_bytes(*rest.first_chunk()?) as usize),
        _ => (*flags, 2, usize::from(*length)),
    })
}
