//! One run: writers, subscribers and pruning go on while a test does its worst, and then all of it is checked.

use std::{
    collections::BTreeMap,
    fmt::Display,
    net::{Shutdown, TcpStream},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    check,
    subscriber::Subscriber,
    writer::{Attempt, Outcome, Repo, Writer},
};
use crate::harness::{Client, Pds, Sql, eventually, json};

/// The last of them is deleted while it is being written to.
const REPOS: usize = 5;
const WRITERS: usize = 3 * REPOS;
/// These only put, as fast as `ATOLL_TEST_WRITE_RATE` asks of them together.
const STEADY_WRITERS: usize = 160;
/// Between one writer's requests, which leaves the machine room for the faults.
const PAUSE: Duration = Duration::from_millis(200);
const DELETION_AFTER: u64 = 100;

pub fn write_rate() -> u64 {
    super::setting("ATOLL_TEST_WRITE_RATE", 0)
}

fn writers() -> usize {
    WRITERS + if write_rate() > 0 { STEADY_WRITERS } else { 0 }
}

pub struct Trial {
    pub seed: u64,
    pub nodes: [Client; 2],
    pub repos: [Repo; REPOS],
    pub subscribers: [Subscriber; 3],
    pub attempts: Mutex<Vec<Attempt>>,
    /// What the maintenance commands have removed, by command.
    pub pruned: Mutex<BTreeMap<&'static str, u64>>,
    acknowledged: AtomicU64,
    /// For each writer, the last event from before its current request.
    busy_since: [AtomicI64; WRITERS + STEADY_WRITERS],
    is_deleted: AtomicBool,
    is_ending: AtomicBool,
    /// The subscribers' sockets, until the run is over.
    sockets: Mutex<Option<BTreeMap<usize, TcpStream>>>,
    findings: Mutex<Vec<String>>,
    /// Has the first node's settings, for commands.
    operator: Pds,
}

impl Trial {
    pub fn new(seed: u64, nodes: [&Pds; 2]) -> Self {
        Self {
            seed,
            nodes: nodes.map(|node| Client::new(&node.url)),
            repos: std::array::from_fn(|n| Repo::new(nodes[n % 2].sign_up(&format!("writer{n}.test")))),
            subscribers: Default::default(),
            attempts: Mutex::default(),
            pruned: Mutex::default(),
            acknowledged: 0.into(),
            busy_since: std::array::from_fn(|number| if number < writers() { 0 } else { i64::MAX }.into()),
            is_deleted: false.into(),
            is_ending: false.into(),
            sockets: Mutex::new(Some(BTreeMap::new())),
            findings: Mutex::default(),
            operator: nodes[0].node().data_dir(&nodes[0].dir).stopped(),
        }
    }

    /// Returns the broken promises. `faults` must leave everything mended, and gives a session on the database.
    pub fn run(&self, faults: impl FnOnce() -> Sql) -> Vec<String> {
        thread::scope(|scope| {
            let _end = End(self);
            for (number, subscriber) in self.subscribers.iter().enumerate() {
                scope.spawn(move || subscriber.run(self, number));
            }
            let mut clients: Vec<_> = (0..writers()).map(|number| scope.spawn(move || self.write(number))).collect();
            clients.extend([scope.spawn(|| self.prune()), scope.spawn(|| self.delete_account())]);
            let sql = faults();
            self.is_ending.store(true, SeqCst);
            clients.into_iter().for_each(|client| client.join().unwrap());
            for (number, repo) in self.survivors().iter().enumerate() {
                let mut writer = Writer::new(self, repo, writers() + number);
                eventually("a last write", || writer.conclude());
            }
            let newest = sql.value("SELECT max(seq) FROM events", &[]);
            eventually("the subscribers to catch up", || self.seen_by_all() >= newest);
            check::everything(self, &sql);
        });
        self.findings.lock().clone()
    }

    /// Returns how many were acknowledged in a second meanwhile.
    #[track_caller]
    pub fn wait_for_writes(&self, count: u64) -> f64 {
        let (started, before) = (Instant::now(), self.acknowledged.load(SeqCst));
        let goal = before + count;
        eventually("writes to be acknowledged", || self.acknowledged.load(SeqCst) >= goal);
        (self.acknowledged.load(SeqCst) - before) as f64 / started.elapsed().as_secs_f64()
    }

    /// Nothing younger than an hour can be pruned. So this makes old whatever an hour would have left behind: all that
    /// subscribers have seen and that no request under way can have written.
    pub fn age(&self, sql: &Sql) {
        let settled = self.busy_since.iter().map(|seq| seq.load(SeqCst)).min().unwrap().min(self.seen_by_all());
        let young = "created_at > now() - interval '1 hour'";
        let earlier = "created_at = created_at - interval '2 hours'";
        for (table, change, rows) in [
            ("events", earlier, &*format!("{young} AND seq <= {settled}")),
            ("commits", earlier, young),
            ("record_versions", "rev = 0", "released AND rev > 0"),
        ] {
            let rows = format!("SELECT ctid FROM {table} WHERE {rows} FOR NO KEY UPDATE SKIP LOCKED");
            sql.execute(&format!("UPDATE {table} SET {change} WHERE ctid = ANY (ARRAY({rows}))"));
        }
    }

