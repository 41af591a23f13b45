//! The three backends keep the same promises.

use std::{net::Ipv4Addr, process::Command};

use atoll::base::ratelimit::{Bucket, Meter};
use futures_util::future::join_all;

use super::{DESCRIBE, by_default, from, limited, remaining};
use crate::harness::*;

/// Of 80 simultaneous requests spread over `nodes`, whose budget is 25, exactly 25 pass; and at 3 buckets, a new
/// client is refused while a known one is not.
fn is_exact_and_bounded(nodes: &[&Pds]) {
    let passed = std::thread::scope(|threads| {
        let burst = |client: Client| move || (0..10).filter(|_| client.get(DESCRIBE).send().status == 200).count();
        let threads: Vec<_> =
            nodes.iter().cycle().take(8).map(|node| threads.spawn(burst(from(node, "192.0.2.1")))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>()
    });
    assert_eq!(passed, 25);
    let call = |address: &str| from(nodes[0], address).get(DESCRIBE).send();
    assert_eq!(remaining(&call("192.0.2.2")), 24);
    // A node may not have counted its peer's bucket yet.
    let admitted = (3..10).take_while(|n| call(&format!("192.0.2.{n}")).status == 200).count();
    assert!((1..=nodes.len()).contains(&admitted), "{admitted} more clients were admitted");
    assert_eq!(remaining(&call("192.0.2.2").expect(200)), 23);
}

fn backend(name: &str) -> Builder {
    limited(25).env("ATOLL_RATE_LIMIT_BACKEND", name).env("ATOLL_RATE_LIMIT_MAX_BUCKETS", 3)
}

fn fails_closed_and_recovers(pds: &Pds, link: &Link) {
    let call = from(pds, "192.0.2.2").get(DESCRIBE);
    for fault in [Link::cut, Link::stall] {
        fault(link);
        assert_eq!(call.fails(429, "RateLimitExceeded").header("retry-after"), Some("1"));
        pds.get("/health").ok();
        link.cut();
        link.restore();
        let resumed =
            eventually_some("the backend to be used again", || Some(call.send()).filter(|reply| reply.status == 200));
        assert!(remaining(&resumed) < 23, "the outage granted a fresh budget");
    }
}

#[test]
fn memory_is_exact_across_cores() {
    is_exact_and_bounded(&[&backend("memory").start()]);
}

#[test]
fn postgres_is_exact_across_nodes_and_restarts() {
    let mut pds = backend("postgres").linked().start();
    is_exact_and_bounded(&[&pds, &pds.node().start()]);
    pds.restart();
    from(&pds, "192.0.2.1").get(DESCRIBE).fails(429, "RateLimitExceeded");
    assert_eq!(pds.sql().count("rate_buckets WHERE length(digest) <> 32"), 0);
    fails_closed_and_recovers(&pds, pds.link());

    pds.sql().execute("UPDATE rate_buckets SET closes_at = now()");
    assert_eq!(remaining(&from(&pds, "192.0.2.1").get(DESCRIBE).send()), 24);
    eventually("closed buckets to make room", || from(&pds, "192.0.2.99").get(DESCRIBE).send().status == 200);
}

#[test]
fn checks_do_not_wait_for_postgres_to_count_its_buckets() {
    let pds = limited(100_000).env("ATOLL_RATE_LIMIT_BACKEND", "postgres").start();
    pds.get(DESCRIBE).ok();
    let sql = pds.sql();
    sql.execute(
        "SELECT set_config('search_path', pronamespace::regnamespace::text, false)
         FROM pg_proc WHERE proname = 'reclaim_rate_buckets';
         CREATE OR REPLACE FUNCTION reclaim_rate_buckets(digest_bytes int) RETURNS bigint LANGUAGE sql
         AS 'SELECT 0::bigint FROM pg_advisory_xact_lock(7, 7)';
         SELECT pg_advisory_lock(7, 7)",
    );
    eventually("a count to be held up", || {
        pds.get(DESCRIBE).ok();
        sql.count("pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))") > 0
    });
    from(&pds, "192.0.2.1").get(DESCRIBE).ok();
}

#[test]
fn a_stalled_backend_refuses_its_whole_queue_and_not_a_batch_at_a_time() {
    let pds = backend("postgres").linked().stopped();
    let app = pds.app();
    pds.link().stall();
    let check = async |n: u32| {
        Meter::new(&app.limiter, Ipv4Addr::from(n).into(), false).admit(Some(Bucket::Xrpc), None).await.is_err()
    };
    // A batch at a time, these would take over a minute.
    let refused = RUNTIME.block_on(async { tokio::time::timeout(TIMEOUT / 2, join_all((0..19_000).map(check))).await });
    assert_eq!(refused.unwrap(), [true; 19_000]);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_is_exact_across_nodes_and_namespaces_also_over_tls() {
    let (folder, port, tls_port) = (scratch(), free_port(), free_port());
    let (certificate, key) = tls::certificate(&["localhost"]);
    std::fs::write(folder.path().join("tls.pem"), certificate + &key).unwrap();
    let mut command = Command::new("redis-server");
    command.current_dir(&folder).args(["--bind", "127.0.0.1", "--save", "", "--requirepass", "p@ss"]);
    command.args(["--port", &port.to_string(), "--tls-port", &tls_port.to_string(), "--tls-auth-clients", "no"]);
    command.args(["--tls-cert-file", "tls.pem", "--tls-key-file", "tls.pem"]);
    let mut server = Process::spawn(command);
    server.wait_for_port(tls_port);

    let link = Link::to_port(port);
    let pds = backend("redis").env("ATOLL_REDIS_URL", format!("redis://:p%40ss@127.0.0.1:{}/2", link.port)).start();
    let over_tls = || pds.node().env("ATOLL_REDIS_URL", format!("rediss://:p%40ss@localhost:{tls_port}/2"));
    is_exact_and_bounded(&[&pds, &over_tls().start()]);
    from(&over_tls().env("ATOLL_REDIS_NAMESPACE", "other").start(), "192.0.2.1").get(DESCRIBE).ok();
    from(&over_tls().unset("SSL_CERT_FILE").start(), "192.0.2.2").get(DESCRIBE).fails(429, "RateLimitExceeded");
    fails_closed_and_recovers(&pds, &link);

    let mut direct = redis::Client::open(format!("redis://:p%40ss@127.0.0.1:{port}/2")).unwrap();
    let lifetime: i64 = redis::cmd("TTL").arg("atoll:{atoll:limits}:used").query(&mut direct).unwrap();
    assert!((1..=300).contains(&lifetime));
}

/// A Redis server with further `options`, a client of it, and a host that counts there.
fn with_redis(options: &[&str]) -> (Process, redis::Client, Builder) {
    let port = free_port();
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]).args(options);
    let mut server = Process::spawn(command);
    server.wait_for_port(port);
    let url = format!("redis://127.0.0.1:{port}");
    let builder = by_default().env("ATOLL_RATE_LIMIT_BACKEND", "redis").env("ATOLL_REDIS_URL", &url);
    (server, redis::Client::open(url).unwrap(), builder)
}

