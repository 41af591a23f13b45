//! HTTP itself: framing, limits, CORS and shutdown.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use atoll::{
    app::Core,
    base::{config::server::IoDriver, error::Result, runtime},
    serve::{
        http::listener,
        xrpc::{Anyone, Call, Dispatcher, Endpoint, Router},
    },
};
use rustix::process::Signal;

use crate::harness::*;

const HEALTH: &str = "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n";
const SIGN_IN: &str =
    "POST /xrpc/com.atproto.server.createSession HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";

fn send(port: u16, text: impl AsRef<[u8]>) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket.write_all(text.as_ref()).unwrap();
    socket
}

/// Everything that the server says until it closes the connection.
fn hear_out(mut socket: TcpStream) -> String {
    let mut heard = Vec::new();
    if let Err(error) = socket.read_to_end(&mut heard) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the connection stayed open");
    }
    String::from_utf8_lossy(&heard).into_owned()
}

fn hear_health(socket: &mut TcpStream) {
    let mut heard = Vec::new();
    while !heard.ends_with(br#"{"status":"ok"}"#) {
        let mut byte = [0];
        socket.read_exact(&mut byte).unwrap();
        heard.push(byte[0]);
    }
}

#[test]
fn malformed_and_oversized_requests_are_refused_with_their_cause() {
    let pds = Pds::start();
    let huge_header = format!("GET / HTTP/1.1\r\nx: {}\r\n\r\n", "a".repeat(70_000));
    let chunk = format!("10000\r\n{}\r\n", " ".repeat(0x10000));
    for (request, expected) in [
        ("\x16\x03\x01 not http\r\n\r\n".to_owned(), "cannot be parsed"),
        (format!("{SIGN_IN}content-length: 1\r\ncontent-length: 2\r\n\r\n"), "400 Bad Request"),
        ("GET /a b HTTP/1.1\r\n\r\n".to_owned(), "cannot be parsed"),
        (huge_header.clone(), "431 "),
        (huge_header, "headers are too large"),
        (format!("{SIGN_IN}content-length: 999999999999\r\n\r\n"), "PayloadTooLarge"),
        (format!("{SIGN_IN}transfer-encoding: chunked\r\n\r\n{}", chunk.repeat(8)), "PayloadTooLarge"),
        (format!("{SIGN_IN}transfer-encoding: chunked\r\n\r\nzz\r\n"), "malformed or was cut short"),
    ] {
        let reply = hear_out(send(pds.port, &request));
        assert!(reply.contains(expected), "{request:.120} gave {reply}");
    }

    let sign_in = pds.post("/xrpc/com.atproto.server.createSession");
    sign_in.clone().body("text/plain", "{}").fails(400, "InvalidRequest").mentions("application/json");
    sign_in.clone().body("application/json", r#"["a","b"]"#).fails(400, "InvalidRequest").mentions("JSON object");
    sign_in
        .clone()
        .json(json!({ "identifier": 7, "password": "x" }))
        .fails(400, "InvalidRequest")
        .mentions("identifier");
    sign_in
        .json(json!({}))
        .header("content-encoding", "zstd")
        .fails(400, "InvalidRequest")
        .mentions("Content-Encoding");
    pds.query("com.atproto.sync.getRepoStatus", &[("did", "nonsense")]).fails(400, "InvalidRequest").mentions("did");
    pds.query("com.atproto.sync.listRepos", &[("x", &"y".repeat(40_000))])
        .fails(400, "InvalidRequest")
        .mentions("query string");
    pds.get("/xrpc/not-a-method").fails(400, "InvalidRequest").mentions("does not name");
    pds.get("/xrpc/com.atproto.server.describeServer/").ok();
    pds.get("/xrpc/com.atproto.server.describeServer//").fails(400, "InvalidRequest");
    pds.get("/xrpc//health").fails(400, "InvalidRequest");
    pds.request("PUT", "/xrpc/com.example.thing").fails(400, "InvalidRequest").mentions("Incorrect HTTP method");
    pds.post("/health").fails(405, "MethodNotAllowed");
    pds.get("/nothing").fails(404, "NotFound");
    assert!(pds.get("/").send().expect(200).text().contains("Personal Data Server"));
}

#[test]
fn one_connection_serves_many_requests_on_either_address_family() {
    let pds = Pds::start();
    let mut socket = send(pds.port, HEALTH.repeat(3));
    (0..3).for_each(|_| hear_health(&mut socket));
    socket.write_all(b"HEAD /robots.txt HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    let reply = hear_out(socket);
    assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with("\r\n\r\n"), "{reply}");

    if std::net::TcpListener::bind("[::1]:0").is_ok() {
        let mut socket = TcpStream::connect(("::1", pds.port)).unwrap();
        socket.write_all(HEALTH.as_bytes()).unwrap();
        hear_health(&mut socket);
    }
    pds.node().env("PORT", pds.port).stopped().refuses_to_start("cannot listen on");
}

#[test]
fn a_refused_body_leaves_its_connection_usable_or_says_that_it_closes() {
    let pds = Pds::start();
    let mut socket =
        send(pds.port, format!("{SIGN_IN}content-length: 1100000\r\n\r\n{}{HEALTH}", " ".repeat(1_100_000)));
    hear_health(&mut socket);
    let reply = hear_out(send(pds.port, format!("{SIGN_IN}content-length: 9000000\r\n\r\n")));
    assert!(reply.contains("413") && reply.contains("connection: close"), "{reply}");
}

#[test]
fn a_client_that_never_pauses_does_not_keep_its_core() {
    let pds = Pds::builder().env("ATOLL_THREADS", 1).start();
    let mut flood = send(pds.port, "");
    let mut replies = flood.try_clone().unwrap();
    let stop = flood.try_clone().unwrap();
    let requests = HEALTH.repeat(2000);
    flood.write_all(requests.as_bytes()).unwrap();
    std::thread::spawn(move || std::io::copy(&mut replies, &mut std::io::sink()));
    std::thread::spawn(move || while flood.write_all(requests.as_bytes()).is_ok() {});
    (0..5).for_each(|_| drop(pds.get("/health/ready").ok()));
    stop.shutdown(std::net::Shutdown::Both).unwrap();
}

#[test]
fn browsers_may_send_any_header_and_read_the_ones_that_matter() {
    let pds = Pds::start();
    let asked = "authorization,dpop,user-agent,x-anything";
    let preflight = pds.request("OPTIONS", "/xrpc/com.example.thing").header("access-control-request-headers", asked);
    let preflight = preflight.send().expect(204);
    assert_eq!(preflight.header("access-control-allow-headers"), Some(asked));
    assert_eq!(preflight.header("access-control-max-age"), Some("86400"));
    let refusal = pds.query("com.atproto.server.getSession", &[]).fails(401, "AuthMissing");
    assert_eq!(refusal.header("access-control-allow-origin"), Some("*"));
    for name in ["DPoP-Nonce", "WWW-Authenticate", "RateLimit-Remaining", "Retry-After"] {
        assert!(refusal.header("access-control-expose-headers").unwrap().contains(name));
    }
}

#[test]
fn idle_and_slow_clients_are_dropped() {
    let pds = Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 2).env("ATOLL_IDLE_TIMEOUT_SECONDS", 2).start();
    let silent = send(pds.port, "");
    let idle = send(pds.port, HEALTH);
    let half_a_body = send(pds.port, format!("{SIGN_IN}content-length: 100\r\n\r\n{{"));
    // Each byte comes in good time, but the whole never does.
    let mut trickling = send(pds.port, "GET /health HTTP/1.1\r\nx: ");
    eventually("the trickling client to be dropped", || trickling.write_all(b"a").is_err());
    assert_eq!(hear_out(silent), "");
    assert!(hear_out(idle).starts_with("HTTP/1.1 200"));
    assert!(hear_out(half_a_body).contains("RequestTimeout"));
}

