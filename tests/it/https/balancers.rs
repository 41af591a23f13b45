//! The PROXY protocol.

use std::io::Write;

use super::stage::*;
use crate::harness::*;

const BINARY: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

#[test]
fn a_balancer_names_the_client_whose_own_headers_are_ignored() {
    let builder = Pds::builder().env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").env("ATOLL_XRPC_RATE_LIMIT", 100);
    let builder =
        builder.env("ATOLL_PROXY_PROTOCOL_CIDRS", "127.0.0.2").env("ATOLL_TRUSTED_PROXY_CIDRS", "192.0.2.0/24");
    let host = Host::start(builder);
    let balanced = |port, header: &[u8]| {
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
        socket.connect(&std::net::SocketAddr::from(([127, 0, 0, 1], port)).into()).unwrap();
        let mut socket = std::net::TcpStream::from(socket);
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        socket.write_all(header).unwrap();
        socket
    };
    let request = |forwarded: u8| {
        let path = HEALTH.replace("/health", "/xrpc/com.atproto.server.describeServer");
        path.replace("host:", &format!("x-forwarded-for: 198.51.100.{forwarded}\r\nhost:"))
    };
    let leaves = |remaining: u32, reply: String| {
        assert!(reply.contains(&format!("ratelimit-remaining: {remaining}\r\n")), "{reply}");
    };
    let text = b"PROXY TCP4 192.0.2.1 127.0.0.1 5000 443\r\n";
    let binary = [BINARY, &[0x21, 0x11, 0, 16, 192, 0, 2, 1, 127, 0, 0, 1, 9, 9, 1, 187, 4, 0, 1, 0]].concat();
    leaves(99, exchange(balanced(host.port, text), request(1)));
    leaves(98, exchange(balanced(host.port, &binary), request(2)));
    leaves(97, exchange(secure(balanced(host.https, &binary), &client_config("http/1.1")), request(3)));
    leaves(99, exchange(balanced(host.port, b"PROXY TCP6 2001:db8::1 ::1 5000 443\r\n"), request(1)));
    // The balancer's own checks name nobody.
    leaves(99, exchange(balanced(host.port, b"PROXY UNKNOWN\r\n"), request(1)));
    leaves(98, exchange(balanced(host.port, &[BINARY, &[0x20, 0, 0, 0]].concat()), request(1)));

    assert_eq!(exchange(balanced(host.port, b""), HEALTH), "");
    assert_eq!(exchange(balanced(host.port, b"PROXY TCP4 192.0.2.1 127.0.0.1 5000 443 \n"), HEALTH), "");
    host.wait_for_log("sent no valid PROXY header");
    assert!(exchange(connect(host.port), [text, HEALTH.as_bytes()].concat()).starts_with("HTTP/1.1 400"));
}
