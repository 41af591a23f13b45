use tungstenite::Message;

use super::{age, expect_outdated, next_seq, pad, set_takedown};
use crate::harness::*;

#[test]
fn frames_leave_out_what_is_absent() {
    let pds = Pds::start();
    let mut firehose = pds.subscribe();
    let alice = pds.sign_up("alice.test");
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    let frames = [(); 5].map(|()| firehose.next_frame());
    let keys = |frame: &Frame| {
        format!("{} {}", frame.kind, frame.body.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" "))
    };
    assert_eq!(
        frames.each_ref().map(keys),
        [
            "#identity did handle seq time",
            "#account active did seq time",
            "#commit blobs blocks commit ops rebase repo rev seq since time tooBig",
            "#sync blocks did rev seq time",
            "#account active did seq status time",
        ]
    );
    assert_eq!(
        frames[3].blocks().commit(&Key::of_document(&pds.plc().get(&format!("/{}", alice.did)).ok())).rev,
        frames[2].body["rev"]
    );
}

#[test]
fn replay_runs_from_the_table_into_the_ring_without_a_seam() {
    let pds = Pds::builder().env("ATOLL_FIREHOSE_BUFFER_BYTES", 4096).start();
    let mut live = pds.subscribe();
    pad(&pds, 1500, 1000);
    let mut replay = pds.subscribe_from(0);
    let last = pad(&pds, 1500, 10);
    for seq in 1..=last {
        let frame = live.next_frame();
        assert_eq!(frame.body["seq"], seq);
        assert!(frame.bytes == replay.next_frame().bytes);
    }
}

#[test]
fn a_stalled_commit_holds_back_later_numbers() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let other = pds.node().start();
    let mut far = other.subscribe();
    let slow = pds.sql();
    slow.execute("BEGIN; SELECT append_events('{0}', '{3}', ARRAY[body]) FROM events WHERE seq = 1");
    std::thread::scope(|threads| {
        threads.spawn(|| alice.create(post("second")).ok());
        slow.wait_until_blocking();
        slow.execute("COMMIT");
    });
    assert_eq!(far.kinds(2), ["#identity", "#commit"]);
}

#[test]
fn cursors_in_the_future_or_past_the_window_are_told_so() {
    let pds = Pds::start();
    pad(&pds, 100, 10);
    let mut future = pds.subscribe_from(101);
    assert_eq!(future.next_frame().body["error"], "FutureCursor");
    assert!(future.try_next().is_none());
    assert_eq!(future.close_code, Some(1008));
    assert_eq!(next_seq(&mut pds.subscribe_from(-1)), 1);
    assert_eq!(pds.try_subscribe("cursor=soon").unwrap_err(), 400);
    pds.query("com.atproto.sync.subscribeRepos", &[]).fails(400, "InvalidRequest").mentions("WebSocket");

    age(&pds, "seq <= 37");
    let mut old = pds.subscribe_from(36);
    expect_outdated(&mut old);
    assert_eq!(next_seq(&mut old), 38);
    for cursor in [0, 37] {
        assert_eq!(next_seq(&mut pds.subscribe_from(cursor)), 38);
    }
}

#[test]
fn a_takedown_withdraws_commits_from_replay_on_every_node_at_once() {
    let pds = Pds::start();
    let other = pds.node().start();
    let mut live = other.subscribe();
    let alice = pds.sign_up("alice.test");
    alice.create(post("withdrawn")).ok();
    assert_eq!(live.kinds(5)[4], "#commit");
    set_takedown(&pds, &alice.did, true);
    assert_eq!(other.subscribe_from(0).kinds(3), ["#identity", "#account", "#account"]);
    set_takedown(&pds, &alice.did, false);
    assert_eq!(
        other.subscribe_from(0).kinds(7),
        ["#identity", "#account", "#commit", "#sync", "#commit", "#account", "#account"]
    );
}

#[test]
fn the_ring_loses_only_what_is_withdrawn() {
    let pds = Pds::start();
    let mut live = pds.subscribe();
    let [alice, bob, carol] = ["alice.test", "bob.test", "carol.test"].map(|handle| pds.sign_up(handle));
    live.kinds(12);
    set_takedown(&pds, &alice.did, true);
    pds.admin().procedure("com.atproto.admin.deleteAccount", json!({ "did": carol.did })).ok();
    live.kinds(2);
    // From here on, Bob's events can come only from the ring.
    pds.sql().execute("DELETE FROM events WHERE seq BETWEEN 5 AND 8");
    let replayed = |count| {
        let mut replay = pds.subscribe_from(0);
        Vec::from_iter((0..count).map(|_| next_seq(&mut replay)))
    };
    assert_eq!(replayed(8), [1, 2, 5, 6, 7, 8, 13, 14]);
    set_takedown(&pds, &alice.did, false);
    bob.create(post("still here")).ok();
    assert_eq!(replayed(12), [1, 2, 3, 4, 5, 6, 7, 8, 13, 14, 15, 16]);
}

