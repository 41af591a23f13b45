//! Identity refresh, at the owner's request and by the worker with its leases.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use atoll::base::runtime::unix_seconds;
use protocol::crypto::SigningKey;

use super::{
    announced_handles, announcements,
    stage::{Fault, NameServer, Plc, new_key, sign_up_with_key},
    update_handle,
};
use crate::harness::{Account, Builder, Pds, Request, Sql, eventually, json};

fn refresh(account: &Account) -> Request {
    account.procedure("com.atproto.identity.refreshIdentity", json!({"identifier": account.did}))
}

/// Another node, whose worker begins its sweep at once.
fn sweeper(pds: &Pds) -> Builder {
    pds.node().env("ATOLL_IDENTITY_REFRESH_ENABLED", true).env("ATOLL_WORKER_START_DELAY_SECONDS", 0)
}

/// One of the worker's metrics.
fn series(sweeper: &Pds, name: &str, labels: &str) -> f64 {
    let name = format!("atoll_worker_{name}{{{labels}worker=\"identity_refresh\"}} ");
    let metrics = sweeper.admin().get("/metrics").send();
    metrics.text().lines().find_map(|line| line.strip_prefix(&name)?.parse().ok()).unwrap()
}

/// Two accounts and their recovery keys.
fn in_sweep_order(pds: &Pds) -> [(Account, SigningKey); 2] {
    let mut accounts = ["one.test", "two.test"].map(|handle| sign_up_with_key(pds, handle));
    accounts.sort_by_key(|(account, _)| account.did.clone());
    accounts
}

fn seconds_left(sql: &Sql, account: &Account) -> f64 {
    let left = "SELECT extract(epoch FROM expires_at - clock_timestamp())::float8
                FROM identity_leases JOIN accounts ON id = account_id WHERE did = $1";
    sql.value(left, &[&account.did])
}

fn wait_for_cooldown(sql: &Sql, account: &Account) {
    let done =
        format!("identity_leases JOIN accounts ON id = account_id WHERE token IS NULL AND did = '{}'", account.did);
    eventually("the refresh to end", || sql.count(&done) == 1);
}

/// Makes the first look-up of `did` read the document and then wait for the returned gate.
fn hold_first_lookup(plc: &Plc, did: &str) -> Arc<Mutex<()>> {
    let (gate, answer, path) = (Arc::new(Mutex::new(())), plc.answerer(), format!("/{did}"));
    let first = Mutex::new(Some(gate.clone()));
    plc.mock.answer(move |request| {
        let reply = answer(request);
        let gate = first.lock().unwrap().take_if(|_| request.method == "GET" && request.path == path);
        gate.inspect(|gate| drop(gate.lock()));
        reply
    });
    gate
}

#[test]
fn the_owners_refresh_announces_each_change_once() {
    let (plc, dns) = (Plc::start(), NameServer::start());
    let pds = plc.pds().env("ATOLL_DNS_SERVERS", dns.address).env("ATOLL_AVAILABLE_USER_DOMAINS", ".pds.test").start();
    let (alice, recovery) = sign_up_with_key(&pds, "alice.pds.test");
    let mut firehose = pds.subscribe();
    assert_eq!(refresh(&alice).ok()["handle"], "alice.pds.test");
    dns.set_handle("alice.test", &alice.did);
    update_handle(&alice, "alice.test").bytes();
    refresh(&alice).ok();
    assert_eq!(announced_handles(&mut firehose, &alice), ["alice.test"]);

    // An outage is no change, and a lease is no obstacle.
    pds.sql().execute("INSERT INTO identity_leases SELECT id, 'other', now() + interval '1 hour' FROM accounts");
    dns.break_name("_atproto.alice.test");
    refresh(&alice).fails(502, "UpstreamFailure");
    dns.set_txt("_atproto.alice.test", &[]);
    for _ in 0..2 {
        assert_eq!(refresh(&alice).ok()["handle"], "handle.invalid");
    }
    dns.set_handle("alice.test", &alice.did);
    refresh(&alice).ok();
    plc.update(&alice.did, &recovery, |data| {
        drop(data.verification_methods.insert("atproto".into(), new_key().public().to_string()))
    });
    pds.sign_up("bob.pds.test")
        .procedure("com.atproto.identity.refreshIdentity", json!({"identifier": alice.did}))
        .ok();
    refresh(&alice).ok();
    assert_eq!(
        announced_handles(&mut firehose, &alice),
        ["handle.invalid", "alice.test", "bob.pds.test", "alice.test"]
    );
}

#[test]
fn a_slow_refresh_does_not_overwrite_a_later_change() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    let (mut firehose, lookups) = (pds.subscribe(), plc.lookups(&alice.did));
    let gate = hold_first_lookup(&plc, &alice.did);
    let closed = gate.lock().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| refresh(&alice).send());
        eventually("the look-up", || plc.lookups(&alice.did) > lookups);
        update_handle(&alice, "alicia.test").bytes();
        drop(closed);
    });
    assert_eq!(announced_handles(&mut firehose, &alice), ["alicia.test"]);
}