#[test]
#[ignore = "reads slowly for twenty seconds"]
fn a_slow_reader_is_dropped_only_below_the_minimum_rate() {
    let pds = Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 6).start();
    let alice = pds.sign_up("alice.test");
    // More than the socket's buffers hold.
    for digit in 0..8 {
        alice.create(json!({ "$type": "com.example.note", "text": digit.to_string().repeat(900_000) })).ok();
    }
    let request = format!("GET /xrpc/com.atproto.sync.getRepo?did={} HTTP/1.0\r\nhost: localhost\r\n\r\n", alice.did);
    let gets_it_all = |bytes_per_second: usize| {
        // A window of a second or two, so that the server can see the progress.
        let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        socket.set_recv_buffer_size(bytes_per_second).unwrap();
        socket.connect(&SocketAddr::from(([127, 0, 0, 1], pds.port)).into()).unwrap();
        let mut socket = TcpStream::from(socket);
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        for _ in 0..40 {
            socket.read_exact(&mut vec![0; bytes_per_second / 2]).ok();
            std::thread::sleep(Duration::from_millis(500));
        }
        hear_out(socket).contains(&"7".repeat(900_000))
    };
    std::thread::scope(|threads| {
        let trickling = threads.spawn(|| gets_it_all(2000));
        assert!(gets_it_all(64_000));
        assert!(!trickling.join().unwrap());
    });
}

