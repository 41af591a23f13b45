//! What becomes of a PLC operation when the directory fails, or the server does.

use super::{
    announced_handles, handle_of, resolve_handle,
    stage::{Fault, Plc},
    update_handle,
};
use crate::harness::{PASSWORD, Pds, eventually, json};

/// Skips the pause before the next attempt, and waits until nothing is left to settle.
pub fn wait_until_settled(pds: &Pds) {
    let sql = pds.sql();
    eventually("the journal to empty", || {
        sql.execute("UPDATE plc_operations SET due_at = now()");
        sql.count("plc_operations") == 0
    });
}

#[test]
fn a_lost_reply_is_settled_against_the_log_within_the_request() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let mut firehose = pds.subscribe();
    plc.fail(Fault::AfterAccepting);
    let alice = pds.sign_up("alice.test");
    update_handle(&alice, "alicia.test").bytes();
    assert_eq!(announced_handles(&mut firehose, &alice), ["alice.test", "alicia.test"]);
    assert_eq!(plc.read(&alice.did, "/log").as_array().unwrap().len(), 2);
}

#[test]
fn a_refused_operation_leaves_no_trace() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    let mut firehose = pds.subscribe();
    plc.fail(Fault::Refusing);
    update_handle(&alice, "alicia.test").fails(400, "InvalidRequest").mentions("Too many operations");
    pds.sign_up_request("bob.test").fails(400, "InvalidRequest").mentions("Too many operations");
    assert_eq!((handle_of(&alice), pds.sql().count("accounts")), (json!("alice.test"), 1));
    assert!(announced_handles(&mut firehose, &alice).is_empty());

    plc.fail(Fault::None);
    pds.sign_up("alicia.test");
    pds.sign_up("bob.test");
}

#[test]
fn a_handle_change_of_unknown_outcome_completes_by_itself_and_keeps_its_handle_meanwhile() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let (alice, bob) = (pds.sign_up("alice.test"), pds.sign_up("bob.test"));
    let mut firehose = pds.subscribe();
    for (fault, handle) in [(Fault::BeforeAccepting, "first.test"), (Fault::DownAfterAccepting, "second.test")] {
        let before = handle_of(&alice);
        plc.fail(fault);
        update_handle(&alice, handle).fails(502, "UpstreamFailure");
        update_handle(&alice, "third.test").fails(502, "UpstreamFailure").mentions("earlier change");
        pds.sign_up_request(handle).fails(400, "InvalidRequest").mentions("taken");
        if fault == Fault::BeforeAccepting {
            update_handle(&bob, handle).fails(400, "HandleNotAvailable").mentions("taken");
        }
        assert_eq!(handle_of(&alice), before);

        plc.fail(Fault::None);
        wait_until_settled(&pds);
        assert_eq!(handle_of(&alice), handle);
        assert_eq!(plc.read(&alice.did, "")["alsoKnownAs"], json!([format!("at://{handle}")]));
        assert_eq!(announced_handles(&mut firehose, &alice), [handle]);
    }
}

#[test]
fn a_change_that_the_directory_never_takes_is_dropped_after_an_hour() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let alice = pds.sign_up("alice.test");
    plc.fail(Fault::BeforeAccepting);
    update_handle(&alice, "alicia.test").fails(502, "UpstreamFailure");
    let sql = pds.sql();
    eventually("the change to expire", || {
        sql.execute(
            "UPDATE plc_operations
             SET created_at = now() - interval '61 minutes', attempted_at = now() - interval '2 minutes', due_at = now()",
        );
        sql.count("plc_operations") == 0
    });
    plc.fail(Fault::None);
    assert_eq!(handle_of(&alice), "alice.test");
    pds.sign_up("alicia.test");
}

