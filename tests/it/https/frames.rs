//! An HTTP/2 client that sends whichever frames it is told to.

use std::io::{self, Read, Write};

use super::stage::*;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RESET: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const CONTINUATION: u8 = 9;
pub const END_STREAM: u8 = 1;
pub const END_HEADERS: u8 = 4;

pub struct Frame {
    pub stream: u32,
    pub payload: Vec<u8>,
}

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A header as an HPACK literal.
pub fn field(name: &str, value: &str) -> Vec<u8> {
    let string = |text: &str| match text.len() {
        length @ ..127 => [&[length as u8], text.as_bytes()].concat(),
        length => [&[127, (length - 127) as u8 | 128, ((length - 127) >> 7) as u8], text.as_bytes()].concat(),
    };
    [vec![0], string(name), string(value)].concat()
}

pub fn head(method: &str, path: &str) -> Vec<u8> {
    let fields = [(":method", method), (":scheme", "https"), (":authority", "localhost"), (":path", path)];
    fields
        .into_iter()
        .chain([("content-type", "application/json")])
        .flat_map(|(name, value)| field(name, value))
        .collect()
}

pub fn get(stream: u32, path: &str) -> Vec<u8> {
    frame(HEADERS, END_HEADERS | END_STREAM, stream, &head("GET", path))
}

/// A sign-in whose body has no length, and is yet to come.
pub fn post(stream: u32) -> Vec<u8> {
    frame(HEADERS, END_HEADERS, stream, &head("POST", "/xrpc/com.atproto.server.createSession"))
}

pub struct Raw(Tls);

impl Raw {
    pub fn connect(host: &Host) -> Self {
        Self::with_window(host, 65_535)
    }

    /// Each stream's reply may have `window` bytes. It never allows more.
    pub fn with_window(host: &Host, window: u32) -> Self {
        let mut raw = Self(secure(connect(host.https), &client_config("h2")));
        let settings = frame(SETTINGS, 0, 0, &[&[0, 4], &window.to_be_bytes()[..]].concat());
        raw.send([&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &settings].concat());
        raw.until(SETTINGS).expect("the server has settings");
        raw.send(frame(SETTINGS, 1, 0, b""));
        raw
    }

    pub fn send(&mut self, bytes: Vec<u8>) {
        self.try_send(&bytes).unwrap();
    }

    pub fn try_send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).and_then(|()| self.0.flush())
    }

    /// The next frame of this kind, or `None` once the server has closed the connection.
    pub fn until(&mut self, kind: u8) -> Option<Frame> {
        loop {
            let header = self.read(9)?;
            let payload = self.read(u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize)?;
            if header[3] == kind {
                return Some(Frame { stream: u32::from_be_bytes(header[5..].try_into().unwrap()), payload });
            }
        }
    }

    /// The next piece of any reply.
    pub fn text(&mut self) -> String {
        String::from_utf8(self.until(DATA).expect("the connection was closed").payload).unwrap()
    }

    fn read(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let outcome = self.0.read_exact(&mut bytes).map_err(|error| error.kind());
        assert_ne!(outcome, Err(io::ErrorKind::WouldBlock), "the server said nothing more");
        outcome.ok().map(|()| bytes)
    }
}
