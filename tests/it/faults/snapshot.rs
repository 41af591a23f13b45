//! While a backup holds its snapshot, a request costs no more after many writes than after a few.

use crate::harness::{Account, Pds, Sql, eventually, json, post};

const NOTE: &str = "com.example.note";
const TABLES: [&str; 7] = ["repos", "nodes", "records", "blob_refs", "blob_usage", "preferences", "rate_buckets"];
const SAMPLES: usize = 10;

#[test]
fn requests_pass_over_the_old_versions_that_a_snapshot_keeps() {
    stays_level(400);
}

#[test]
#[ignore = "needs a release build to be quick"]
fn requests_stay_level_after_10_000_writes_under_a_snapshot() {
    stays_level(10_000);
}

fn stays_level(rounds: usize) {
    let mut pds = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_RATE_LIMIT_BACKEND", "postgres");
    let budgets = [
        "SESSION_RATE",
        "XRPC_RATE",
        "RECORD_WRITE_RATE",
        "BLOB_UPLOAD_RATE",
        "WRITE_POINTS_HOURLY",
        "WRITE_POINTS_DAILY",
    ];
    for budget in budgets {
        pds = pds.env(&format!("ATOLL_{budget}_LIMIT"), 100_000);
    }
    let pds = pds.env("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "").start();
    let (other, alice) = (pds.node().start(), pds.sign_up("alice.test"));
    let (nodes, sql, backup) = ([alice.clone(), alice.at(&other)], pds.sql(), pds.sql());
    let avatar = alice.upload("text/plain", "avatar").ok()["blob"].take();
    let preferences = json!({ "preferences": [{ "$type": "app.bsky.actor.defs#adultContentPref" }] });
    let put = |at: &Account, n| at.put("key", json!({ "$type": NOTE, "n": n, "file": avatar })).ok();
    let (did, since) = (("did", &*alice.did), std::cell::RefCell::new(String::new()));
    let requests: [(&str, &dyn Fn(usize)); 9] = [
        ("putRecord", &|n| _ = since.replace(crate::harness::text(&put(&alice, n)["commit"]["rev"]))),
        ("createRecord on alternate nodes", &|n| drop(nodes[n % 2].create(post("")).ok())),
        ("uploadBlob", &|n| drop(alice.upload("text/plain", n.to_string()).ok())),
        ("putPreferences", &|_| drop(alice.procedure("app.bsky.actor.putPreferences", preferences.clone()).bytes())),
        ("getPreferences", &|_| drop(alice.query("app.bsky.actor.getPreferences", &[]).ok())),
        ("getRecord", &|_| drop(alice.get_record(NOTE, "key").ok())),
        ("a proof", &|_| {
            alice.query("com.atproto.sync.getRecord", &[did, ("collection", NOTE), ("rkey", "key")]).bytes();
        }),
        ("listRepos", &|_| drop(pds.query("com.atproto.sync.listRepos", &[]).ok())),
        ("since", &|_| drop(alice.query("com.atproto.sync.getRepo", &[did, ("since", &since.borrow())]).bytes())),
    ];
    let write =
        |rounds: std::ops::Range<usize>| rounds.for_each(|n| requests[..4].iter().for_each(|(_, send)| send(n)));
    let costs = |from: usize| {
        requests.map(|(_, send)| {
            let sample = |from: usize| {
                let before = buffers(&sql, &nodes);
                (from..from + SAMPLES).for_each(send);
                (buffers(&sql, &nodes) - before) / SAMPLES as i64
            };
            // A worker's reads are counted too, and do not fall into both.
            sample(from).min(sample(from + SAMPLES))
        })
    };

    // Its reads would be counted too.
    TABLES.iter().for_each(|table| sql.execute(&format!("ALTER TABLE {table} SET (autovacuum_enabled = off)")));
    backup.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM repos");
    write(0..50);
    let early = costs(50);
    write(100..rounds);
    let late = costs(rounds);
    backup.execute("COMMIT");
    sql.execute(&format!("VACUUM {}", TABLES.join(", ")));
    let clean = costs(rounds + 2 * SAMPLES);
    let report = Vec::from_iter((0..requests.len()).map(|n| (requests[n].0, early[n], late[n], clean[n])));
    println!("buffers for each request, early, after {rounds} rounds, and once vacuumed: {report:?}");
    for &(name, early, late, clean) in &report {
        assert!(late <= clean * 2 + 20, "old versions slow {name}: {report:?}");
        // The tree and the indexes each gain a few levels meanwhile, and `since` asks for every child on each level.
        let growth = if name == "since" { 5 } else { 3 };
        assert!(late <= early * growth + 40, "the repository's size slows {name}: {report:?}");
    }
}

/// How many buffers the nodes have touched in the tables that requests rewrite. A backend reports that when it exits.
fn buffers(sql: &Sql, nodes: &[Account]) -> i64 {
    let theirs = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'atoll'";
    eventually("the backends to exit", || {
        sql.value(&format!("SELECT coalesce(bool_and(pg_terminate_backend(pid, 5000)), true) {theirs}"), &[])
    });
    for node in nodes {
        eventually("a node to reconnect", || node.query("com.atproto.server.getSession", &[]).send().status == 200);
    }
    let touched = "
        SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::int8 FROM pg_statio_user_tables
        WHERE relname = ANY ($1::text[])";
    sql.value(touched, &[&&TABLES[..]])
}