#[test]
fn at_the_connection_limit_idle_connections_give_way_and_busy_ones_do_not() {
    let pds = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_MAX_CONNECTIONS", 4).start();
    let idle: Vec<_> = (0..20).map(|_| send(pds.port, "GET /hea")).collect();
    pds.get("/health").ok();
    drop(idle);

    let mut subscribers = Vec::new();
    let refusal = eventually_some("a refusal", || pds.try_subscribe("").map(|stream| subscribers.push(stream)).err());
    assert!(refusal == 503 && subscribers.len() <= 4, "{refusal} after {}", subscribers.len());
    subscribers.clear();
    eventually("room again", || pds.get("/health").try_send().is_ok_and(|reply| reply.status == 200));
}

#[test]
fn sigterm_fails_readiness_finishes_requests_and_closes_sockets() {
    let mut pds = Pds::builder().env("ATOLL_SHUTDOWN_DELAY_SECONDS", 4).start();
    let alice = pds.sign_up("alice.test");
    let mut firehose = pds.subscribe();
    let mut idle = send(pds.port, HEALTH);
    hear_health(&mut idle);
    let body = json!({ "repo": alice.did, "collection": POST, "record": post("under way") }).to_string();
    let head = SIGN_IN.replace("server.createSession", "repo.createRecord");
    let head = format!("{head}authorization: Bearer {}\r\ncontent-length: {}\r\n\r\n", alice.access, body.len());
    let mut under_way = send(pds.port, head);

    pds.process().signal(Signal::TERM);
    eventually("readiness to fail", || pds.get("/health/ready").send().status == 503);
    assert_eq!(hear_out(idle), "");
    assert!(firehose.try_next().is_none());
    assert_eq!(firehose.close_code, Some(1001));
    under_way.write_all(body.as_bytes()).unwrap();
    assert!(hear_out(under_way).starts_with("HTTP/1.1 200"));
    assert!(pds.wait().success());
    pds.restart();
    assert_eq!(alice.export().texts(), ["under way"]);
}

#[test]
fn a_panic_in_a_handler_costs_one_request() {
    async fn explode(_: &Call, (): (), (): ()) -> Result<()> {
        panic!("a secret detail")
    }
    async fn fine(_: &Call, (): (), (): ()) -> Result<()> {
        Ok(())
    }
    let pds = Pds::builder().env("ATOLL_THREADS", 1).stopped();
    let (app, _tokio) = (pds.app(), RUNTIME.enter());
    let routes = [Endpoint::get("/explode", Anyone, explode), Endpoint::post("/explode", Anyone, explode)];
    let router = Router::new(routes.into_iter().chain([Endpoint::get("/fine", Anyone, fine)]).collect());
    let listeners = listener::bind(app.config, 1).unwrap();
    runtime::start_cores(IoDriver::Auto, listeners, move |index, listeners| async move {
        let dispatcher = Dispatcher { core: Core::start(app, index), router };
        listener::serve(listeners, app.config, app.certificates, dispatcher, std::future::pending()).await.unwrap();
        std::future::pending().await
    })
    .unwrap();

    for method in ["GET", "POST"] {
        let reply = pds.request(method, "/explode").fails(500, "InternalServerError");
        assert!(!reply.text().contains("secret"));
        pds.get("/fine").ok();
    }
}

#[test]
fn logs_are_json_lines_without_secrets() {
    let pds = Pds::builder().env("ATOLL_LOG_FORMAT", "json").env("ATOLL_LOG_LEVEL", "trace").start();
    let alice = pds.sign_up("alice.test");
    alice.query("com.atproto.server.getSession", &[("token", "query-secret")]).ok();
    pds.admin().query("com.atproto.admin.getAccountInfo", &[("did", &alice.did)]).ok();
    let line: Value = serde_json::from_str(&pds.wait_for_log("getAccountInfo")).unwrap();
    assert_eq!((&line["level"], &line["status"]), (&json!("DEBUG"), &json!(200)));
    let key = pds.variable("ATOLL_KEY_ENCRYPTION_KEY");
    for secret in [PASSWORD, ADMIN_PASSWORD, &alice.access, &alice.refresh, "query-secret", key] {
        assert!(!pds.log().contains(secret), "{secret} is in the log");
    }
}