#[test]
#[ignore = "needs redis-server"]
fn redis_starts_afresh_when_one_of_its_keys_is_evicted() {
    let (_server, mut direct, builder) = with_redis(&[]);
    let pds = builder.env("ATOLL_SIGN_IN_RATE_LIMIT", 1).start();
    let guess = || pds.sign_in_request("alice.test", "wrong").send().status;
    guess();
    for name in ["used", "closings", "chosen:used", "chosen:closings"] {
        let evicted: u32 = redis::cmd("DEL").arg(format!("atoll:{{atoll:limits}}:{name}")).query(&mut direct).unwrap();
        assert_eq!(evicted, 1, "{name}");
        if name.starts_with("chosen") {
            assert_eq!([guess(), guess()], [401, 429], "{name}");
        } else {
            assert_eq!([(); 2].map(|()| remaining(&pds.get(DESCRIBE).send().expect(200))), [29_999, 29_998], "{name}");
        }
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_connection_that_redis_closed_for_idleness_refuses_nobody() {
    let (_server, mut direct, builder) = with_redis(&["--timeout", "1"]);
    let pds = builder.start();
    let before = remaining(&pds.get(DESCRIBE).send());
    eventually("Redis to close the idle connection", || {
        !redis::cmd("CLIENT").arg("LIST").query::<String>(&mut direct).unwrap().contains("cmd=eval")
    });
    assert_eq!(remaining(&pds.get(DESCRIBE).send().expect(200)), before - 1);
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_cluster_is_followed_to_the_node_that_has_the_keys() {
    let [(_first, mut first, builder, _, _a), (_second, mut second, _, bus, _b)] = [(); 2].map(|()| {
        let (folder, bus) = (scratch(), free_port());
        let options = format!("--cluster-enabled yes --cluster-port {bus} --repl-diskless-sync-delay 0 --dir");
        let options: Vec<_> = options.split(' ').chain(folder.path().to_str()).collect();
        let (server, client, builder) = with_redis(&options);
        (server, client, builder, bus, folder)
    });
    let cluster = |node: &mut redis::Client, words: &str| {
        redis::cmd("CLUSTER").arg(words.split(' ').collect::<Vec<_>>()).query::<String>(node).unwrap()
    };
    let address = second.get_connection_info().addr().to_string().replace(':', " ");
    cluster(&mut second, "ADDSLOTSRANGE 0 16383");
    cluster(&mut first, &format!("MEET {address} {bus}"));
    for node in [&mut first, &mut second] {
        eventually("the cluster", || cluster(node, "INFO").contains("cluster_state:ok"));
    }
    let pds = builder.start();
    assert_eq!([(); 2].map(|()| remaining(&pds.get(DESCRIBE).send().expect(200))), [29_999, 29_998]);

    // The keys move while the connection is open.
    let (owner, key) = (cluster(&mut second, "MYID"), "atoll:{atoll:limits}:used");
    cluster(&mut first, &format!("REPLICATE {owner}"));
    eventually("the copy", || redis::cmd("KEYS").arg(key).query::<Vec<String>>(&mut first).unwrap().len() == 1);
    cluster(&mut first, "FAILOVER TAKEOVER");
    eventually("the failover", || cluster(&mut second, "NODES").contains("myself,slave"));
    assert_eq!(remaining(&pds.get(DESCRIBE).send().expect(200)), 29_997);
}

/// With room for 12 buckets, one address asks about 14 made-up names.
fn made_up_names_shut_nobody_out(builder: Builder) {
    let pds = builder.env("ATOLL_RATE_LIMIT_MAX_BUCKETS", 12).env("ATOLL_SIGN_IN_RATE_LIMIT", 2).start();
    let owner = from(&pds, "192.0.2.2");
    owner.sign_up("alice.test");
    let flood = from(&pds, "192.0.2.1");
    let statuses: Vec<_> =
        (0..14).map(|n| flood.sign_in_request(&format!("n{n}.test"), "wrong").send().status).collect();
    // Six names fill the room, and the rest share one budget.
    assert_eq!(statuses, [[401; 8].as_slice(), &[429; 6]].concat());

    from(&pds, "192.0.2.3").get(DESCRIBE).ok();
    owner.sign_in("alice.test", PASSWORD);
}

#[test]
fn made_up_names_shut_nobody_out_of_memory_or_postgres() {
    for backend in ["memory", "postgres"] {
        made_up_names_shut_nobody_out(by_default().env("ATOLL_RATE_LIMIT_BACKEND", backend));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn made_up_names_shut_nobody_out_of_redis() {
    let (_server, _, builder) = with_redis(&[]);
    made_up_names_shut_nobody_out(builder);
}
