//! Pooling, TLS, streaming, bounds and failures.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::wire::{EMPTY_OK, RawService};
use super::*;

const CHUNKED_OK: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

/// One thread, and so one pool, and no time limit that a test could reach by accident.
fn patient() -> Builder {
    let server = Pds::builder().env("ATOLL_THREADS", 1);
    server.env("ATOLL_PROXY_REPLY_TIMEOUT_SECONDS", 600).env("ATOLL_PROXY_BODY_TIMEOUT_SECONDS", 600)
}

fn start(server: Builder) -> (Pds, Account) {
    let pds = server.start();
    let alice = pds.sign_up("alice.test");
    (pds, alice)
}

#[test]
fn a_tls_connection_is_verified_and_then_reused() {
    let (mut pds, alice) = start(patient());
    let page = json!({ "pad": "x".repeat(200_000) });
    let answer = page.clone();
    let service = Service::behind("secure", Mock::tls(move |_| Reply::json(200, answer.clone())));
    for _ in 0..3 {
        assert!(via(&alice, &service.name).query(QUERY, &[]).ok() == page);
        assert_eq!(service.expect_call(&alice, QUERY).connection, 0);
    }
    assert!(via(&alice, &service.name).procedure(PROCEDURE, page.clone()).ok() == page);
    assert!(service.expect_call(&alice, PROCEDURE).json() == page);
    assert_eq!(service.name.documents.requests().len(), 1);

    let impostor = Service::behind("secure", Mock::tls_as(&["other.example.com"], |_| Reply::status(200)));
    via(&alice, &impostor.name).query(QUERY, &[]).fails(502, "UpstreamFailure");
    let unrelated = pds.dir.join("unrelated.pem");
    std::fs::write(&unrelated, tls::certificate(&["other.example.com"]).0).unwrap();
    pds.set("SSL_CERT_FILE", unrelated.display()).restart();
    via(&alice, &service.name).query(QUERY, &[]).fails(502, "UpstreamFailure");
    assert_eq!((impostor.requests().len(), service.requests().len()), (0, 4));
}

#[test]
fn the_address_guard_holds_for_named_and_configured_services() {
    let (mut pds, alice) = start(Pds::builder());
    let target = Mock::start(|_| Reply::json(200, json!({})));
    let services = ["bsky_appview", "other"]
        .map(|id| json!({ "id": format!("#{id}"), "type": "A", "serviceEndpoint": target.url }));
    let directory = Mock::start(move |_| Reply::json(200, json!({ "id": STRANGER, "service": services })));
    pds.set("ATOLL_PLC_DIRECTORY_URL", &directory.url).set("ATOLL_APPVIEW_PROXY", format!("{STRANGER}#bsky_appview"));
    let requests =
        [alice.query(QUERY, &[]), alice.query(QUERY, &[]).header("atproto-proxy", format!("{STRANGER}#other"))];

    pds.set("ATOLL_OUTBOUND_LOOPBACK", false).restart();
    requests.iter().for_each(|request| drop(request.fails(502, "UpstreamFailure")));
    assert!(target.requests().is_empty());
    pds.set("ATOLL_OUTBOUND_LOOPBACK", true).restart();
    requests.iter().for_each(|request| drop(request.ok()));
}

#[test]
fn a_stale_connection_is_not_the_clients_error_and_no_procedure_runs_twice() {
    let (pds, alice) = start(patient());
    let service = RawService::start();
    let answered_anew = |verb| {
        let mut client = service.call(&pds, &alice, verb, "");
        let mut upstream = service.next();
        upstream.send(EMPTY_OK);
        assert_eq!(client.status(), 200);
        upstream
    };
    // Each connection is closed while it is idle.
    ["GET", "GET", "POST", "POST"].into_iter().for_each(|verb| drop(answered_anew(verb)));

    // This one is closed just as the next request arrives.
    let mut stale = answered_anew("GET");
    let mut client = service.call(&pds, &alice, "GET", "");
    stale.head();
    drop(stale);
    let mut fresh = service.next();
    fresh.send(EMPTY_OK);
    assert_eq!(client.status(), 200);

    // A procedure takes the idle connection only if it is quick about it.
    let mut client = service.call(&pds, &alice, "POST", "");
    fresh.0.set_nonblocking(true).unwrap();
    eventually("the procedure", || fresh.0.peek(&mut [0]).is_ok() || service.has_connection_waiting());
    drop(fresh);
    assert_eq!(client.status(), 502);
    assert!(!service.has_connection_waiting());
}

