//! One greedy client against a node, while another goes on working. The full sizes are meant for a release build.
//!
//! ```ignore
//! let stage = Stage::start(Pds::builder());
//! let tally = stage.withstands(Crowd::of(1000, stage.greedy.upload("text/plain", bytes)).sending_slowly());
//! assert!(tally.answered > 0);
//! ```

mod bodies;
mod crowd;
mod downloads;
mod mixed;
mod reads;
mod replay;
mod transfers;

use std::{
    ops::Deref,
    panic::resume_unwind,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use crowd::{Crowd, Tally};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    blobs::{self, NOTE},
    harness::{Account, Builder, Pds, Request, eventually, json},
    https::stage::Host,
};

const MEMORY_MAX: u64 = 512_000_000;
/// What caches and the allocator may keep afterwards.
const MEMORY_KEPT_MAX: u64 = 96 << 20;

/// A node with two accounts. Crowds come from `crowd::ADDRESS`, and all other requests from 127.0.0.1.
struct Stage {
    host: Host,
    greedy: Account,
    other: Account,
    /// What the other client sends over and over. Each must get a 200 at the first try.
    errands: Vec<Request>,
}

impl Stage {
    fn start(builder: Builder) -> Self {
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
        // Development mode would exempt all of loopback, and so the crowds too.
        let builder = builder.env_unless_set("ATOLL_RATE_LIMIT_BYPASS_CIDRS", "127.0.0.1/32");
        let host = Host::start(builder.env("ATOLL_METRICS_ENABLED", true));
        let pds = &host.pds;
        let greedy = pds.sign_up("greedy.test");
        let other = pds.sign_up("other.test");
        // Large enough to need some of the memory budget.
        let picture = blobs::content(1, 100_000);
        let blob = blobs::publish(&other, "picture", &picture);
        let errands = vec![
            pds.get("/health"),
            pds.get("/health/ready"),
            other.create(json!({ "$type": NOTE })),
            other.get_record(NOTE, "picture"),
            other.upload("application/octet-stream", picture),
            blobs::fetch(pds, &other, &blob),
            pds.query("com.atproto.sync.getRepo", &[("did", &other.did)]),
        ];
        Self { host, greedy, other, errands }
    }

    fn withstands(&self, crowd: Crowd) -> Tally {
        self.withstands_while(|| crowd.send(self))
    }

    /// Runs `greed`. Meanwhile the node must stay small and run every errand, and afterwards give everything back.
    fn withstands_while<T: Send>(&self, greed: impl FnOnce() -> T + Send) -> T {
        let before = self.process().memory();
        let is_over = AtomicBool::new(false);
        let mut peak = before;
        let outcome = thread::scope(|scope| {
            let greedy = scope.spawn(greed);
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    self.errands.iter().for_each(|errand| drop(errand.bytes()));
                    // The pace of a client that keeps within its rate limits.
                    thread::sleep(Duration::from_millis(200));
                }
            });
            while !greedy.is_finished() {
                peak = peak.max(self.process().memory());
                thread::sleep(Duration::from_millis(10));
            }
            is_over.store(true, SeqCst);
            greedy.join().unwrap_or_else(|panic| resume_unwind(panic))
        });
        println!("memory rose from {} to {} MB", before / 1_000_000, peak / 1_000_000);
        assert!(peak < MEMORY_MAX);
        eventually("the budgets to be given back", || {
            let metrics = self.admin().get("/metrics").send().text();
            ["memory_budget", "spool"].iter().all(|name| metrics.contains(&format!("atoll_{name}_used_bytes 0\n")))
        });
        eventually("the memory to come back", || self.process().memory() < before + MEMORY_KEPT_MAX);
        outcome
    }
}

impl Deref for Stage {
    type Target = Pds;

    fn deref(&self) -> &Pds {
        &self.host
    }
}