#[test]
fn two_sweeping_nodes_resolve_each_account_once_and_share_a_cooldown() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let [(alice, key), (bob, _)] = in_sweep_order(&pds);
    plc.update(&alice.did, &key, |data| data.set_handle("nobody.test"));
    let (sql, mut firehose) = (pds.sql(), pds.subscribe());
    let lookups = || [plc.lookups(&alice.did), plc.lookups(&bob.did)];
    let before = lookups();

    let [mut one, _two] = std::thread::scope(|scope| {
        [sweeper(&pds), sweeper(&pds)].map(|node| scope.spawn(|| node.start())).map(|node| node.join().unwrap())
    });
    wait_for_cooldown(&sql, &alice);
    wait_for_cooldown(&sql, &bob);
    assert!((200.0..=300.0).contains(&seconds_left(&sql, &bob)));
    assert_eq!(lookups(), before.map(|count| count + 1));
    assert_eq!(announced_handles(&mut firehose, &bob), ["handle.invalid"]);

    // A cooldown outlives a restart. An abandoned lease is taken over, and a failure starts a cooldown too.
    sql.execute(&format!(
        "UPDATE identity_leases SET token = 'crashed', expires_at = now() FROM accounts WHERE id = account_id AND did = '{}'",
        bob.did
    ));
    plc.fail(Fault::Down);
    one.restart();
    wait_for_cooldown(&sql, &bob);
    assert_eq!(lookups(), [before[0] + 1, before[1] + 2]);

    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({"did": alice.did})).bytes();
    assert_eq!(sql.count("identity_leases"), 1);
}

#[test]
fn a_worker_that_lost_its_lease_neither_publishes_nor_releases() {
    for loss in ["token = 'successor'", "expires_at = now()"] {
        let plc = Plc::start();
        let pds = plc.pds().start();
        let [(alice, key), (bob, _)] = in_sweep_order(&pds);
        plc.update(&alice.did, &key, |data| data.set_handle("nobody.test"));
        let (sql, mut firehose, lookups) = (pds.sql(), pds.subscribe(), plc.lookups(&alice.did));
        let gate = hold_first_lookup(&plc, &alice.did);
        let closed = gate.lock().unwrap();

        let _sweeper = sweeper(&pds).start();
        eventually("the look-up", || plc.lookups(&alice.did) > lookups);
        assert!((0.0..=60.0).contains(&seconds_left(&sql, &alice)));
        // This would wait if the worker had a transaction open during its look-up.
        sql.execute(&format!("UPDATE identity_leases SET {loss}"));
        drop(closed);
        wait_for_cooldown(&sql, &bob);
        assert!(announcements(&mut firehose, &bob).is_empty());
        assert_eq!(sql.count("identity_leases WHERE token IS NOT NULL"), 1);
    }
}

#[test]
fn a_failed_claim_resolves_nothing_and_the_sweep_goes_on_to_its_pause() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let [(alice, _), (bob, _)] = in_sweep_order(&pds);
    let (sql, blocker, lookups) = (pds.sql(), pds.sql(), plc.lookups(&alice.did));
    sql.execute(&format!(
        "INSERT INTO identity_leases SELECT id, NULL, now() FROM accounts WHERE did = '{}'",
        alice.did
    ));
    blocker.execute("BEGIN; SELECT FROM identity_leases FOR UPDATE");
    let (started, sweeper) = (unix_seconds(), sweeper(&pds).env("ATOLL_METRICS_ENABLED", true).start());
    wait_for_cooldown(&sql, &bob);
    assert_eq!(plc.lookups(&alice.did), lookups);

    eventually("the pause after the sweep", || {
        series(&sweeper, "progress_deadline_seconds", "") >= (started + 320) as f64
    });
    let runs = ["failed", "unchanged", "complete"]
        .map(|result| series(&sweeper, "runs_total", &format!("result=\"{result}\",")));
    assert_eq!(runs, [1.0; 3]);
}

#[test]
fn a_refresh_that_passes_its_deadline_publishes_nothing_and_leaves_its_lease_to_expire() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (alice, key) = sign_up_with_key(&pds, "alice.test");
    plc.update(&alice.did, &key, |data| data.set_handle("nobody.test"));
    let (sql, mut firehose, answer) = (pds.sql(), pds.subscribe(), plc.answerer());
    // Six steps, each within its own timeout: two on the lease, three on the observation, and the look-up.
    plc.mock.answer(move |request| answer(request).after(Duration::from_millis(3500)));
    sql.execute(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3.5); RETURN NULL; END';
         CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON identity_leases FOR EACH ROW EXECUTE FUNCTION dawdle();
         ALTER TABLE identity_observations RENAME TO observed;
         CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON observed FOR EACH ROW EXECUTE FUNCTION dawdle();
         CREATE VIEW identity_observations AS SELECT * FROM observed WHERE (SELECT true FROM pg_sleep(3.5))",
    );

    let sweeper = sweeper(&pds).env("ATOLL_METRICS_ENABLED", true).start();
    let runs = |result| series(&sweeper, "runs_total", &format!("result=\"{result}\","));
    eventually("the end of the sweep", || runs("complete") == 1.0);
    assert_eq!(runs("timeout"), 1.0);
    assert_eq!(sql.count("identity_leases WHERE token IS NOT NULL"), 1);
    assert!(announcements(&mut firehose, &alice).is_empty());
}