#[test]
fn a_service_is_followed_when_it_moves_and_reached_over_ipv6() {
    let (pds, alice) = start(patient());
    let (name, mock) =
        (Name::publish("moving", &format!("http://localhost:{}", free_port())), Mock::start(|_| Reply::status(200)));
    via(&alice, &name).query(QUERY, &[]).fails(502, "UpstreamFailure");
    name.move_to(&format!("{}/", mock.url));
    eventually("the new address to be used", || via(&alice, &name).query(QUERY, &[]).send().status == 200);

    let Ok(listener) = TcpListener::bind("[::1]:0") else { return };
    let service = RawService::on(listener);
    let mut client = service.call(&pds, &alice, "GET", "");
    service.next().send(EMPTY_OK);
    assert_eq!(client.status(), 200);
}

#[test]
fn a_hung_oversized_or_broken_service_gives_502_or_a_cut_reply() {
    let server = Pds::builder().env("ATOLL_PROXY_REPLY_TIMEOUT_SECONDS", 1).env("ATOLL_PROXY_BODY_TIMEOUT_SECONDS", 1);
    let (pds, alice) = start(server.env("ATOLL_PROXY_MAX_REPLY_BYTES", 1024).env("ATOLL_METRICS_ENABLED", true));
    let (service, soon) = (Service::start("faulty"), Duration::from_millis(20));
    let request = via(&alice, &service.name).query(QUERY, &[]);
    let before_the_body: [fn() -> Reply; 5] = [
        Reply::never,
        Reply::hang_up,
        || Reply::status(200).chunk(TIMEOUT * 2, "late"),
        || Reply::status(200).then_break(),
        || Reply::bytes(200, "text/plain", [b'x'; 1025]),
    ];
    for reply in before_the_body {
        service.answer(move |_| reply());
        request.fails(502, "UpstreamFailure");
    }
    assert!(pds.admin().get("/metrics").send().text().contains("atoll_proxy_requests_total{outcome=\"failed\"} 5\n"));

    let in_the_body: [fn(Reply, Duration) -> Reply; 3] = [
        |reply, _| reply.then_break(),
        |reply, soon| reply.chunk(soon, [b'x'; 1024]),
        |reply, soon| (0..1000).fold(reply, |reply, _| reply.chunk(soon, "x")),
    ];
    for rest in in_the_body {
        service.answer(move |_| rest(Reply::status(200).chunk(Duration::ZERO, "start"), soon));
        assert!(request.try_send().ok().is_none_or(|response| response.status == 502), "a part passed for the whole");
    }
}

#[test]
fn bodies_stream_both_ways_and_a_client_that_leaves_cancels_its_request() {
    let (pds, alice) = start(patient().env("ATOLL_PROXY_MAX_REQUEST_BYTES", 1024));
    let service = RawService::start();
    let mut client = service.call(&pds, &alice, "POST", "transfer-encoding: chunked\r\n");
    client.send("3\r\none\r\n");
    let mut upstream = service.next();
    upstream.until("one");
    client.send("3\r\ntwo\r\n0\r\n\r\n");
    assert!(upstream.until("0\r\n\r\n").contains("two"));
    upstream.send(format!("{CHUNKED_OK}5\r\nthree\r\n"));
    assert_eq!(client.status(), 200);
    client.until("three");
    drop(client);
    upstream.until_closed();

    for (verb, headers) in [("GET", ""), ("POST", "content-length: 0\r\n"), ("POST", "content-length: 9\r\n")] {
        let client = service.call(&pds, &alice, verb, headers);
        let mut upstream = service.next();
        drop(client);
        assert_eq!(upstream.until_closed(), "");
    }

    assert_eq!(service.call(&pds, &alice, "POST", "content-length: 1025\r\n").status(), 413);
    assert!(!service.has_connection_waiting());
    let mut client = service.call(&pds, &alice, "POST", "transfer-encoding: chunked\r\n");
    let mut upstream = service.next();
    client.send(format!("401\r\n{}\r\n0\r\n\r\n", "x".repeat(1025)));
    assert_eq!(client.status(), 413);
    assert!(!upstream.until_closed().ends_with("0\r\n\r\n"));

    for nonsense in ["SSH-2.0\r\n\r\n", "HTTP/1.1 101 Switching Protocols\r\nupgrade: x\r\n\r\n"] {
        let mut client = service.call(&pds, &alice, "GET", "");
        service.next().send(nonsense);
        assert_eq!(client.status(), 502);
    }
    let mut client = service.call(&pds, &alice, "GET", "");
    service.next().send("HTTP/1.0 200 OK\r\n\r\nuntil the close");
    assert_eq!(client.status(), 200);
    client.until("until the close");
}

#[test]
fn a_reply_in_tiny_chunks_arrives_whole() {
    let (_pds, alice) = start(patient());
    let byte = |n: usize| (n % 251) as u8;
    let service = Service::start("tiny");
    service.answer(move |_| (0..5000).fold(Reply::status(200), |reply, n| reply.chunk(Duration::ZERO, [byte(n)])));
    assert!(via(&alice, &service.name).query(QUERY, &[]).bytes().into_iter().eq((0..5000).map(byte)));
}