#[test]
fn a_sign_up_survives_an_outage_and_a_crash_with_one_did() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    plc.fail(Fault::BeforeAccepting);
    pds.sign_up_request("alice.test").fails(502, "UpstreamFailure");
    resolve_handle(&pds, "alice.test").fails(400, "HandleNotFound");
    let alice = plc.submissions().remove(0);

    plc.fail(Fault::SilentAfterAccepting);
    let request = pds.sign_up_request("bob.test");
    let bob = std::thread::scope(|scope| {
        scope.spawn(|| assert!(!request.try_send().is_ok_and(|reply| reply.status == 500)));
        let is_taken = |did: &String| *did != alice && plc.read(did, "")["id"] == **did;
        let bob = crate::harness::eventually_some("bob's genesis", || plc.submissions().into_iter().find(is_taken));
        pds.kill();
        bob
    });

    plc.fail(Fault::None);
    pds.restart();
    wait_until_settled(&pds);
    for (handle, did) in [("alice.test", alice), ("bob.test", bob)] {
        assert_eq!(pds.sign_in(handle, PASSWORD).did, did);
        assert_eq!(plc.read(&did, "/log").as_array().unwrap().len(), 1);
    }
    let mut kinds = pds.subscribe_from(0).kinds(8);
    assert_eq!(kinds.split_off(4), kinds);
    assert_eq!(kinds, ["#identity", "#account", "#commit", "#sync"]);
}

#[test]
fn two_nodes_settle_an_operation_once() {
    let plc = Plc::start();
    let pds = plc.pds().start();
    let _other = pds.node().start();
    let alice = pds.sign_up("alice.test");
    let mut firehose = pds.subscribe();
    plc.fail(Fault::BeforeAccepting);
    update_handle(&alice, "alicia.test").fails(502, "UpstreamFailure");

    // Both nodes' submissions are held until the second arrives.
    let (answer, both) = (plc.answerer(), std::sync::atomic::AtomicUsize::new(0));
    plc.mock.answer(move |request| {
        both.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        eventually("the other node", || both.load(std::sync::atomic::Ordering::SeqCst) > 1);
        answer(request)
    });
    wait_until_settled(&pds);
    assert_eq!(announced_handles(&mut firehose, &alice), ["alicia.test"]);
}

#[test]
fn the_retry_worker_resends_sign_ups_without_waiting_for_their_pause() {
    let plc = Plc::start();
    let builder = plc.pds().env("ATOLL_SIGNUP_RETRY_ENABLED", true).env("ATOLL_SIGNUP_RETRY_INTERVAL_SECONDS", 1);
    let pds = builder.env("ATOLL_WORKER_START_DELAY_SECONDS", 0).start();
    plc.fail(Fault::BeforeAccepting);
    pds.sign_up_request("alice.test").fails(502, "UpstreamFailure");
    plc.fail(Fault::None);
    let sql = pds.sql();
    eventually("the sign-up to complete", || {
        sql.execute("UPDATE plc_operations SET attempted_at = now() - interval '301 seconds', due_at = 'infinity'");
        resolve_handle(&pds, "alice.test").send().status == 200
    });
}

#[test]
fn the_cleanup_worker_drops_only_old_sign_ups_that_the_directory_lacks() {
    let plc = Plc::start();
    let mut pds = plc.pds().start();
    plc.fail(Fault::BeforeAccepting);
    for handle in ["old.test", "recent.test"] {
        pds.sign_up_request(handle).fails(502, "UpstreamFailure");
    }
    let sql = pds.sql();
    let park = "UPDATE plc_operations SET due_at = 'infinity', attempted_at = now() - interval '1 hour',
                created_at = now() - make_interval(days => CASE handle WHEN 'recent.test' THEN 6 ELSE 8 END)";
    pds.stop();
    sql.execute(park);
    pds.restart();
    plc.fail(Fault::DownAfterAccepting);
    pds.sign_up_request("taken.test").fails(502, "UpstreamFailure");
    pds.stop();
    sql.execute(park);

    plc.fail(Fault::None);
    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    eventually("the old sign-ups to go", || sql.count("plc_operations") == 1);
    resolve_handle(&pds, "taken.test").ok();
    assert_eq!(sql.value::<String>("SELECT handle FROM plc_operations", &[]), "recent.test");
    eventually("the run's entry", || sql.count("audit_log WHERE actor = 'worker'") == 1);
    assert_eq!(sql.count("audit_log WHERE did IS NOT NULL"), 0);
    pds.sign_up("old.test");
}
