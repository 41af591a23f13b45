use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use ipld_core::cid::Cid;

use super::*;
use crate::harness::{Export, Pds, eventually};

/// Adds a node, then its children and records from left to right.
fn walk(car: &Car, node: Cid, order: &mut Vec<Cid>) {
    let link = |value: &Value| value["$link"].as_str().map(|cid| cid.parse::<Cid>().unwrap());
    order.push(node);
    let node = car.json(node);
    link(&node["l"]).into_iter().for_each(|left| walk(car, left, order));
    for entry in node["e"].as_array().unwrap() {
        order.extend(link(&entry["v"]));
        link(&entry["t"]).into_iter().for_each(|right| walk(car, right, order));
    }
}

#[track_caller]
fn assert_streamable(export: &Export) {
    let mut order = vec![export.commit.cid];
    walk(&export.car, export.commit.data, &mut order);
    assert!(export.car.order == order, "the blocks are not exactly the live ones in streamable order");
}

#[test]
fn an_export_is_the_live_blocks_in_streamable_order() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    assert_streamable(&alice.export());

    fill(&alice, keys(1300), 200);
    fill(&alice, ["k5-large".to_owned()], 20_000);
    alice.put("twin", note("changed")).ok();
    alice.put("k2", note("changed")).ok();
    alice.delete(NOTE, "k3").ok();
    let export = alice.export();
    assert_eq!(export.records.len(), 1301);
    assert_streamable(&export);
    assert_eq!(car(sync(&pds, "getCheckout", &alice.did).param("since", &export.commit.rev)).order, export.car.order);
}

#[test]
fn since_gives_what_an_older_copy_lacks() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, keys(300), 0);
    let old = alice.export();
    alice.put("new", note("new")).ok();
    alice.put("k7", note("changed")).ok();
    alice.delete(NOTE, "k8").ok();
    let new = alice.export();
    let since = |rev: &str| sync(&pds, "getRepo", &alice.did).param("since", rev);

    let mut diff = car(since(&old.commit.rev));
    assert!(diff.order.len() < 30, "{} blocks", diff.order.len());
    assert!(diff.order.iter().eq(new.car.order.iter().filter(|cid| diff.blocks.contains_key(cid))));
    diff.blocks.extend(old.car.blocks);
    assert_eq!(Export::verify(diff, &alice.key()).records, new.records);

    for current in [&new.commit.rev, "jzzzzzzzzzzzz"] {
        assert_eq!(car(since(current)).order, [new.commit.cid]);
    }
    since("yesterday").fails(400, "InvalidRequest").mentions("since");
    pds.sql().execute("DELETE FROM commits WHERE rev < (SELECT rev FROM repos)");
    assert_eq!(car(since(&old.commit.rev)).order, new.car.order, "a compacted revision gets everything");
}

#[test]
fn since_has_a_node_that_one_commit_merged_and_the_next_split_back() {
    let pds = Pds::start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let on_layer = |layer, start: &'static str| {
        keys(1000).map(move |key| format!("{start}{key}")).find(|key| mst::layer_of(&format!("{NOTE}/{key}")) == layer)
    };
    let [left, old, new, right] =
        [(0, "a"), (1, "b"), (1, "c"), (0, "d")].map(|(at, start)| on_layer(at, start).unwrap());
    fill(&alice, [left, old.clone(), right.clone()], 0);

    // While one write waits for the sequence, the next two would be signed into one chain.
    sql.execute("BEGIN; SELECT lock_event_sequence()");
    let merged = std::thread::scope(|scope| {
        scope.spawn(|| alice.put(&right, note("first")).ok());
        sql.wait_until_blocking();
        let merged = scope.spawn(|| alice.delete(NOTE, &old).ok());
        std::thread::sleep(std::time::Duration::from_millis(200));
        scope.spawn(|| alice.put(&new, note("last")).ok());
        std::thread::sleep(std::time::Duration::from_millis(200));
        sql.execute("COMMIT");
        merged.join().unwrap()
    });
    let diff = car(sync(&pds, "getRepo", &alice.did).param("since", merged["commit"]["rev"].as_str().unwrap()));
    assert_eq!(diff.order.len(), 5, "the commit, the root, both leaves and the new record");
}

