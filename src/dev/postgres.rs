//! Runs PostgreSQL's programs on an instance's `postgres/` folder.
//!
//! They inherit a descriptor of the folder and name it `/proc/self/fd/N`. That path is short enough for a socket, and
//! an unprivileged user can follow it although the folders above are closed. They inherit its lock with it.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::{
            fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown},
            net::UnixStream,
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Signal, geteuid, getpid, getppid, set_parent_process_death_signal},
};

use super::{acquired, at, open_private};
use crate::base::db::installed;

const OLDEST_VERSION: u32 = 15;
const SUPERUSER: &str = "atoll";
const SOCKET: &str = ".s.PGSQL.5432";
const PID_FILE: &str = "data/postmaster.pid";
/// Asks PostgreSQL to end its sessions and shut down cleanly.
pub(super) const FAST_SHUTDOWN: Signal = Signal::INT;

/// The folder that holds the cluster and its socket. Its mode is all that keeps other users out of the database.
pub(super) struct Home {
    folder: File,
    path: PathBuf,
}

impl Home {
    pub fn open(instance: &Path) -> io::Result<Self> {
        let path = instance.join("postgres");
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(at(&path))?;
        let folder = File::open(&path).map_err(at(&path))?;
        Ok(Self { path: format!("/proc/self/fd/{}", folder.as_raw_fd()).into(), folder })
    }

    pub fn url(&self) -> String {
        format!("postgresql://{SUPERUSER}@{}:5432/postgres", self.path.to_string_lossy().replace('/', "%2F"))
    }

    /// Takes the right to run PostgreSQL here, unless a process of an earlier start still has it.
    pub fn try_lock(&self) -> io::Result<bool> {
        acquired(self.folder.try_lock())
    }

    pub fn accepts_connections(&self) -> bool {
        // In this order: a server replaces a dead one's file before it listens.
        UnixStream::connect(self.path.join(SOCKET)).is_ok() && self.pid_file_line(7).is_some_and(|line| line == "ready")
    }

    fn pid_file_line(&self, index: usize) -> Option<String> {
        Some(fs::read_to_string(self.path.join(PID_FILE)).ok()?.lines().nth(index)?.trim().to_owned())
    }

    /// After a crash the recorded process id may belong to something else, which PostgreSQL would take for a server.
    fn forget_dead_server(&self) -> io::Result<()> {
        let Some(pid) = self.pid_file_line(0) else { return Ok(()) };
        let data = fs::metadata(self.path.join("data"))?;
        let dead = match fs::metadata(format!("/proc/{pid}/cwd")) {
            Ok(cwd) => (cwd.dev(), cwd.ino()) != (data.dev(), data.ino()),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if dead {
            unless_missing(fs::remove_file(self.path.join(format!("{SOCKET}.lock"))))?;
            fs::remove_file(self.path.join(PID_FILE))?;
        }
        Ok(())
    }
}

/// A cluster that exists and may be started.
pub(super) struct Postgres {
    programs: PathBuf,
    /// The user and group to run as, since PostgreSQL refuses root.
    account: Option<(u32, u32)>,
    log: PathBuf,
    parameters: Vec<String>,
}

impl Postgres {
    /// Creates the cluster if there is none. The caller has locked `home`.
    pub fn prepare(home: &Home, log: PathBuf, parameters: Vec<String>) -> io::Result<Self> {
        let data = home.path.join("data");
        let version = unless_missing(fs::read_to_string(data.join("PG_VERSION")))?;
        let programs = find_programs(version.as_deref().and_then(installed::major))?;
        home.folder.set_permissions(Permissions::from_mode(0o700))?;
        let account = geteuid().is_root().then(|| hand_over(home)).transpose()?;
        open_private(&log)?.set_len(0)?;
        let postgres = Self { programs, account, log, parameters };
        match version {
            Some(_) => home.forget_dead_server()?,
            None => postgres.create(home, &data)?,
        }
        Ok(postgres)
    }