#[test]
fn a_commit_that_was_withdrawn_before_the_ring_had_it_comes_back_with_its_account() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let mut live = pds.subscribe_from(0);
    live.kinds(4);
    pds.sql().execute(
        "SELECT append_events(ARRAY[c.account_id, c.account_id], '{1,5}', ARRAY[c.body, a.body])
         FROM events c, events a WHERE c.seq = 3 AND a.seq = 2",
    );
    assert_eq!(next_seq(&mut live), 6);
    alice.procedure("com.atproto.server.deactivateAccount", json!({})).ok();
    assert_eq!(pds.subscribe_from(4).kinds(3), ["#commit", "#account", "#account"]);
}

#[test]
fn pings_are_answered_and_an_oversized_message_ends_the_stream() {
    let pds = Pds::start();
    let mut firehose = pds.subscribe();
    firehose.socket.send(Message::text("ignored")).unwrap();
    firehose.socket.send(Message::Ping("are you there".into())).unwrap();
    assert_eq!(firehose.socket.read().unwrap(), Message::Pong("are you there".into()));
    firehose.socket.send(Message::binary(vec![0; 20_000])).unwrap();
    assert!(firehose.try_next().is_none());
    assert_eq!(firehose.close_code, Some(1009));
}

#[test]
#[ignore = "waits for the server's own ping"]
fn a_quiet_stream_is_pinged() {
    let pds = Pds::start();
    assert!(pds.subscribe().socket.read().unwrap().is_ping());
}

#[test]
fn a_reader_is_dropped_only_when_both_far_behind_and_stalled() {
    let pds = Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 2).start();
    let mut stalled = pds.subscribe();
    // More than the socket's buffers hold.
    pad(&pds, 150, 100_000);
    let last = pad(&pds, 10_000, 10);
    let mut paused = pds.subscribe_from(last);
    let last = pad(&pds, 150, 100_000);
    pds.wait_for_log("too slow");

    assert_eq!(stalled.next_of("error").body["error"], "ConsumerTooSlow");
    while next_seq(&mut paused) < last {}
    let mut behind = pds.subscribe_from(150);
    while next_seq(&mut behind) < 10_150 {}
}

#[test]
fn frames_that_stalled_readers_keep_are_counted_and_the_furthest_behind_are_closed() {
    let pds = Pds::builder().env("ATOLL_MEMORY_BUDGET_BYTES", 16 << 20).env("ATOLL_FIREHOSE_BUFFER_BYTES", 24 << 20);
    let pds = pds.env("ATOLL_METRICS_ENABLED", true).start();
    let mut live = pds.subscribe();
    let mut advance = || {
        let last = pad(&pds, 230, 100_000);
        while next_seq(&mut live) < last {}
    };
    let is_budget_free = || pds.admin().get("/metrics").send().text().contains("atoll_memory_budget_used_bytes 0\n");
    advance();
    // Each stalls in another part of the ring, once its socket's buffers are full.
    let mut stalled = Vec::from_iter((0..12).map(|n| pds.subscribe_from(10 * n)));
    stalled.iter_mut().for_each(|reader| _ = next_seq(reader));
    advance();
    pds.wait_for_log("to free its frames");
    assert!(!is_budget_free());
    drop(stalled);
    eventually("the budget to be given back", is_budget_free);
    advance();
}

#[test]
fn a_reader_that_is_far_behind_and_slow_is_not_taken_for_a_stalled_one() {
    let pds = Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 3).start();
    pad(&pds, 1000, 10_000);
    let last = pad(&pds, 10_000, 10);
    let mut slow = pds.subscribe_from(0);
    socket2::SockRef::from(slow.socket.get_ref()).set_recv_buffer_size(64 << 10).unwrap();
    // For twice the timeout, too slowly for the kernel to take another write from the server.
    for _ in 0..120 {
        next_seq(&mut slow);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    while next_seq(&mut slow) < last {}
}

#[test]
fn connections_are_limited_per_address_and_per_node() {
    let limits =
        Pds::builder().env("ATOLL_FIREHOSE_MAX_CONNECTIONS", 3).env("ATOLL_FIREHOSE_MAX_CONNECTIONS_PER_IP", 2);
    let pds = limits.env("ATOLL_TRUSTED_PROXY_CIDRS", "127.0.0.1").start();
    let from = |address| pds.with_header("x-forwarded-for", address).try_subscribe("");
    let held = [from("2001:db8::1").unwrap(), from("2001:db8::2").unwrap()];
    assert_eq!(from("2001:db8::3").unwrap_err(), 429);
    let _third = from("192.0.2.1").unwrap();
    assert_eq!(from("192.0.2.2").unwrap_err(), 429);
    // Without a close frame.
    drop(held);
    eventually("the seats to be freed", || from("2001:db8::3").is_ok());
}
