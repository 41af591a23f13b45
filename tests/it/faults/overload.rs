//! Under more than it can take, a node's memory stays bounded, its probes answer, and a polite client is served.

use std::{
    io::Write,
    net::{SocketAddr, TcpStream},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};

use crate::{
    blobs::{self, NOTE},
    harness::{Account, Builder, Pds, Value, eventually, json, post},
};

const MIB: u64 = 1 << 20;

/// Connections that say nothing, that are idle after a request, that are within their headers, and within their body.
const OPENINGS: [&str; 4] = [
    "",
    "GET /health HTTP/1.1\r\n\r\n",
    "GET /health HTTP/1.1\r\nx: ",
    "POST /xrpc/com.atproto.server.createSession HTTP/1.1\r\ncontent-type: application/json\r\n\
     content-length: 100000\r\n\r\n{",
];

/// No timeout comes to its rescue.
fn patient() -> Builder {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let builder = Pds::builder().env("ATOLL_THREADS", 1);
    builder.env("ATOLL_CLIENT_TIMEOUT_SECONDS", 3600).env("ATOLL_IDLE_TIMEOUT_SECONDS", 3600)
}

/// Sends `text` and never reads. Its small window and segments keep the kernel from taking the reply in its stead.
fn open(pds: &Pds, text: &str) -> TcpStream {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    socket.set_tcp_mss(536).unwrap();
    socket.connect(&SocketAddr::from(([127, 0, 0, 1], pds.port)).into()).unwrap();
    let mut stream = TcpStream::from(socket);
    // The server may have turned it away already.
    drop(stream.write_all(text.as_bytes()));
    stream
}

/// A polite client tries again when it is told to.
fn assert_serves(account: &Account) {
    let requests = [
        account.get("/health"),
        account.get("/health/ready"),
        account.put("polite", json!({ "$type": NOTE, "number": rand::random::<u32>() })),
        account.get_record(NOTE, "polite"),
    ];
    for request in requests {
        eventually(format!("{request:?}"), || request.try_send().is_ok_and(|reply| reply.status == 200));
    }
}

#[track_caller]
fn assert_grew_less(pds: &Pds, before: u64, limit: u64) {
    let growth = pds.process().memory().saturating_sub(before);
    println!("memory grew by {} of {} MiB", growth / MIB, limit / MIB);
    assert!(growth < limit);
}

fn large(bytes: usize) -> Value {
    json!({ "$type": NOTE, "text": "x".repeat(bytes), "number": rand::random::<u32>() })
}

#[test]
fn ten_times_the_connections_that_fit_lock_nobody_out() {
    let pds = patient().env("ATOLL_MAX_CONNECTIONS", 20).start();
    let alice = pds.sign_up("alice.test");
    for opening in OPENINGS {
        // One at a time, so that each has got as far as it will before the next needs its place.
        let probe = pds.get("/health");
        let _crowd: Vec<_> = (0..200).map(|_| (open(&pds, opening), probe.try_send().is_ok())).collect();
        assert_serves(&alice);
    }
}

#[test]
#[ignore = "heavy"]
fn ten_thousand_idle_or_trickling_connections_cost_little() {
    let pds = patient().start();
    let alice = pds.sign_up("alice.test");
    let before = pds.process().memory();
    let mut crowd: Vec<_> = OPENINGS.iter().cycle().take(10_000).map(|opening| open(&pds, opening)).collect();
    for _ in 0..5 {
        for trickling in crowd.chunks_mut(4).flat_map(|four| &mut four[2..]) {
            drop(trickling.write_all(b" "));
        }
        assert_serves(&alice);
        assert_grew_less(&pds, before, 10_000 * (48 << 10));
    }
    assert!(pds.process().descriptors() > 7500, "the connections were not kept");
    drop(crowd);
    eventually("the descriptors to be given back", || pds.process().descriptors() < 100);
}

