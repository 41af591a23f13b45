//! Both ends of a connection by hand, for tests about when bytes move and when sockets close.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

pub const EMPTY_OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}";

pub struct RawService {
    pub name: Name,
    listener: TcpListener,
}

impl RawService {
    pub fn start() -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn on(listener: TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        Self {
            name: Name::publish("raw", &format!("http://localhost:{}", listener.local_addr().unwrap().port())),
            listener,
        }
    }

    /// The next connection, with the head of its first request read.
    #[track_caller]
    pub fn next(&self) -> Wire {
        let mut wire = Wire::new(eventually_some("a connection to the service", || self.listener.accept().ok()).0);
        wire.head();
        wire
    }

    pub fn has_connection_waiting(&self) -> bool {
        self.listener.accept().is_ok()
    }

    pub fn call(&self, pds: &Pds, account: &Account, verb: &str, headers: &str) -> Wire {
        self.call_method(pds, account, verb, "com.example.raw", headers)
    }

    /// Connects to `pds`, and sends the head of a request for this service.
    pub fn call_method(&self, pds: &Pds, account: &Account, verb: &str, nsid: &str, headers: &str) -> Wire {
        let mut wire = Wire::new(TcpStream::connect(("127.0.0.1", pds.port)).unwrap());
        wire.send(self.head_for(account, verb, nsid, headers));
        wire
    }

    pub fn head_for(&self, account: &Account, verb: &str, nsid: &str, headers: &str) -> String {
        format!(
            "{verb} /xrpc/{nsid} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
             atproto-proxy: {}\r\n{headers}\r\n",
            account.access, self.name.reference
        )
    }
}

pub struct Wire(pub TcpStream);

impl Wire {
    fn new(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    /// Reads up to and including `end`.
    #[track_caller]
    pub fn until(&mut self, end: &str) -> String {
        let mut seen = [0; 4096];
        let length = eventually_some(format!("{end:?} on the wire"), || {
            let count = self.0.peek(&mut seen).unwrap();
            assert!(count > 0, "the connection closed before {end:?}");
            seen[..count].windows(end.len()).position(|window| window == end.as_bytes())
        }) + end.len();
        self.0.read_exact(&mut seen[..length]).unwrap();
        String::from_utf8_lossy(&seen[..length]).into()
    }

    #[track_caller]
    pub fn head(&mut self) -> String {
        self.until("\r\n\r\n")
    }

    /// The status of the next response.
    #[track_caller]
    pub fn status(&mut self) -> u16 {
        self.head()[9..12].parse().unwrap()
    }

    /// Waits for the other end to close, and gives what it sent until then.
    #[track_caller]
    pub fn until_closed(&mut self) -> String {
        let mut rest = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut rest) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        }
        String::from_utf8_lossy(&rest).into()
    }
}

#[test]
fn a_refusal_that_is_no_xrpc_error_becomes_one() {
    let (_pds, appview, alice) = with_appview(Pds::builder());
    for (sent, kind, body, status, error) in [
        (502, "text/html", "<h1>Bad Gateway</h1>", 502, "UpstreamFailure"),
        (503, "text/html", "<h1>Back soon</h1>", 503, "NotEnoughResources"),
        (504, "text/plain", "", 504, "UpstreamTimeout"),
        (500, "application/json", "<html>", 502, "UpstreamFailure"),
        (429, "application/json", r#"{"message":"Slow down"}"#, 429, "RateLimitExceeded"),
        (404, "text/plain", "404 page not found", 404, "XRPCNotSupported"),
        (400, "application/json", r#"{"error":"BlockedActor"}"#, 400, "BlockedActor"),
    ] {
        appview.answer(move |_| Reply::bytes(sent, kind, body).header("retry-after", 7));
        let response = alice.query(QUERY, &[]).fails(status, error);
        assert!(response.header("content-type").unwrap().starts_with("application/json"));
        assert_eq!(response.header("retry-after"), Some("7"));
    }
    appview.answer(|_| Reply::bytes(502, "text/html", gzip(b"<html>")).header("content-encoding", "gzip"));
    assert_eq!(alice.procedure(PROCEDURE, json!({})).fails(502, "UpstreamFailure").header("content-encoding"), None);
}