#[test]
fn a_slow_upload_is_not_held_against_the_service() {
    let (pds, alice) = start(Pds::builder().env("ATOLL_PROXY_REPLY_TIMEOUT_SECONDS", 3));
    let service = RawService::start();
    let mut client = service.call(&pds, &alice, "POST", "content-length: 4\r\n");
    let mut upstream = service.next();
    std::thread::sleep(Duration::from_millis(3200));
    client.send("late");
    upstream.until("late");
    upstream.send(EMPTY_OK);
    assert_eq!(client.status(), 200);
}

#[test]
fn a_client_that_does_not_read_holds_the_service_back() {
    const LENGTH: usize = 256 << 20;
    let (pds, alice) = start(patient().env("ATOLL_PROXY_MAX_REPLY_BYTES", LENGTH));
    let service = RawService::start();
    let mut client = service.call(&pds, &alice, "GET", "");
    let mut upstream = service.next();
    upstream.send(format!("HTTP/1.1 200 OK\r\ncontent-length: {LENGTH}\r\n\r\n"));
    upstream.0.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    let mut sent = 0;
    loop {
        match upstream.0.write(&[b'x'; 65536]) {
            Ok(count) => sent += count,
            Err(error) => break assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
        assert!(sent < LENGTH / 2, "more was taken than socket buffers hold");
    }
    assert_eq!(client.status(), 200);
    assert_eq!(std::io::copy(&mut (&client.0).take(sent as u64), &mut std::io::sink()).unwrap(), sent as u64);
}

#[test]
fn thousands_of_requests_in_flight_add_no_threads_and_fill_only_their_own_destination() {
    let descriptors = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors }).unwrap();
    let count = descriptors.map_or(5000, |descriptors| 5000.min(descriptors as usize / 400 * 100));
    let (pds, alice) = start(patient().env("ATOLL_PROXY_MAX_IN_FLIGHT", count));
    let (slow, other) = (RawService::start(), Service::start("other"));
    via(&alice, &other.name).query(QUERY, &[]).ok();
    let threads = || std::fs::read_dir(format!("/proc/{}/task", pds.process().id())).unwrap().count();
    let before = threads();

    let (mut clients, mut upstreams) = (Vec::new(), Vec::new());
    while clients.len() < count {
        clients.extend((0..100).map(|_| slow.call(&pds, &alice, "GET", "")));
        upstreams.extend((0..100).map(|_| slow.next()));
    }
    assert!(threads() <= before + 2, "only a background worker may have taken a thread");
    via(&alice, &slow.name).query(QUERY, &[]).fails(503, "ServiceUnavailable");
    via(&alice, &other.name).query(QUERY, &[]).ok();
    alice.query("com.atproto.server.getSession", &[]).ok();

    upstreams.iter_mut().for_each(|upstream| upstream.send(EMPTY_OK));
    assert!(clients.iter_mut().all(|client| client.status() == 200));
    drop(upstreams);
    let mut client = slow.call(&pds, &alice, "GET", "");
    slow.next().send(EMPTY_OK);
    assert_eq!(client.status(), 200);
}

#[test]
fn waiting_requests_do_not_keep_the_buffers_of_earlier_replies() {
    const COUNT: usize = 900;
    const LENGTH: usize = 60_000;
    let descriptors = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: descriptors, maximum: descriptors }).unwrap();
    let ((pds, alice), service) = (start(patient()), RawService::start());
    let mut waiting = Vec::new();
    for _ in 0..COUNT / 100 {
        let clients: Vec<_> = (0..100).map(|_| service.call(&pds, &alice, "GET", "")).collect();
        waiting.extend(clients.into_iter().map(|client| (client, service.next())));
    }
    let before = pds.process().memory();
    let (mut clients, mut upstreams): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
    let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {LENGTH}\r\n\r\n{}", "x".repeat(LENGTH));
    for _ in 0..3 {
        upstreams.iter_mut().for_each(|upstream| upstream.send(&reply));
        for client in &mut clients {
            assert_eq!(client.status(), 200);
            client.0.read_exact(&mut [0; LENGTH]).unwrap();
        }
        clients.iter_mut().for_each(|client| client.send(service.head_for(&alice, "GET", QUERY, "")));
        upstreams.iter_mut().for_each(|upstream| drop(upstream.head()));
    }
    let growth = pds.process().memory().saturating_sub(before) as usize / COUNT;
    println!("each grew by {growth} bytes");
    assert!(growth < LENGTH / 2);

    // The service closes all of them while they are idle.
    upstreams.into_iter().for_each(|mut upstream| upstream.send(EMPTY_OK));
    assert!(clients.iter_mut().all(|client| client.status() == 200));
    let mut client = service.call(&pds, &alice, "POST", "");
    service.next().send(EMPTY_OK);
    assert_eq!(client.status(), 200);
}
