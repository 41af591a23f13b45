//! Decides which process runs an instance's PostgreSQL, and keeps it running.
//!
//! The process that starts the cluster owns it; commands that find it running are its guests. An owner waits for its
//! guests before it stops the cluster. A server is never a guest: it waits for a command that came first.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::postgres::{FAST_SHUTDOWN, Home, Postgres};
use super::{Role, acquired, open_private, wait_until};

/// The longest wait for crash recovery, for a final checkpoint, or for another process to finish with the cluster.
const CLUSTER_WAIT_MAX: Duration = Duration::from_secs(300);
const WATCH_EVERY: Duration = Duration::from_millis(250);

/// A running cluster. Dropping it stops the cluster if this process started it.
pub struct Cluster {
    home: Arc<Home>,
    guests: File,
    supervisor: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Cluster {
    pub(super) fn open(dir: &Path, role: Role, parameters: Vec<String>) -> io::Result<Self> {
        let home = Arc::new(Home::open(dir)?);
        let guests = open_private(&dir.join("guests.lock"))?;
        let mut cluster = Self { home, guests, supervisor: None };
        let mut owner = false;
        let mut settle = || {
            owner = cluster.home.try_lock()?;
            Ok(owner || role == Role::Command && cluster.attach()?)
        };
        if !wait_until(Duration::from_secs(2), &mut settle)? {
            // The log has not started yet: its settings are read later.
            eprintln!("atoll: waiting for another process to finish with the private PostgreSQL");
            if !wait_until(CLUSTER_WAIT_MAX, settle)? {
                let message = format!("another process is still using the PostgreSQL cluster in {}", dir.display());
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
        }
        if owner {
            cluster.start(Postgres::prepare(&cluster.home, dir.join("postgres.log"), parameters)?)?;
        }
        Ok(cluster)
    }

    /// The connection URL. It works in this process only, and for as long as this value lives.
    pub fn url(&self) -> String {
        self.home.url()
    }

    /// The settings that come with a private cluster. It serves one machine, so blobs can be plain files.
    pub fn defaults(&self) -> [(String, String); 2] {
        [("DATABASE_URL".to_owned(), self.url()), ("ATOLL_BLOB_STORAGE".to_owned(), "disk".to_owned())]
    }

    fn attach(&self) -> io::Result<bool> {
        let attached = acquired(self.guests.try_lock_shared())? && self.home.accepts_connections();
        if !attached {
            self.guests.unlock()?;
        }
        Ok(attached)
    }

    fn start(&mut self, postgres: Postgres) -> io::Result<()> {
        let home = Arc::clone(&self.home);
        let (stop, stopped) = mpsc::channel();
        let (report, outcome) = mpsc::channel();
        // PostgreSQL's life is tied to the thread that spawns it.
        let thread = thread::Builder::new().name("postgres".into()).spawn(move || match launch(&postgres, &home) {
            Ok(server) => {
                let _ = report.send(Ok(()));
                supervise(server, &postgres, &home, &stopped);
            }
            Err(error) => drop(report.send(Err(error))),
        })?;
        self.supervisor = Some((stop, thread));
        outcome.recv().map_err(io::Error::other)?
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.supervisor.take() else { return };
        if !acquired(self.guests.try_lock()).unwrap_or(true) {
            tracing::info!("waiting for commands to finish with the private PostgreSQL");
            let _ = wait_until(CLUSTER_WAIT_MAX, || acquired(self.guests.try_lock()));
        }
        drop(stop);
        let _ = thread.join();
    }
}

/// A server process, shut down on drop.
struct Server(Child);

impl Server {
    fn has_exited(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        for signal in [FAST_SHUTDOWN, Signal::QUIT] {
            if !self.has_exited() {
                let _ = kill_process(Pid::from_child(&self.0), signal);
                let _ = wait_until(CLUSTER_WAIT_MAX, || Ok(self.has_exited()));
            }
        }
    }
}

fn launch(postgres: &Postgres, home: &Home) -> io::Result<Server> {
    let mut server = Server(postgres.spawn(home)?);
    let settled = wait_until(CLUSTER_WAIT_MAX, || Ok(server.has_exited() || home.accepts_connections()))?;
    if settled && !server.has_exited() { Ok(server) } else { Err(postgres.failure("did not start")) }
}

fn supervise(mut server: Server, postgres: &Postgres, home: &Home, stopped: &Receiver<()>) {
    let mut pause = WATCH_EVERY;
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        if !server.has_exited() {
            continue;
        }
        tracing::warn!("the private PostgreSQL has stopped; starting it again");
        match launch(postgres, home) {
            Ok(restarted) => (server, pause) = (restarted, WATCH_EVERY),
            Err(error) => {
                tracing::error!("{error}");
                pause = (pause * 2).min(Duration::from_secs(10));
            }
        }
    }
}
