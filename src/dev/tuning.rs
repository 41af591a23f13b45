//! PostgreSQL parameters for a write-heavy server that shares its machine with Atoll.

use std::fs;
use std::thread::available_parallelism;

pub(super) fn for_this_machine() -> Vec<String> {
    let memory = memory_mib();
    let cores = available_parallelism().map_or(1, usize::from);
    let shared = (memory / 8).clamp(64, 8192);
    let sized = [
        format!("shared_buffers={shared}MB"),
        format!("effective_cache_size={}MB", memory / 2),
        format!("wal_buffers={}MB", (shared / 16).clamp(4, 64)),
        format!("max_wal_size={}MB", (shared * 2).clamp(1024, 16384)),
        format!("maintenance_work_mem={}MB", (memory / 64).clamp(32, 1024)),
        format!("work_mem={}MB", (memory / 1024).clamp(4, 64)),
        format!("max_connections={}", 150 + 16 * cores),
    ];
    let fixed = [
        "fsync=on",
        "synchronous_commit=on",
        // As durable as a write and a flush, in one system call.
        "wal_sync_method=open_datasync",
        // The first change to a page after a checkpoint logs the whole page, so checkpoints are rare.
        "checkpoint_timeout=15min",
        "min_wal_size=512MB",
        // Heads and tree nodes are updated in place all day.
        "autovacuum_naptime=30s",
        "autovacuum_vacuum_scale_factor=0.05",
        "autovacuum_vacuum_cost_limit=1000",
        "random_page_cost=1.1",
        // Statements are short: compiling one or starting workers for it costs more than it saves.
        "jit=off",
        "max_parallel_workers_per_gather=0",
        "update_process_title=off",
        "log_checkpoints=off",
    ];
    sized.into_iter().chain(fixed.map(str::to_owned)).collect()
}

/// The machine's memory, or the container's share of it.
fn memory_mib() -> u64 {
    let system = rustix::system::sysinfo();
    let machine = system.totalram * u64::from(system.mem_unit);
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    machine.min(container.unwrap_or(u64::MAX)) >> 20
}
