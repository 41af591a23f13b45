use super::{age, expect_outdated, next_seq, pad};
use crate::harness::*;

fn audited(pds: &Pds, operation: &str) -> Vec<(String, Value)> {
    let rows = pds.sql().query("SELECT actor, details FROM audit_log WHERE operation = $1 ORDER BY id", &[&operation]);
    rows.iter().map(|row| (row.get(0), row.get(1))).collect()
}

#[test]
fn pruning_takes_only_an_expired_prefix_and_records_each_batch() {
    let pds = Pds::start();
    pad(&pds, 10, 10);
    age(&pds, "seq <> 6");
    assert_eq!(pds.cli(&["events", "prune", "--limit", "3"]).ok(), json!({ "deleted": 3, "cursorFloor": "3" }));
    assert_eq!(pds.cli(&["events", "prune"]).ok(), json!({ "deleted": 2, "cursorFloor": "5" }));
    assert_eq!(pds.cli(&["events", "prune"]).ok(), json!({ "deleted": 0, "cursorFloor": "5" }));
    let entries = audited(&pds, "atoll.events.prune");
    let second = json!({ "limit": 1000, "retentionSeconds": 604_800, "deleted": 2, "previousCursorFloor": "3", "cursorFloor": "5" });
    assert_eq!((entries.len(), &entries[1]), (3, &("operator".to_owned(), second)));

    let mut below = pds.subscribe_from(4);
    expect_outdated(&mut below);
    for mut firehose in [below, pds.subscribe_from(0), pds.subscribe_from(5)] {
        assert_eq!(next_seq(&mut firehose), 6);
    }
    for (flag, value) in
        [("--limit", "0"), ("--limit", "1001"), ("--retention-seconds", "3599"), ("--retention-seconds", "31536001")]
    {
        pds.cli(&["events", "prune", flag, value]).fails(flag);
    }
}

#[test]
fn a_failed_audit_entry_undoes_the_batch_and_an_empty_log_keeps_its_place() {
    let pds = Pds::start();
    pad(&pds, 5, 10);
    age(&pds, "true");
    pds.sql().execute("ALTER TABLE audit_log ADD CONSTRAINT refuse CHECK (false)");
    pds.cli(&["events", "prune"]).fails("refuse");
    assert_eq!((pds.sql().count("events"), pds.sql().count("firehose WHERE floor = 0")), (5, 1));

    pds.sql().execute("ALTER TABLE audit_log DROP CONSTRAINT refuse");
    // Pruning does not need the lock that writers take.
    let writer = pds.sql();
    writer.execute("BEGIN; SELECT lock_event_sequence()");
    assert_eq!(pds.cli(&["events", "prune"]).ok()["deleted"], 5);
    writer.execute("COMMIT");
    assert_eq!(pds.subscribe_from(6).next_frame().body["error"], "FutureCursor");
    let streams = [pds.subscribe(), pds.subscribe_from(0), pds.subscribe_from(5)];
    pad(&pds, 1, 10);
    assert_eq!(streams.map(|mut firehose| next_seq(&mut firehose)), [6; 3]);
}

#[test]
fn a_subscriber_overtaken_while_connected_is_told_before_it_goes_on() {
    let pds = Pds::start();
    // More than the socket's buffers hold, so that replay is still under way.
    pad(&pds, 300, 100_000);
    let mut slow = pds.subscribe_from(0);
    assert_eq!(next_seq(&mut slow), 1);
    age(&pds, "seq <= 290");
    assert_eq!(pds.cli(&["events", "prune"]).ok()["cursorFloor"], "290");
    let mut expected = 2;
    while slow.next_frame().kind != "#info" {
        assert_eq!(slow.seq, expected);
        expected += 1;
    }
    assert_eq!(next_seq(&mut slow), 291);
}

#[test]
fn the_worker_repeats_full_batches_unless_limited_and_records_each_run_once() {
    let mut pds = Pds::builder().env("ATOLL_METRICS_ENABLED", true).start();
    pad(&pds, 3500, 10);
    age(&pds, "true");
    let has_run = |pds: &Pds| {
        let run = r#"atoll_worker_runs_total{result="completed",worker="event_retention"} 1"#;
        eventually("a run", || pds.admin().get("/metrics").send().text().contains(run));
        (
            pds.sql().count("events"),
            audited(pds, "atoll.events.prune").iter().filter(|(actor, _)| actor == "worker").count(),
        )
    };
    pds.set("ATOLL_WORKER_START_DELAY_SECONDS", 0).set("ATOLL_WORKER_MAX_BATCHES", 1).restart();
    assert_eq!(has_run(&pds), (2500, 1));
    pds.unset("ATOLL_WORKER_MAX_BATCHES").restart();
    assert_eq!(has_run(&pds), (0, 2));
    assert_eq!(audited(&pds, "atoll.events.prune")[1].1, json!({ "deleted": 2500 }));
    pds.restart();
    assert_eq!(has_run(&pds), (0, 2));
}

#[test]
fn the_sequence_moves_forward_and_never_back() {
    let pds = Pds::start();
    pad(&pds, 5, 10);
    let mut live = pds.subscribe();
    pds.cli(&["events", "advance", "--to", "4"]).fails("never moves back");
    assert_eq!(pds.cli(&["events", "advance", "--to", "1000"]).ok(), json!({ "previous": "5", "sequence": "1000" }));
    let (mut relay, mut level) = (pds.subscribe_from(1000), pds.subscribe_from(5));
    pad(&pds, 1, 10);
    assert_eq!([&mut live, &mut relay, &mut level].map(next_seq), [1001; 3]);
    assert_eq!(audited(&pds, "atoll.events.advance").len(), 1);
}

#[test]
fn in_a_restored_database_the_sequence_jumps_past_what_subscribers_saw() {
    let pds = Pds::builder().linked().start();
    let alice = pds.sign_up("alice.test");
    let mut relay = pds.subscribe();
    let seen = pad(&pds, 100, 10);
    while next_seq(&mut relay) < seen {}
    pds.link().cut();
    pds.sql().execute(
        "DELETE FROM events WHERE seq > 4; SELECT setval('event_seq', 4); UPDATE firehose SET lineage = 'old'",
    );
    pds.link().restore();

    eventually("a write", || alice.create(post("after")).send().status == 200);
    let first = next_seq(&mut relay);
    assert!(first > 1_700_000_000_000_000);
    assert_eq!([seen, 4].map(|cursor| next_seq(&mut pds.subscribe_from(cursor))), [first; 2]);
}
