//! A database that has gone back in time on the same timeline.

use super::*;

fn relay_at(relay: &Mock, seq: i64) {
    relay.answer(move |_| Reply::json(200, json!({ "status": "active", "seq": seq })));
}

fn newest(sql: &Sql) -> i64 {
    sql.value("SELECT max(seq) FROM events", &[])
}

#[test]
fn a_disk_snapshot_that_is_started_again_reuses_no_number_and_relays_are_put_right() {
    let (disk, snapshot, relay) = (scratch(), scratch(), Mock::start(|_| Reply::status(500)));
    let (cluster, url) = start_postgres(disk.path(), &[]);
    let mut pds = Pds::on(&url).start();
    let (alice, sql) = (pds.sign_up("alice.test"), Sql::connect(&url));
    let lineage: String = sql.value("SELECT lineage FROM firehose", &[]);
    // Started as it is, this copy replays its log as after a crash, and stays on its timeline.
    base_backup(&url, snapshot.path());

    let lost_rev = (0..40).map(|_| text(&alice.create(post("lost")).ok()["commit"]["rev"])).max().unwrap();
    let cursor = newest(&sql);
    relay_at(&relay, cursor);
    pds.stop();
    drop((sql, cluster));

    let (_cluster, url) = start_postgres(snapshot.path(), &[]);
    pds.set("DATABASE_URL", &url).restart();
    alice.create(post("after")).ok();
    let sql = Sql::connect(&url);
    assert!(newest(&sql) > cursor);
    assert_eq!(sql.value::<String>("SELECT lineage FROM firehose", &[]), lineage);

    let did = pds.query("com.atproto.server.describeServer", &[]).ok()["did"].take();
    pds.set("ATOLL_PDS_DID", text(&did)).set("ATOLL_PUBLIC_URL", format!("https://{HOSTNAME}"));
    pds.set("ATOLL_RELAY_URLS", &relay.url).restart();
    pds.wait_for_log("a relay has seen commits that were lost");
    assert!(text(&pds.subscribe_from(cursor).next_of("#sync").body["rev"]) > lost_rev);
    assert_eq!(alice.export().texts(), ["after"]);
}

#[test]
fn a_crash_that_lost_nothing_announces_nothing_whatever_strangers_say() {
    let relay = Mock::start(|_| Reply::status(500));
    let mut pds = with_relays([&relay]).start();
    let (alice, sql) = (pds.sign_up("alice.test"), pds.sql());
    let cursor = newest(&sql);
    relay_at(&relay, cursor);
    pds.stop();
    sql.execute("TRUNCATE crash_marker");
    pds.restart();
    relay.next_request();

    alice.create(post("after")).ok();
    for _ in 0..2 {
        assert_eq!(pds.subscribe_from(cursor + 5).kinds(1), ["#commit"]);
    }
    assert_eq!(relay.requests().len(), 2, "once for the crash, and once for both strangers");
    assert!(newest(&sql) > 1_700_000_000_000_000);
    assert_eq!((sql.count("owed_announcements"), sql.count("events WHERE kind = 2")), (0, 1));
}

#[test]
fn a_relay_that_comes_back_with_a_future_cursor_is_served_and_put_right() {
    let relay = Mock::start(|_| Reply::status(500));
    let pds = with_relays([&relay]).start();
    pds.sign_up("alice.test");
    assert_eq!(pds.subscribe_from(1 << 52).next_frame().body["error"], "FutureCursor");
    relay_at(&relay, 1000);
    assert_eq!(pds.subscribe_from(1000).kinds(3), ["#identity", "#account", "#sync"]);
}

#[test]
fn the_announcer_notices_a_future_cursor() {
    let relay = Mock::start(|_| Reply::status(500));
    let mut pds = with_relays([&relay]).start();
    pds.sign_up("alice.test");
    relay_at(&relay, 1000);
    pds.set("ATOLL_RELAY_CRAWL_ENABLED", true).set("ATOLL_WORKER_START_DELAY_SECONDS", 0).restart();
    let sql = pds.sql();
    eventually("an announcement", || sql.count("events WHERE kind = 2 AND seq > 1000") == 1);
}
