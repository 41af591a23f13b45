//! CPU time and memory of processes, from `/proc`.

use std::fs;

/// The kernel reports CPU time in hundredths of a second.
const TICK_MICROS: f64 = 10_000.0;

/// Microseconds of CPU time.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Cpu {
    pub server: f64,
    /// The server's descendants, which for `atoll dev` are PostgreSQL, and a PostgreSQL that was started for it here.
    pub database: f64,
    /// The generator with its stand-ins.
    pub generator: f64,
}

impl Cpu {
    pub fn now(server: Option<u32>) -> Self {
        let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
        let all: Vec<Stat> = names.filter_map(|name| Stat::read(name.to_str()?.parse().ok()?)).collect();
        let own = |pid: u32| all.iter().find(|stat| stat.pid == pid).map_or(0.0, |stat| stat.own);
        let beside = all.iter().filter(|stat| stat.is_postgres && stat.parent == std::process::id());
        let database =
            server.map_or(0.0, |pid| descendants(&all, pid) + beside.map(|it| family(&all, it)).sum::<f64>());
        Self { server: server.map_or(0.0, own), database, generator: own(std::process::id()) }
    }

    /// Adds what was spent between two readings.
    pub fn add(&mut self, before: Self, after: Self) {
        self.server += after.server - before.server;
        self.database += after.database - before.database;
        self.generator += after.generator - before.generator;
    }

    pub fn per(self, count: f64) -> Self {
        Self { server: self.server / count, database: self.database / count, generator: self.generator / count }
    }
}

fn descendants(all: &[Stat], pid: u32) -> f64 {
    all.iter().filter(|stat| stat.parent == pid).map(|stat| family(all, stat)).sum()
}

fn family(all: &[Stat], head: &Stat) -> f64 {
    head.own + head.reaped + descendants(all, head.pid)
}

struct Stat {
    pid: u32,
    parent: u32,
    is_postgres: bool,
    own: f64,
    reaped: f64,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
        let micros = |index: usize| Some(fields.get(index)?.parse::<f64>().ok()? * TICK_MICROS);
        let (parent, is_postgres) = (fields.get(1)?.parse().ok()?, text.contains(" (postgres) "));
        Some(Self { pid, parent, is_postgres, own: micros(11)? + micros(12)?, reaped: micros(13)? + micros(14)? })
    }
}

/// The process's peak resident memory in MB since the last call.
pub fn take_peak_memory(pid: u32) -> Option<f64> {
    let peak = megabytes(&format!("/proc/{pid}/status"), "VmHWM:");
    // Where this is refused, the peak counts from the process's start.
    let _ = fs::write(format!("/proc/{pid}/clear_refs"), "5");
    peak
}

pub fn megabytes(file: &str, label: &str) -> Option<f64> {
    Some(field(file, label)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub fn field(file: &str, label: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix(label))?.trim_start_matches([' ', '\t', ':']).to_owned())
}

/// Raises this process's limit on descriptors as far as it may go.
pub fn allow_many_sockets() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a pointer to a live `rlimit`, and nothing else.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
    }
}