#[test]
fn since_reads_only_what_changed() {
    let mut pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, keys(3000), 0);
    let old = alice.put("k7", note("changed")).ok()["commit"]["rev"].as_str().unwrap().to_owned();
    let cid = alice.put("k2999", note("changed too")).ok()["cid"].as_str().unwrap().parse().unwrap();
    pds.restart();
    pds.sql().execute("SELECT pg_stat_reset()");
    assert!(car(sync(&pds, "getRepo", &alice.did).param("since", &old)).order.contains(&cid));
    assert_eq!(pds.stop_and_list_scans(), [""; 0]);
}

#[test]
fn exports_and_proofs_each_see_one_commit_while_writes_go_on() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, keys(1000), 0);
    let (key, done) = (alice.key(), AtomicBool::new(false));

    let (exports, proofs): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        scope.spawn(|| {
            for version in (0..).take_while(|_| !done.load(Relaxed)) {
                alice.put("k999", note(&version.to_string())).ok();
            }
        });
        let read = |_| (sync(&pds, "getRepo", &alice.did).try_send(), proof(&pds, &alice.did, "k999").try_send());
        let replies = (0..4).map(read).collect();
        done.store(true, Relaxed);
        replies
    });
    for (export, proof) in exports.into_iter().zip(proofs) {
        assert_eq!(Export::verify(Car::parse(&export.unwrap().expect(200).body), &key).records.len(), 1000);
        assert!(Car::parse(&proof.unwrap().expect(200).body).prove(&key, &format!("{NOTE}/k999")).is_some());
    }
}

/// Asks for an export and reads only its headers. HTTP/1.0 keeps chunk framing out of the body.
fn stalled_export(pds: &Pds, did: &str) -> TcpStream {
    let mut socket = TcpStream::connect(("127.0.0.1", pds.port)).unwrap();
    write!(socket, "GET /xrpc/com.atproto.sync.getRepo?did={did} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        socket.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    assert!(head.starts_with(b"HTTP/1.0 200"), "{}", String::from_utf8_lossy(&head));
    socket
}

#[test]
fn a_stalled_client_holds_no_connection_or_snapshot() {
    // One export runs at a time, and this one is larger than memory and socket buffers will take.
    let mut pds = Pds::builder().env("POOL_SIZE", 2).env("ATOLL_CLIENT_TIMEOUT_SECONDS", 300).start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    fill(&alice, keys(16), 900_000);
    let head = alice.head();

    let mut stalled = stalled_export(&pds, &alice.did);
    let sql = pds.sql();
    eventually("the snapshot to end", || {
        sql.count("pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND xact_start IS NOT NULL") == 0
    });
    assert!(bob.export().records.is_empty());
    alice.delete(NOTE, "k9").ok();
    let mut body = Vec::new();
    stalled.read_to_end(&mut body).unwrap();
    let export = Export::verify(Car::parse(&body), &alice.key());
    assert_eq!((export.commit.cid.to_string(), export.records.len()), (head, 16));

    pds.set("ATOLL_SPOOL_MAX_BYTES", 1 << 20).restart();
    let mut stalled = stalled_export(&pds, &alice.did);
    assert!(bob.export().records.is_empty());
    std::io::copy(&mut stalled, &mut std::io::sink()).ok();
    pds.wait_for_log("Too many transfers are in progress");
}

#[test]
fn an_export_that_loses_its_database_session_is_an_error_and_the_next_one_works() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    fill(&alice, keys(10), 0);
    let sql = pds.sql();

    sql.execute("BEGIN; LOCK TABLE nodes");
    std::thread::scope(|scope| {
        let export = sync(&pds, "getRepo", &alice.did);
        scope.spawn(move || export.fails(503, "ServiceUnavailable"));
        sql.wait_until_blocking();
        sql.execute(
            "SELECT pg_terminate_backend(pid) FROM (SELECT DISTINCT pid FROM pg_locks) l
             WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))",
        );
    });
    sql.execute("COMMIT");
    assert_eq!(alice.export().records.len(), 10);
}
