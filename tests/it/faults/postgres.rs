//! A PostgreSQL primary and its synchronous standby, with fsync on. They swap roles at each failover.

use std::{array, fs, path::PathBuf, process::Command};

use atoll::dev::{Cluster, Instance, Role};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::harness::{Link, RUNTIME, Sql, eventually, run, scratch};

const PARAMETERS: [&str; 9] = [
    "fsync=on",
    "synchronous_standby_names=*",
    "shared_buffers=32MB",
    "max_connections=200",
    "max_wal_size=128MB",
    "min_wal_size=32MB",
    "wal_keep_size=128MB",
    "wal_retrieve_retry_interval=100ms",
    // Each crash resets the statistics that call for a vacuum, so it has to look often.
    "autovacuum_naptime=2s",
];

/// A place for a server, and the links that lead to it.
struct Machine {
    cluster: Option<Cluster>,
    /// One for each node.
    clients: [Link; 2],
    replication: Link,
    folder: TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = scratch();
        let link = || Link::to_socket(folder.path().join("postgres/.s.PGSQL.5432"));
        Self { cluster: None, clients: array::from_fn(|_| link()), replication: link(), folder }
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("postgres/data")
    }

    fn start(&mut self) {
        let instance = Instance::open(self.folder.path(), Role::Server).unwrap();
        self.cluster = Some(instance.postgres_with(&PARAMETERS).unwrap());
    }

    fn url(&self) -> String {
        self.cluster.as_ref().unwrap().url()
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.clients.iter().chain([&self.replication])
    }

    /// Kills all of the server's processes at once. The cluster starts it again by itself.
    fn kill(&self) {
        let postmaster = fs::read_to_string(self.data().join("postmaster.pid")).unwrap();
        let postmaster = postmaster.lines().next().unwrap();
        let signal = |id: &str, signal| kill_process(Pid::from_raw(id.parse().unwrap()).unwrap(), signal);
        // A stopped parent neither forks nor reaps, so the ids of its children stay theirs.
        signal(postmaster, Signal::STOP).unwrap();
        eventually("PostgreSQL to stop", || status(postmaster, "State:").is_some_and(|state| state.starts_with('T')));
        let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let children: Vec<_> = ids.filter(|id| status(id, "PPid:").as_deref() == Some(postmaster)).collect();
        for id in children.iter().map(String::as_str).chain([postmaster]) {
            signal(id, Signal::KILL).unwrap();
        }
    }

    fn wait_until_up(&self) {
        let url = self.url();
        let connect = || RUNTIME.block_on(tokio_postgres::connect(&url, tokio_postgres::NoTls));
        eventually("PostgreSQL to recover", || connect().is_ok());
    }
}

fn status(process: &str, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(field))?.trim().to_owned())
}

pub struct Postgres {
    machines: [Machine; 2],
    primary: usize,
}

impl Postgres {
    /// The primary is the second host of `url`, so that a node has to pass over a standby from the start.
    pub fn start() -> Self {
        let mut postgres = Self { machines: array::from_fn(|_| Machine::new()), primary: 1 };
        postgres.machines[1].start();
        postgres.make_standby();
        postgres
    }

    /// Both hosts, through the links of one node.
    pub fn url(&self, node: usize) -> String {
        let [first, second] = self.machines.each_ref().map(|machine| machine.clients[node].port);
        format!("postgres://atoll@127.0.0.1:{first},127.0.0.1:{second}/postgres")
    }

    /// A session on the primary, past the links.
    pub fn sql(&self) -> Sql {
        Sql::connect(&self.primary().url())
    }

    /// Between a node and the primary.
    pub fn link(&self, node: usize) -> &Link {
        &self.primary().clients[node]
    }

    /// Between the standby and the primary.
    pub fn replication(&self) -> &Link {
        &self.primary().replication
    }

    pub fn crash(&self) {
        self.primary().kill();
        self.primary().wait_until_up();
        self.wait_for_standby();
    }

    /// Fences and kills the primary, promotes the standby, and gives that a standby of its own.
    pub fn fail_over(&mut self) {
        self.primary().links().for_each(Link::cut);
        self.primary().kill();
        self.primary = 1 - self.primary;
        assert!(self.sql().value::<bool>("SELECT pg_promote()", &[]), "the standby was not promoted");
        let lost = &mut self.machines[1 - self.primary];
        // Only a server that stops in good order frees its shared memory.
        lost.wait_until_up();
        lost.cluster = None;
        fs::remove_dir_all(lost.folder.path().join("postgres")).unwrap();
        self.make_standby();
    }

    /// Waits until the standby has all that the primary has written so far.
    pub fn wait_for_standby(&self) {
        let sql = self.sql();
        let written: String = sql.value("SELECT pg_current_wal_flush_lsn()::text", &[]);
        let level = format!("pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= '{written}'");
        eventually("the standby to catch up", || sql.count(&level) > 0);
    }

    fn primary(&self) -> &Machine {
        &self.machines[self.primary]
    }

    fn make_standby(&mut self) {
        let programs: String = self.sql().value("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]);
        let source = format!("postgres://atoll@127.0.0.1:{}?sslmode=disable", self.replication().port);
        let standby = &mut self.machines[1 - self.primary];
        let mut copy = Command::new(format!("{programs}/pg_basebackup"));
        copy.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest", "--wal-method=fetch"]);
        copy.args(["--dbname", &source, "--pgdata"]).arg(standby.data());
        run(copy, "").succeeds();
        standby.start();
        standby.links().for_each(Link::restore);
        self.wait_for_standby();
    }
}