    pub fn survivors(&self) -> &[Repo] {
        &self.repos[..REPOS - 1]
    }

    pub fn is_doomed(&self, did: &str) -> bool {
        self.repos[REPOS - 1].account.did == did
    }

    pub fn seen_by_all(&self) -> i64 {
        self.subscribers.iter().map(|subscriber| subscriber.cursor.load(SeqCst)).min().unwrap()
    }

    pub fn note(&self, attempt: Attempt) {
        self.acknowledged.fetch_add(matches!(attempt.outcome, Outcome::Acknowledged(_)).into(), SeqCst);
        self.attempts.lock().push(attempt);
    }

    pub fn find(&self, finding: String) {
        self.findings.lock().push(finding);
    }

    /// Makes a finding of a verifier's panic.
    pub fn verified<T>(&self, what: impl Display, verify: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(verify));
        outcome.map_err(|why| self.find(format!("{what} does not verify: {:?}", why.downcast_ref::<String>()))).ok()
    }

    pub fn is_over(&self) -> bool {
        self.sockets.lock().is_none()
    }

    pub fn hang_up_at_end(&self, subscriber: usize, socket: &TcpStream) {
        match &mut *self.sockets.lock() {
            Some(sockets) => drop(sockets.insert(subscriber, socket.try_clone().unwrap())),
            None => drop(socket.shutdown(Shutdown::Both)),
        }
    }

    fn write(&self, number: usize) {
        let is_steady = number >= WRITERS;
        let repo = &self.repos[number % if is_steady { REPOS - 1 } else { REPOS }];
        let mut writer = Writer::new(self, repo, number);
        let is_gone = || self.is_doomed(&repo.account.did) && self.is_deleted.load(SeqCst);
        while !self.is_ending.load(SeqCst) && !is_gone() {
            self.busy_since[number].store(self.seen_by_all(), SeqCst);
            if is_steady {
                let next = Instant::now() + Duration::from_secs(STEADY_WRITERS as u64) / write_rate() as u32;
                writer.put();
                sleep(next.saturating_duration_since(Instant::now()));
            } else {
                writer.write();
                sleep(PAUSE);
            }
        }
        self.busy_since[number].store(i64::MAX, SeqCst);
    }

    fn delete_account(&self) {
        while self.acknowledged.load(SeqCst) < DELETION_AFTER && !self.is_ending.load(SeqCst) {
            sleep(PAUSE);
        }
        let node = self.nodes[0].with_basic("admin", self.operator.variable("ATOLL_ADMIN_PASSWORD"));
        let input = json!({ "did": self.repos[REPOS - 1].account.did });
        let delete = node.procedure("com.atproto.admin.deleteAccount", input);
        while !self.is_over() && !delete.try_send().is_ok_and(|reply| ![429, 503].contains(&reply.status)) {
            sleep(PAUSE);
        }
        self.is_deleted.store(true, SeqCst);
    }

    /// The commands may fail, but only in good order.
    fn prune(&self) {
        let hour = ["--retention-seconds", "3600"];
        let mut commands = vec![
            ("blocks", vec!["prune", "--limit", "1000"]),
            ("blobs", vec!["collect", "--limit", "100"]),
            ("events", [&["prune"], &hour[..]].concat()),
        ];
        let revisions = self.survivors().iter().map(|repo| [&["prune", &repo.account.did], &hour[..]].concat());
        commands.extend(revisions.map(|args| ("revisions", args)));
        for (group, args) in commands.iter().cycle().take_while(|_| !self.is_ending.load(SeqCst)) {
            let output = self.operator.cli(&[&[*group], &args[..]].concat());
            if output.status.success() {
                let counts = output.json();
                let count = counts.get("pruned").unwrap_or(&counts["deleted"]).as_u64().unwrap();
                *self.pruned.lock().entry(group).or_default() += count;
            } else {
                output.fails("");
            }
            // Each command starts a process and its connections, which takes the time of a hundred writes.
            sleep(if write_rate() > 0 { 3 * PAUSE } else { PAUSE });
        }
    }
}

/// Lets every thread of the run end, after a failure too.
struct End<'a>(&'a Trial);

impl Drop for End<'_> {
    fn drop(&mut self) {
        self.0.is_ending.store(true, SeqCst);
        for socket in self.0.sockets.lock().take().unwrap_or_default().values() {
            drop(socket.shutdown(Shutdown::Both));
        }
    }
}
