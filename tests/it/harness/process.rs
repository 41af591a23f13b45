//! Processes, folders and ports that cannot outlive the test process.

use std::fs::{self, File};
use std::io::Read;
use std::net::SocketAddr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use serde_json::Value;
use socket2::{Domain, Socket, Type};
use tempfile::{NamedTempFile, TempDir};

use super::{eventually, eventually_some};

/// The folder of this run, and the shell that removes it once our end of its pipe has closed and PostgreSQL is gone.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("atoll-test-").tempdir().unwrap().keep();
    let script = r#"cat; for home in "$0"/*/postgres; do flock -w 60 "$home" true; done; rm -rf "$0""#;
    let mut sweeper = Command::new("sh");
    sweeper.args(["-c", script]).arg(&root).process_group(0);
    (root, sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
});

pub(super) fn root() -> &'static Path {
    &ROOT.0
}

/// An empty folder, removed on drop.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(root()).unwrap()
}

/// A loopback port that is ours until the test process ends.
pub fn free_port() -> u16 {
    static RESERVATIONS: Mutex<Vec<UnixDatagram>> = Mutex::new(Vec::new());
    // The kernel hands out no port in this range, and other test processes honour the reservation.
    let reserve = |port: u16| {
        let name = net::SocketAddr::from_abstract_name(format!("atoll-test-port-{port}")).unwrap();
        let reservation = UnixDatagram::bind_addr(&name).ok()?;
        let probe = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        probe.set_reuse_address(true).unwrap();
        probe.bind(&SocketAddr::from(([127, 0, 0, 1], port)).into()).ok()?;
        RESERVATIONS.lock().push(reservation);
        Some(port)
    };
    eventually_some("a free port", || reserve(rand::random_range(12_000..32_000)))
}

/// The binary, with none of the developer's own settings but the I/O driver.
/// `ATOLL_TEST_BINARY` names another build of the same source.
pub fn atoll() -> Command {
    let mut command = Command::new(std::env::var_os("ATOLL_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_atoll").into()));
    let passed = ["PATH", "RUST_BACKTRACE", "LLVM_PROFILE_FILE", "ATOLL_IO_DRIVER"];
    command.env_clear().envs(passed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // Without keys, the S3 client would ask the metadata service of whatever cloud the tests run in.
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command.env("AWS_CONFIG_FILE", "/dev/null").env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
    // No test may reach a real certificate authority.
    command.env("ATOLL_ACME_DIRECTORY_URL", "").current_dir(root());
    command
}

/// A child process, killed on drop or when the test process dies.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts `command` with both of its outputs in one log.
    pub fn spawn(command: Command) -> Self {
        Self::spawn_with(command, Stdio::null(), None)
    }

    fn spawn_with(mut command: Command, stdin: Stdio, stdout: Option<File>) -> Self {
        type Order = (Command, Sender<std::io::Result<Child>>);
        // The death signal follows the spawning thread, and a test's own thread may end before a shared server should.
        static SPAWNER: LazyLock<Sender<Order>> = LazyLock::new(|| {
            let (orders, queue) = mpsc::channel::<Order>();
            std::thread::spawn(move || {
                queue.into_iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn())))
            });
            orders
        });
        let log = tempfile::Builder::new().append(true).tempfile_in(root()).unwrap();
        let sink = || log.as_file().try_clone().unwrap();
        command.stdin(stdin).stdout(stdout.unwrap_or_else(sink)).stderr(sink());
        // SAFETY: the closure is one system call.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let program = command.get_program().to_owned();
        let (reply, spawned) = mpsc::channel();
        SPAWNER.send((command, reply)).unwrap();
        let child = spawned.recv().unwrap().unwrap_or_else(|error| panic!("cannot run {program:?}: {error}"));
        Self { child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// The bytes of its heap and stacks that are in memory. Mapped files are the kernel's to drop, and do not count.
    pub fn memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        kilobytes.unwrap().trim().parse::<u64>().unwrap() << 10
    }

    pub fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count() as u64
    }

    pub fn threads(&self) -> usize {
        fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().count()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually_some("the process to exit", || self.child.try_wait().unwrap())
    }

    /// Waits for `ready`, and fails with the log if the process exits first.
    #[track_caller]
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        eventually("the process to be ready", || {
            assert!(!self.has_exited(), "the process exited:\n{}", self.log());
            ready()
        });
    }

    /// Waits until something listens on `port`.
    #[track_caller]
    pub fn wait_for_port(&mut self, port: u16) {
        self.wait_until(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- log of process {} ---\n{}", self.id(), lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}

/// Runs `command` to its end, with `stdin` as its input.
#[track_caller]
pub fn run(command: Command, stdin: &str) -> Output {
    let line = format!("{:?}", command.get_args().collect::<Vec<_>>());
    let [input, mut output] = [(); 2].map(|()| NamedTempFile::new_in(root()).unwrap());
    fs::write(&input, stdin).unwrap();
    let mut process = Process::spawn_with(command, input.reopen().unwrap().into(), Some(output.reopen().unwrap()));
    let status = process.wait();
    let mut stdout = String::new();
    output.read_to_string(&mut stdout).unwrap();
    Output { line, status, stdout, stderr: process.log() }
}

/// What a finished command left.
#[derive(Debug)]
#[must_use = "check it with `ok`, `succeeds` or `fails`"]
pub struct Output {
    pub line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The JSON that a successful command printed.
    #[track_caller]
    pub fn ok(&self) -> Value {
        self.succeeds();
        self.json()
    }

    /// The text that a successful command printed.
    #[track_caller]
    pub fn succeeds(&self) -> &str {
        assert!(self.status.success(), "{} failed with {}:\n{}{}", self.line, self.status, self.stdout, self.stderr);
        &self.stdout
    }

    /// Checks for an orderly failure whose explanation contains `reason`.
    #[track_caller]
    pub fn fails(&self, reason: &str) -> &Self {
        const PANIC: i32 = 101;
        assert!(!matches!(self.status.code(), None | Some(0 | PANIC)), "expected a refusal: {self:#?}");
        assert!(self.stderr.contains(reason), "expected {reason:?} on standard error: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {self:#?}"))
    }
}
