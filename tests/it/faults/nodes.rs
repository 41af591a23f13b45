//! Follows `docs/nodes.md`: restarts behind a balancer, and a primary that moves.

use std::thread;

use super::{postgres::Postgres, trial::Trial, writer::Outcome};
use crate::harness::{Client, Pds, Process, eventually, eventually_some, free_port, post, scratch};

const MANUAL: &str = include_str!("../../../docs/nodes.md");

#[test]
fn a_subscriber_resumes_on_another_node_with_nothing_missed_or_repeated() {
    let mut first = Pds::start();
    let second = first.node().start();
    let alice = first.sign_up("alice.test").at(&second);
    let (key, mut firehose) = (alice.key(), first.subscribe());
    alice.create(post("before")).ok();
    let before = firehose.next_commit();
    first.kill();
    alice.create(post("meanwhile")).ok();

    let mut firehose = second.subscribe_from(before.seq);
    alice.create(post("after")).ok();
    let mut rev = before.rev;
    for text in ["meanwhile", "after"] {
        let event = firehose.next_frame().commit();
        assert_eq!((event.records(), &event.since), (vec![post(text)], &Some(rev)));
        rev = event.verify(&key).rev;
    }
}

#[test]
fn a_node_follows_the_primary_and_acknowledges_only_what_the_standby_has() {
    let mut postgres = Postgres::start();
    let pds = Pds::on(&postgres.url(0)).start();
    let (alice, sql) = (pds.sign_up("alice.test"), postgres.sql());
    alice.put("a", post("replicated")).with("validate", false).ok();
    let mut firehose = pds.subscribe();

    // The node loses its connection while the commit waits for the standby. Ending that backend makes it visible.
    postgres.replication().stall();
    thread::scope(|scope| {
        let write = scope.spawn(|| alice.put("b", post("on the primary alone")).with("validate", false).send());
        eventually("a commit to wait", || sql.count("pg_stat_activity WHERE wait_event = 'SyncRep'") > 0);
        postgres.link(0).cut();
        postgres.link(0).restore();
        write.join().unwrap().fails(503, "ServiceUnavailable");
    });
    sql.execute("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    let lost = firehose.next_commit();

    postgres.fail_over();
    let write = alice.put("c", post("after the failover")).with("validate", false);
    eventually("service to resume", || write.send().status == 200);
    assert_eq!(firehose.next_commit().records(), [post("after the failover")]);
    assert!(firehose.seq > lost.seq + 1_000_000, "the sequence did not jump");
    // Pooled connections to the old primary are found out one by one.
    let export = alice.query("com.atproto.sync.getRepo", &[("did", &alice.did)]);
    eventually_some("an export", || export.try_send().ok().filter(|reply| reply.status == 200));
    assert_eq!(alice.export().texts(), ["replicated", "after the failover"]);
}

#[test]
#[ignore = "needs Caddy"]
fn a_rolling_restart_behind_caddy_drops_no_request() {
    let first = Pds::builder().env("ATOLL_SHUTDOWN_DELAY_SECONDS", 4).start();
    let second = first.node().start();
    let (mut nodes, folder, port) = ([first, second], scratch(), free_port());

    let mut proxy = MANUAL.split("```").find_map(|block| block.strip_prefix("caddyfile")).unwrap().to_owned();
    for (address, node) in ["10.0.0.1:4000", "10.0.0.2:4000"].iter().zip(&nodes) {
        assert!(proxy.contains(address));
        proxy = proxy.replace(address, &format!("127.0.0.1:{}", node.port));
    }
    let caddyfile = format!("{{\nadmin off\n}}\n:{port} {{\nbind 127.0.0.1\n{proxy}\n}}\n");
    let mut caddy = Process::spawn(crate::deployment::caddy::caddy(folder.path(), "run", &caddyfile));
    caddy.wait_for_port(port);

    let mut trial = Trial::new(0, nodes.each_ref());
    trial.nodes.fill(Client::new(&format!("http://localhost:{port}")));
    let findings = trial.run(|| {
        for node in &mut nodes {
            trial.wait_for_writes(50);
            node.restart();
        }
        trial.wait_for_writes(50);
        nodes[0].sql()
    });
    assert!(findings.is_empty(), "{findings:#?}");
    // An import gets 503 while another is under way.
    let attempts = trial.attempts.lock();
    let mut writes = attempts.iter().filter(|attempt| attempt.intent.archive.is_none());
    assert!(writes.all(|attempt| attempt.outcome != Outcome::Unknown), "a write was dropped");
}
