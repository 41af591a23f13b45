//! Subscribers that read the firehose from its start.

use std::{
    io::{ErrorKind, Read},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use super::Stage;
use crate::{
    firehose::{pad, set_takedown},
    harness::{Pds, post},
};

const SUBSCRIBERS: usize = 1000;
const EVENT_BYTES: usize = 10_000;
const EVENTS: usize = 2000;

#[test]
#[ignore = "heavy"]
fn a_thousand_replays_hold_up_neither_a_live_relay_nor_another_replay() {
    let stage = Stage::start(Pds::builder());
    let spammers = ["a", "b", "c", "d", "e"].map(|name| stage.sign_up(&format!("spammer-{name}.test")));
    let last = pad(&stage, EVENTS as i32, EVENT_BYTES);
    let mut relay = stage.subscribe();
    let received = AtomicUsize::new(0);

    let others = || {
        for spammer in &spammers {
            spammer.create(post("spam")).ok();
            set_takedown(&stage, &spammer.did, true);
            assert_eq!(relay.next_of("#account").body["did"], spammer.did);
            stage.other.create(post("news")).ok();
            while relay.next_commit().repo != stage.other.did {}
        }
        // Behind an exempt address, another cursor is another client.
        let (mut replay, before) = (stage.subscribe_from(1), received.load(Relaxed));
        while replay.seq < last {
            replay.next_frame();
        }
        // If each subscriber had a turn, each would have read as much meanwhile.
        assert!(received.load(Relaxed) - before < SUBSCRIBERS * EVENTS * EVENT_BYTES / 4);
    };
    stage.withstands_while(|| {
        let crowd: Vec<_> = (0..SUBSCRIBERS).map(|_| stage.subscribe_from(0).socket.into_inner()).collect();
        crowd.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        thread::scope(|scope| {
            let others = scope.spawn(others);
            let mut buffer = vec![0; 1 << 20];
            while !others.is_finished() {
                for mut socket in &crowd {
                    match socket.read(&mut buffer) {
                        Ok(bytes) => _ = received.fetch_add(bytes, Relaxed),
                        Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
                    }
                }
                thread::sleep(Duration::from_millis(10));
            }
        });
    });
    assert!(received.into_inner() > 0);
}
