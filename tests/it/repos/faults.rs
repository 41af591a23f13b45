//! Other nodes, crashes, lost connections and failing statements.

use std::{collections::BTreeSet, sync::Mutex, thread};

use codec::Tid;

use super::{Follower, NOTE, assert_consistent, note, path};
use crate::harness::{Account, Pds, eventually, json, post, text};

#[test]
fn two_nodes_racing_on_one_repository_make_one_chain() {
    let pds = Pds::start();
    let (other, alice) = (pds.node().start(), pds.sign_up("alice.test"));
    let mut follower = Follower::new(&pds, &alice);
    let nodes = [alice.clone(), alice.at(&other)];

    let acknowledged: BTreeSet<_> = thread::scope(|scope| {
        let writers = nodes.iter().cycle().take(20);
        let writers: Vec<_> =
            writers.map(|at| scope.spawn(|| [(); 4].map(|()| path(&at.create(post("")).ok())))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let streamed: Vec<_> = follower.through(&alice.head()).iter().map(|event| event.ops[0].path.clone()).collect();
    assert_eq!((streamed.len(), BTreeSet::from_iter(streamed)), (80, acknowledged));

    // Each node has a head cached that the other has moved, so what it works out from it must not be believed.
    let [here, there] = &nodes;
    here.put("key", note(1)).ok();
    let moved = there.put("key", note(2)).ok();
    assert!(here.put("key", note(1)).ok()["commit"].is_object());
    there.put("key", note(3)).with("swapRecord", &moved["cid"]).fails(400, "InvalidSwap");
    let made = there.put("new", note(1)).ok();
    assert!(here.delete(NOTE, "new").with("swapCommit", &made["commit"]["cid"]).ok()["commit"].is_object());
    there.create(note(2)).with("rkey", "new").ok();

    there.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    here.create(note(0)).fails(401, "AccountDeactivated");
    here.delete(NOTE, "absent").fails(401, "AccountDeactivated");
    assert_consistent(&pds);
}

#[test]
fn every_acknowledged_write_survives_sigkill_under_64_writers() {
    let mut pds = Pds::start();
    let accounts: Vec<Account> = (0..8).map(|n| pds.sign_up(&format!("writer{n}.test"))).collect();
    let acknowledged = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for account in accounts.iter().cycle().take(64) {
            scope.spawn(|| {
                while let Ok(reply) = account.create(post("")).try_send() {
                    let uri = text(&reply.ok()["uri"]);
                    acknowledged.lock().unwrap().push(uri);
                }
            });
        }
        eventually("writes to be acknowledged", || acknowledged.lock().unwrap().len() >= 300);
        pds.kill();
    });
    pds.restart();

    // A write after the restart waits out any batch that the old backends were still committing.
    let mut heads: BTreeSet<_> =
        accounts.iter().map(|account| text(&account.create(post("")).ok()["commit"]["cid"])).collect();
    let (mut firehose, mut streamed) = (pds.subscribe_from(0), BTreeSet::new());
    while !heads.is_empty() {
        let event = firehose.next_commit();
        heads.remove(&event.cid.to_string());
        assert!(event.ops.iter().all(|op| streamed.insert(format!("at://{}/{}", event.repo, op.path))));
    }
    let uris = |account: &Account| {
        account.export().cids.into_keys().map(|path| format!("at://{}/{path}", account.did)).collect::<Vec<_>>()
    };
    assert_eq!(accounts.iter().flat_map(uris).collect::<BTreeSet<_>>(), streamed);
    assert!(acknowledged.into_inner().unwrap().iter().all(|uri| streamed.contains(uri)));
}

#[test]
fn a_write_whose_connection_is_cut_is_applied_exactly_once() {
    let pds = Pds::builder().linked().start();
    let alice = pds.sign_up("alice.test");
    let (mut follower, sql) = (Follower::new(&pds, &alice), pds.sql());

    // Between the commit and its reply.
    pds.link().lose_reply_to("committed unseen");
    let unseen = alice.create(note("committed unseen")).ok();
    assert!(pds.link().has_lost_reply());
    assert_eq!(follower.next().cid.to_string(), unseen["commit"]["cid"]);

    // Before the commit, with the old backend still waiting to make it.
    sql.execute("BEGIN; SELECT lock_event_sequence()");
    let blocked = || {
        sql.value::<Vec<i32>>(
            "SELECT ARRAY(SELECT pid FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)))",
            &[],
        )
    };
    let reply = thread::scope(|scope| {
        let write = scope.spawn(|| alice.create(note("retried")).with("rkey", "retried").send());
        sql.wait_until_blocking();
        let old = blocked();
        pds.link().cut();
        pds.link().restore();
        eventually("a retry", || write.is_finished() || blocked().iter().any(|pid| !old.contains(pid)));
        sql.execute("COMMIT");
        write.join().unwrap()
    });
    // If the database could not be asked in time, the client is told that the outcome is unknown.
    assert!([200, 503].contains(&reply.status), "{reply:?}");
    eventually("service to resume", || alice.put("retried", note("retried")).send().status == 200);
    assert_eq!(follower.through(&alice.head()).len(), 1);

    pds.link().cut();
    assert!(alice.create(note("lost")).fails(503, "ServiceUnavailable").header("retry-after").is_some());
    pds.link().restore();
    eventually("service to resume", || alice.put("z", note("last")).send().status == 200);
    assert_eq!(alice.export().texts(), ["committed unseen", "retried", "last"]);
    assert_consistent(&pds);
}

#[test]
fn a_failing_or_locked_repository_holds_up_no_other() {
    let pds = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_METRICS_ENABLED", true).start();
    let [alice, bob, carol] = ["alice.test", "bob.test", "carol.test"].map(|handle| pds.sign_up(handle));
    let (mut follower, sql) = (Follower::new(&pds, &alice), pds.sql());
    sql.execute("ALTER TABLE records ADD CHECK (path NOT LIKE '%/poison')");

    // While one batch waits for the sequence, the rest gather into the next.
    sql.execute("BEGIN; SELECT lock_event_sequence()");
    thread::scope(|scope| {
        scope.spawn(|| carol.create(note(0)).ok());
        sql.wait_until_blocking();
        scope.spawn(|| alice.put("poison", note(0)).fails(500, "InternalServerError"));
        scope.spawn(|| alice.put("fine", note(0)).ok());
        scope.spawn(|| bob.create(note(0)).ok());
        eventually("the writes to arrive", || {
            pds.admin().get("/metrics").send().text().contains("cache=\"trees\",result=\"miss\"} 3")
        });
        sql.execute("COMMIT");
    });
    assert_eq!(follower.next().ops[0].path, format!("{NOTE}/fine"));

    sql.execute(&format!(
        "BEGIN; SELECT FROM repos JOIN accounts USING (id) WHERE did = '{}' FOR UPDATE OF repos",
        alice.did
    ));
    thread::scope(|scope| {
        let waiting = scope.spawn(|| alice.put("later", note(0)).ok());
        sql.wait_until_blocking();
        bob.create(note(1)).ok();
        assert!(!waiting.is_finished());
        sql.execute("COMMIT");
    });
    assert_eq!(follower.next().ops[0].path, format!("{NOTE}/later"));
    assert_consistent(&pds);
}

#[test]
fn a_revision_rises_past_a_head_from_a_clock_that_was_ahead() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let ahead = Tid::new(atoll::store::repo::next_tid().unix_micros() + 240_000_000, 1023);
    pds.sql().query("UPDATE repos SET rev = $1", &[&u64::from(ahead).cast_signed()]);
    let revs = [(); 2].map(|()| text(&alice.create(note(0)).ok()["commit"]["rev"]).parse::<Tid>().unwrap());
    assert!(ahead < revs[0] && revs[0] < revs[1]);
}

