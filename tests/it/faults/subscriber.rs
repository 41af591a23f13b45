//! A relay that goes on from its cursor at the other node whenever its stream ends.

use std::{
    sync::atomic::{AtomicI64, Ordering::SeqCst},
    thread::sleep,
    time::Duration,
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    trial::{Trial, write_rate},
    writer::MARK,
};
use crate::harness::{Commit, Frame, Op, text};

#[derive(Default)]
pub struct Subscriber {
    pub cursor: AtomicI64,
    /// Each frame's number and hash.
    pub frames: Mutex<Vec<(i64, [u8; 32])>>,
    /// The first subscriber also verifies commits, and keeps what they did.
    pub steps: Mutex<Vec<Step>>,
    pub deletions: AtomicI64,
}

/// A `#commit` that is well signed and inverts, or a `#sync` that is well signed.
pub struct Step {
    pub seq: i64,
    pub commit: Commit,
    /// The revision and the tree root that a `#commit` follows.
    pub follows: Option<(String, String)>,
    /// With the mark of the record that each writes.
    pub ops: Vec<(Op, Option<String>)>,
}

impl Subscriber {
    /// The third subscriber also changes nodes of its own accord, a few times a second.
    pub fn run(&self, trial: &Trial, number: usize) {
        let stay = if number == 2 { 25.max(write_rate() as usize / 5) } else { usize::MAX };
        for node in trial.nodes.iter().cycle().skip(number).take_while(|_| !trial.is_over()) {
            let Some(mut firehose) = node.try_resume(self.cursor.load(SeqCst)) else {
                sleep(Duration::from_millis(50));
                continue;
            };
            trial.hang_up_at_end(number, firehose.socket.get_ref());
            for frame in std::iter::from_fn(|| firehose.try_next()).take(stay) {
                self.take(trial, &frame, number == 0);
            }
        }
    }

    fn take(&self, trial: &Trial, frame: &Frame, verifies: bool) {
        let Some(seq) = frame.body["seq"].as_i64() else {
            return trial.find(format!("a subscriber was told {}", frame.body));
        };
        let did = text(frame.body.get("repo").unwrap_or(&frame.body["did"]));
        // A deletion takes the account's frames out of replay, so subscribers differ in how many they saw.
        if trial.is_doomed(&did) {
            self.deletions.fetch_add((frame.body["status"] == "deleted").into(), SeqCst);
        } else {
            self.frames.lock().push((seq, Sha256::digest(&frame.bytes).into()));
            if verifies && let Some(step) = trial.verified(format!("event {seq}"), || step(trial, seq, &did, frame)) {
                self.steps.lock().extend(step);
            }
        }
        self.cursor.store(seq, SeqCst);
    }
}

fn step(trial: &Trial, seq: i64, did: &str, frame: &Frame) -> Option<Step> {
    let key = &trial.repos.iter().find(|repo| repo.account.did == did).unwrap().key;
    match frame.kind.as_str() {
        "#sync" => Some(Step { seq, commit: frame.blocks().commit(key), follows: None, ops: Vec::new() }),
        "#commit" => {
            let event = frame.commit();
            let mark = |op: &Op| op.cid.map(|cid| text(&event.blocks.json(cid)[MARK]));
            let ops = event.ops.iter().map(|op| (op.clone(), mark(op))).collect();
            let follows = event.since.clone().zip(event.prev_data.map(|root| root.to_string()));
            Some(Step { seq, commit: event.verify(key), follows, ops })
        }
        _ => None,
    }
}