    /// Builds the cluster aside, so that an interrupted start leaves no half of one.
    fn create(&self, home: &Home, data: &Path) -> io::Result<()> {
        let draft = home.path.join("draft");
        unless_missing(fs::remove_dir_all(&draft))?;
        let mut initdb = self.command("initdb", home)?;
        initdb.args(["--locale=C", "--encoding=UTF8", "--auth=trust", "--no-instructions", "--username", SUPERUSER]);
        // Commits wait while a new segment is filled with zeros, for tens of milliseconds at the usual 16 MB.
        initdb.arg("--wal-segsize=2");
        if !initdb.arg("--pgdata").arg(&draft).status().map_err(at(&self.programs))?.success() {
            return Err(self.failure("could not create its cluster"));
        }
        fs::rename(draft, data)?;
        home.folder.sync_all()
    }

    /// Starts the server, which shuts down when the calling thread ends, however it ends.
    pub fn spawn(&self, home: &Home) -> io::Result<Child> {
        let mut server = self.command("postgres", home)?;
        server.arg("-D").arg(home.path.join("data")).arg("-k").arg(&home.path);
        server.args(["--listen_addresses=", "--port=5432", "--unix_socket_permissions=0700"]);
        server.args(self.parameters.iter().map(|parameter| format!("--{parameter}")));
        server.spawn().map_err(at(&self.programs))
    }

    pub fn failure(&self, what: &str) -> io::Error {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(10)..].join("\n");
        io::Error::other(format!("PostgreSQL {what}; {} ends with:\n{tail}", self.log.display()))
    }

    fn command(&self, program: &str, home: &Home) -> io::Result<Command> {
        let log = open_private(&self.log)?;
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().env("TZ", "UTC").current_dir("/");
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // Ctrl-C reaches Atoll alone, which still needs its database while it drains.
        command.process_group(0);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        let folder = home.folder.as_raw_fd();
        let parent = getpid();
        // SAFETY: the closure makes system calls and allocates nothing. Both callers spawn while they borrow `home`,
        // so the descriptor is open.
        unsafe {
            command.pre_exec(move || {
                fcntl_setfd(BorrowedFd::borrow_raw(folder), FdFlags::empty())?;
                set_parent_process_death_signal(Some(FAST_SHUTDOWN))?;
                if getppid() == Some(parent) { Ok(()) } else { Err(ErrorKind::Interrupted.into()) }
            });
        }
        Ok(command)
    }
}

/// The unprivileged owner of `home`, which gets one if it is root's: new, or copied from a backup.
fn hand_over(home: &Home) -> io::Result<(u32, u32)> {
    let folder = home.folder.metadata()?;
    if folder.uid() != 0 {
        return Ok((folder.uid(), folder.gid()));
    }
    let users = fs::read_to_string("/etc/passwd")?;
    let find = |name: &str| {
        let mut ids = users.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?.split(':').skip(1);
        Some((ids.next()?.parse().ok()?, ids.next()?.parse().ok()?))
    };
    let account = find("postgres")
        .ok_or_else(|| io::Error::other("PostgreSQL refuses to run as root; add a user with `useradd -r postgres`"))?;
    give(&home.path.join("."), account)?;
    Ok(account)
}

/// Changes a folder's owner last, so that the new one cannot swap what is in it meanwhile.
fn give(path: &Path, (user, group): (u32, u32)) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| give(&entry?.path(), (user, group)))?;
    }
    lchown(path, Some(user), Some(group))
}

/// The folder with the programs of the `wanted` major version, or of the newest one.
fn find_programs(wanted: Option<u32>) -> io::Result<PathBuf> {
    installed::copies("initdb", |path| Command::new(path.with_file_name("postgres")))
        .filter(|&(version, _)| wanted.map_or(version >= OLDEST_VERSION, |wanted| version == wanted))
        .max_by_key(|&(version, _)| version)
        .map(|(_, initdb)| initdb.with_file_name(""))
        .ok_or_else(|| {
            let version = wanted.map_or(format!("{OLDEST_VERSION} or later"), |wanted| wanted.to_string());
            let advice = "install it (`apt install postgresql`), put its `initdb` on PATH, or set DATABASE_URL";
            io::Error::new(ErrorKind::NotFound, format!("this instance needs PostgreSQL {version}: {advice}"))
        })
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