#[test]
fn writes_read_few_rows_of_tables_that_were_tiny_when_they_were_planned() {
    let mut pds = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_REPO_CACHE_BYTES", 0).start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let follow = json!({ "$type": "app.bsky.graph.follow", "subject": alice.did, "createdAt": "2025-01-01T00:00:00Z" });
    let write_every_way = |rkey: &str| {
        let blob = alice.upload("text/plain", rkey).ok()["blob"].clone();
        alice.put(rkey, json!({ "$type": NOTE, "file": blob })).ok();
        alice.put(rkey, note(rkey)).ok();
        alice.delete(NOTE, rkey).ok();
        (0..2).for_each(|_| drop(alice.create(follow.clone()).ok()));
    };
    write_every_way("a");
    sql.execute("VACUUM ANALYZE");
    write_every_way("b");

    sql.execute(
        "INSERT INTO records (repo_id, rev, cid_key, path, cid, block, subject)
        SELECT id, 1, n, 'a.b.c/' || n, '', '', int8send(n) FROM repos, generate_series(1, 5000) n;
        INSERT INTO nodes SELECT id, 1, 99, 'a.b.c/' || n, '' FROM repos, generate_series(1, 5000) n;
        INSERT INTO repo_collections SELECT 'a.b.c' || n, id FROM repos, generate_series(1, 5000) n;
        INSERT INTO accounts (did, handle, email, password_hash, signing_key)
        SELECT n, n, n, '', '' FROM generate_series(1, 5000) n;
        SET session_replication_role = replica;
        INSERT INTO repos SELECT n, '', 1, '', 0, '', 0, 0, 0 FROM generate_series(2, 5001) n",
    );
    write_every_way("c");
    alice.put("new", json!({ "$type": "com.example.brief" })).ok();
    alice.delete("com.example.brief", "new").ok();
    assert_eq!(pds.stop_and_list_scans(), [""; 0]);
}

#[test]
fn writes_pass_over_the_old_versions_that_a_snapshot_keeps() {
    let mut pds = Pds::start();
    let (alice, backup) = (pds.sign_up("alice.test"), pds.sql());
    backup.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM repos");
    (0..800).for_each(|version| drop(alice.put("a", note(version.to_string())).ok()));
    assert_consistent(&pds);
    pds.stop_and_list_scans();
    // Were each look-up to visit every version, these would grow with the square of the writes.
    let visited = "SELECT max(idx_tup_read) FROM pg_stat_user_indexes WHERE relname IN ('repos', 'nodes')";
    let visited: i64 = pds.sql().value(visited, &[]);
    assert!(visited < 800 * 6, "{visited} index entries were read");
}
