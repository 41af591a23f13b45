//! A node that freezes while it holds a repository soon loses it. A write waits ten seconds at most, so one that
//! succeeds on the other node shows that.

use std::{collections::BTreeMap, thread};

use rustix::process::Signal;

use crate::{
    harness::{Account, Pds, Request, eventually, json, post},
    repos::import,
};

const ROW: &str = "SELECT FROM repos FOR UPDATE";

/// Freezes a node whose `request` waits for the `obstacle`, and then lets its statement go on.
fn freeze_during(obstacle: &str, request: impl Fn(&Account) -> Request) {
    let pds = Pds::start();
    let (other, alice, sql, watch) = (pds.node().start(), pds.sign_up("alice.test"), pds.sql(), pds.sql());
    let request = request(&alice);
    sql.execute(&format!("BEGIN; {obstacle}"));
    thread::scope(|scope| {
        scope.spawn(|| request.try_send());
        // A writer waits only briefly each time, so the freeze may come between two waits.
        eventually("the node to freeze in a transaction", || {
            pds.process().signal(Signal::CONT);
            sql.wait_until_blocking();
            pds.process().signal(Signal::STOP);
            watch.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
        });
        sql.execute("COMMIT");
        let reply = alice.at(&other).create(post("meanwhile")).send();
        pds.process().signal(Signal::CONT);
        reply.ok();
    });
    eventually("the node to serve again", || alice.create(post("afterwards")).send().status == 200);
}

fn import_one_record(account: &Account) -> Request {
    let block = codec::json::to_cbor(&json!({ "$type": "com.example.note" }).to_string()).unwrap();
    import::import(account, import::archive(&import::blocks(&BTreeMap::from([("com.example.note/a".into(), block)]))))
}

#[test]
fn in_a_contended_write() {
    freeze_during(ROW, |alice| alice.create(post("frozen")));
}

#[test]
fn in_a_change_to_the_account() {
    freeze_during(ROW, |alice| alice.procedure("com.atproto.server.createAppPassword", json!({ "name": "frozen" })));
}

#[test]
fn between_the_statements_of_an_import() {
    freeze_during(ROW, import_one_record);
}

#[test]
fn in_the_copy_of_an_import() {
    freeze_during("LOCK records IN SHARE MODE", import_one_record);
}
