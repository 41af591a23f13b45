//! What bounds a connection bounds a stream.

use std::thread;

use super::{frames::*, stage::*};
use crate::harness::{Pds, eventually};

fn impatient() -> Host {
    Host::start(Pds::builder().env("ATOLL_CLIENT_TIMEOUT_SECONDS", 2).env("ATOLL_IDLE_TIMEOUT_SECONDS", 3600))
}

fn assert_serves(host: &Host) {
    eventually("an answer", || host.get("/health/ready").try_send().is_ok_and(|reply| reply.status == 200));
}

#[test]
fn a_body_without_a_length_is_held_to_the_size_and_time_limits() {
    let host = impatient();
    let mut client = Raw::connect(&host);
    client.send([post(1), frame(DATA, 0, 1, b"{")].concat());
    assert!(client.text().contains("RequestTimeout"));
    client.send([post(3), frame(DATA, 0, 3, &[b' '; 16_000]).repeat(30)].concat());
    assert!(client.text().contains("PayloadTooLarge"));
    client.send(get(5, "/health"));
    assert!(client.text().contains("ok"));
}

#[test]
fn endless_and_unfinished_headers_end_their_connection() {
    let host = impatient();
    let begin = |stream| frame(HEADERS, END_STREAM, stream, &head("GET", "/health"));
    let [mut endless, mut unfinished] = [(); 2].map(|()| Raw::connect(&host));
    unfinished.send(get(1, "/health"));
    unfinished.text();
    unfinished.send(begin(3));
    endless.send(begin(1));
    let more = frame(CONTINUATION, 0, 1, &field("x", &"y".repeat(10_000)));
    eventually("the endless headers to be cut", || endless.try_send(&more).is_err());
    assert!(unfinished.until(HEADERS).is_none());
    assert_serves(&host);
}

#[test]
fn pings_do_not_keep_an_idle_connection() {
    let host = Host::start(Pds::builder().env("ATOLL_IDLE_TIMEOUT_SECONDS", 1));
    let mut client = Raw::connect(&host);
    eventually("the connection to close", || {
        client.try_send(&frame(PING, 0, 0, &[0; 8])).is_err() || client.until(PING).is_none()
    });
}

#[test]
fn a_reply_that_gets_no_window_is_dropped() {
    let host = impatient();
    let (path, _) = blob_of(&host.sign_up("alice.test"), 1 << 20);
    let [mut none, mut some, mut short] = [0, 1000, 1].map(|window| Raw::with_window(&host, window));
    none.send(get(1, &path));
    some.send(get(1, &path));
    short.send(get(1, "/health"));
    assert_eq!(none.until(RESET).unwrap().stream, 1);
    assert_eq!(some.until(RESET).unwrap().stream, 1);
    some.send(get(3, "/health"));
    assert!(some.text().contains("ok"));
    assert!(short.until(RESET).is_none());
}

#[test]
fn streams_count_towards_the_connection_limit_and_stalled_ones_give_way() {
    let builder = Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_MAX_CONNECTIONS", 10);
    let host = Host::start(builder.env("ATOLL_CLIENT_TIMEOUT_SECONDS", 3600));
    let mut client = Raw::connect(&host);
    client.send((0..100).flat_map(|n| post(2 * n + 1)).collect());
    (0..90).for_each(|_| assert!(client.text().contains("too many connections")));
    assert_serves(&host);
}

#[test]
fn rapid_resets_and_floods_of_frames_keep_neither_the_core_nor_memory() {
    let host = Host::start(Pds::builder().env("ATOLL_THREADS", 1));
    let before = host.process().memory();
    let mut resetting = Raw::connect(&host);
    let mut streams = (1..).step_by(2);
    eventually("the resetting client to be dropped", || {
        let pair = |stream| [get(stream, "/health/ready"), frame(RESET, 0, stream, &[0, 0, 0, 8])].concat();
        resetting.try_send(&streams.by_ref().take(1000).flat_map(pair).collect::<Vec<_>>()).is_err()
    });
    // Frames of an unknown kind are ignored, so nothing holds their sender back.
    let (mut flooding, flood) = (Raw::connect(&host), frame(0xee, 0, 0, b"").repeat(10_000));
    flooding.send(flood.clone());
    thread::spawn(move || while flooding.try_send(&flood).is_ok() {});
    (0..3).for_each(|_| assert_serves(&host));
    assert!(host.process().memory().saturating_sub(before) < 32 << 20);
}

#[test]
#[ignore = "heavy"]
fn stalled_downloads_on_streams_are_as_few_as_on_connections() {
    let host = Host::start(Pds::builder().env("ATOLL_THREADS", 1).env("ATOLL_CLIENT_TIMEOUT_SECONDS", 3600));
    let (path, content) = blob_of(&host.sign_up("alice.test"), 16 << 20);
    let before = host.process().memory();
    let mut crowd = Vec::new();
    for _ in 0..10 {
        let mut client = Raw::with_window(&host, 1);
        client.send((0..100).flat_map(|n| get(2 * n + 1, &path)).collect());
        (0..100).for_each(|_| drop(client.until(HEADERS).unwrap()));
        crowd.push(client);
        // Age is counted in whole seconds.
        if crowd.len() == 1 {
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
    }
    // They have asked for 16 GB. All but 512 are reset, the oldest first.
    (0..100).for_each(|_| drop(crowd[0].until(RESET).unwrap()));
    let growth = host.process().memory().saturating_sub(before);
    println!("memory grew by {} MiB", growth >> 20);
    assert!(growth < 256 << 20);
    assert!(host.http2().get(&format!("https://localhost{path}")).body() == &content);
}
