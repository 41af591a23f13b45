//! Folders of test data, and the state of the disk under them.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Result;

const SLOW_FLUSH: Duration = Duration::from_millis(15);
const QUIET: Duration = Duration::from_secs(5);
const QUIET_WAIT_MAX: Duration = Duration::from_secs(90);

/// Flushes too, or the first workloads would pay for writing it out.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = Command::new("sh").args(["-c", r#"cp -a "$0" "$1" && sync -f "$1""#]).arg(from).arg(to).status()?;
    if copied.success() { Ok(()) } else { Err(format!("cannot copy {}", from.display()).into()) }
}

pub fn remove(dir: &Path) -> std::io::Result<()> {
    if dir.exists() { fs::remove_dir_all(dir) } else { Ok(()) }
}

/// Waits until flushes have been quick for a while. A virtual disk goes on pausing long after gigabytes were written to
/// it, and a workload would be charged for what came before.
pub fn settle(dir: &Path) -> Result<()> {
    Command::new("sync").arg("-f").arg(dir).status()?;
    let (probe, began) = (File::create(dir.with_extension("probe"))?, Instant::now());
    let mut last_pause = began;
    while last_pause.elapsed() < QUIET && began.elapsed() < QUIET_WAIT_MAX {
        let start = Instant::now();
        probe.write_all_at(b"probe", 0).and_then(|()| probe.sync_data())?;
        if start.elapsed() > SLOW_FLUSH {
            last_pause = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Brings a database's files back into the page cache, from which some kernels drop what has lain unused for a minute.
pub fn warm(dir: &Path) -> Result<()> {
    let read = ["-path", "*/data/base/*", "-type", "f", "-exec", "cat", "{}", "+"];
    Ok(Command::new("find").arg(dir).args(read).stdout(Stdio::null()).stderr(Stdio::null()).status().map(drop)?)
}
