//! Certificates from files, sessions, and what stays on the plain port.

use std::{fs, io::Write, sync::Arc};

use rustls::{ClientConfig, HandshakeKind, version};

use super::stage::*;
use crate::harness::*;

fn served_certificate(host: &Host) -> Vec<u8> {
    let mut stream = host.http1();
    assert!(exchange(&mut stream, HEALTH).starts_with("HTTP/1.1 200"));
    stream.conn.peer_certificates().unwrap()[0].to_vec()
}

#[test]
fn changed_files_are_served_and_a_broken_pair_keeps_the_old_one() {
    let mut host = Host::start(Pds::builder());
    let first = served_certificate(&host);
    let (certificate, key) = tls::certificate(&["localhost"]);
    fs::write(host.files.path().join("ATOLL_TLS_CERTIFICATE"), certificate).unwrap();
    assert!(host.wait_for_log("keeping the old certificate").contains("not the key of the first certificate"));
    assert_eq!(served_certificate(&host), first);
    fs::write(host.files.path().join("ATOLL_TLS_KEY"), key).unwrap();
    host.wait_for_log("serving a new certificate");
    assert_ne!(served_certificate(&host), first);

    host.pds.stop();
    fs::write(host.files.path().join("ATOLL_TLS_CERTIFICATE"), "nonsense").unwrap();
    host.refuses_to_start("(see ATOLL_TLS_CERTIFICATE): it is not a list of whole PEM certificates");
    host.pds.unset("ATOLL_TLS_KEY").refuses_to_start("ATOLL_TLS_KEY is needed");
}

#[test]
fn sessions_resume_across_cores_nodes_and_restarts_without_early_data() {
    let mut host = Host::start(Pds::builder());
    let other_port = free_port();
    let _other = host.node().env("ATOLL_HTTPS_PORT", other_port).start();
    let configs = [&version::TLS13, &version::TLS12].map(|version| {
        let provider = client_config("http/1.1").crypto_provider().clone();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(rustls::pki_types::pem::PemObject::from_pem_file(tls::authority()).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.enable_early_data = true;
        Arc::new(config)
    });
    let expect = |port, kind| {
        for config in &configs {
            let mut stream = secure(connect(port), config);
            assert!(stream.conn.early_data().is_none());
            assert!(exchange(&mut stream, HEALTH).starts_with("HTTP/1.1 200"));
            assert_eq!(stream.conn.handshake_kind(), Some(kind));
        }
    };
    expect(host.https, HandshakeKind::Full);
    (0..8).for_each(|_| expect(host.https, HandshakeKind::Resumed));
    expect(other_port, HandshakeKind::Resumed);
    host.pds.restart();
    expect(host.https, HandshakeKind::Resumed);
}

#[test]
fn the_plain_port_keeps_probes_and_challenges_and_redirects_the_rest() {
    let host = Host::start(Pds::builder().production());
    let plain = host.with_header("host", "pds.example.com");
    for request in [plain.get("/robots.txt"), plain.get("/robots.txt").header("x-forwarded-proto", "https")] {
        assert_eq!(request.send().expect(301).header("location"), Some("https://pds.example.com/robots.txt"));
    }
    plain.get("/health/ready").ok();
    plain.get("/xrpc/_health").ok();
    plain.get("/.well-known/acme-challenge/unknown").send().expect(404);
    host.get("/robots.txt").send().expect(200);

    let client = host.http2();
    let reply = client.get("https://pds.example.com/robots.txt");
    assert!(reply.status() == 200 && reply.headers().contains_key("strict-transport-security"));
    assert_eq!(client.get("https://nobody.pds.example.com/.well-known/atproto-did").status(), 404);
    assert_eq!(client.get("https://other.example.com/robots.txt").status(), 421);
    assert_eq!(client.get("https://127.0.0.1/health").status(), 200);
    assert!(exchange(host.http1(), HEALTH.replace("localhost", "a.b.pds.example.com")).starts_with("HTTP/1.1 421"));
}

#[test]
fn garbage_plain_http_and_stalled_handshakes_cost_one_connection_and_no_log_line() {
    let host = Host::start(Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 2));
    let lines = host.log().lines().count();
    let stalled = [&b""[..], b"\x16\x03\x01\x02\x00\x01"].map(|start| {
        let mut socket = connect(host.https);
        socket.write_all(start).unwrap();
        socket
    });
    (0..20).for_each(|_| drop(exchange(connect(host.https), [0xff; 64])));
    let reply = exchange(connect(host.https), HEALTH);
    assert!(reply.starts_with("HTTP/1.1 400") && reply.contains("speaks HTTPS"), "{reply}");
    let reply = exchange(host.http1(), "not http at all\r\n\r\n");
    assert!(reply.starts_with("HTTP/1.1 400") && reply.contains("cannot be parsed"), "{reply}");
    stalled.into_iter().for_each(|socket| assert_eq!(exchange(socket, ""), ""));
    assert!(exchange(host.http1(), HEALTH).starts_with("HTTP/1.1 200"));
    assert_eq!(host.log().lines().count(), lines, "{}", host.log());
}

#[test]
fn an_open_connection_is_served_ahead_of_a_queue_of_handshakes() {
    let host = Host::start(Pds::builder().env("ATOLL_THREADS", 1));
    let (client, config) = (host.http2(), client_config("h2"));
    let mut crowd: Vec<_> = (0..800).map(|_| secure(connect(host.https), &config)).collect();
    host.get("/health").ok();
    eventually("all to be accepted", || host.process().descriptors() > 800);
    // The server finds them all at once, and the request after them.
    host.process().signal(rustix::process::Signal::STOP);
    for Tls { conn, sock } in &mut crowd {
        conn.write_tls(sock).unwrap();
    }
    crowd.iter().for_each(|stream| stream.sock.set_nonblocking(true).unwrap());
    host.process().signal(rustix::process::Signal::CONT);
    assert_eq!(client.get("https://localhost/health").status(), 200);
    let is_waiting = |stream: &Tls| stream.sock.peek(&mut [0]).is_err();
    assert!(crowd.iter().rev().any(is_waiting), "the request waited for every handshake");
    eventually("every handshake to be answered", || !crowd.iter().any(is_waiting));
}

#[test]
fn the_firehose_works_over_tls() {
    let mut host = Host::start(Pds::builder());
    let alice = host.sign_up("alice.test");
    let url = "wss://localhost/xrpc/com.atproto.sync.subscribeRepos";
    let (mut socket, _) = tungstenite::client(url, host.http1()).unwrap();
    let mut plain = host.subscribe();
    for size in [10, 20_000, 900_000, 10] {
        alice.create(json!({ "$type": crate::blobs::NOTE, "text": "x".repeat(size) })).ok();
        assert!(socket.read().unwrap() == plain.socket.read().unwrap());
    }
    host.pds.stop();
    assert!(socket.read().unwrap().is_close());
}