#[test]
#[ignore = "heavy"]
fn ten_times_the_writes_that_may_wait_are_refused_and_hold_up_no_other_account() {
    // 16 MiB of writes may wait for one repository.
    const WRITES: usize = 800;
    const BYTES: usize = 210_000;
    let pds = patient().start();
    let (alice, greedy, sql) = (pds.sign_up("alice.test"), pds.sign_up("greedy.test"), pds.sql());
    let (before, sent, accepted) = (pds.process().memory(), AtomicUsize::new(0), AtomicUsize::new(0));
    let row = format!("SELECT FROM repos JOIN accounts USING (id) WHERE did = '{}' FOR UPDATE OF repos", greedy.did);
    sql.execute(&format!("BEGIN; {row}"));
    thread::scope(|scope| {
        for _ in 0..120 {
            scope.spawn(|| {
                while sent.fetch_add(1, SeqCst) < WRITES {
                    let reply = greedy.create(large(BYTES)).send();
                    let is_refusal = [429, 503].contains(&reply.status) && reply.header("retry-after").is_some();
                    assert!(reply.status == 200 || is_refusal, "{reply:?}");
                    assert!(reply.status != 429 || reply.text().contains("). Try again in 1s"), "{reply:?}");
                    accepted.fetch_add((reply.status == 200).into(), SeqCst);
                }
            });
        }
        for part in 1..=4 {
            eventually("the writes to be sent", || sent.load(SeqCst) >= WRITES * part / 4);
            assert_serves(&alice);
            assert_grew_less(&pds, before, 160 * MIB);
        }
        sql.execute("COMMIT");
    });
    let accepted = accepted.into_inner();
    assert!(accepted < WRITES / 4, "{accepted} writes were left waiting");
    assert_eq!(sql.count("records") - 1, accepted as i64);
}

#[test]
#[ignore = "heavy"]
fn stalled_subscribers_hold_up_no_other() {
    const SUBSCRIBE: &str = "GET /xrpc/com.atproto.sync.subscribeRepos HTTP/1.1\r\nconnection: upgrade\r\n\
        upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    let pds = patient().env("ATOLL_FIREHOSE_BUFFER_BYTES", MIB).start();
    let alice = pds.sign_up("alice.test");
    let (before, mut firehose) = (pds.process().memory(), pds.subscribe());
    let mut stalled = Vec::new();
    // They stall at different points, so that they have no frames in common. In all they fall 10 GB behind.
    for _ in 0..100 {
        stalled.extend((0..10).map(|_| open(&pds, SUBSCRIBE)));
        let written = alice.create(large(200_000)).ok();
        assert_eq!(firehose.next_commit().cid.to_string(), written["commit"]["cid"]);
    }
    assert!(pds.process().descriptors() > 1000, "the subscribers were not admitted");
    assert_serves(&alice);
    assert_grew_less(&pds, before, 128 * MIB);
}

#[test]
#[ignore = "heavy"]
fn stalled_downloads_are_few_and_hold_no_database_connection() {
    let pds = patient().start();
    let alice = pds.sign_up("alice.test");
    let content = blobs::content(1, 16 << 20);
    let blob = blobs::publish(&alice, "blob", &content);
    (0..16).for_each(|_| drop(alice.create(large(250_000)).ok()));
    let before = pds.process().memory();
    let get =
        |query: String| open(&pds, &format!("GET /xrpc/com.atproto.sync.{query}&did={} HTTP/1.1\r\n\r\n", alice.did));
    let mut stalled = Vec::new();
    for _ in 0..20 {
        stalled.extend((0..50).map(|_| get(format!("getBlob?cid={}", blobs::cid(&blob)))));
        stalled.push(get("getRepo?since=".into()));
        stalled.last().unwrap().peek(&mut [0]).unwrap();
        assert_serves(&alice);
    }
    // They have asked for 16 GB.
    assert_grew_less(&pds, before, 256 * MIB);
    eventually("all but 512 to be closed", || pds.process().descriptors() < 512 + 100);
    let sql = pds.sql();
    let busy = "pg_stat_activity WHERE datname = current_database() AND application_name = 'atoll' AND state <> 'idle'";
    eventually("the database to be let go", || sql.count(busy) == 0);
    assert!(blobs::fetch(&pds, &alice, &blob).bytes() == content);
    let part = blobs::fetch(&pds, &alice, &blob).header("range", "bytes=250001-600000").send().expect(206);
    assert!(part.body == content[250_001..=600_000]);
    alice.create(post("still served")).ok();
}
