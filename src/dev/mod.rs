//! The private instance behind `atoll dev` and `--data-dir`: a folder with generated secrets and a PostgreSQL cluster.
//!
//! ```text
//! secrets.env    generated keys and the admin password
//! server.lock    held by the one server
//! guests.lock    shared by the commands that use a cluster which another process started
//! postgres.log
//! postgres/      the socket and `data/`; itself locked for as long as any PostgreSQL process lives
//! ```

mod cluster;
mod postgres;
mod tuning;

use std::{
    collections::HashMap,
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
pub use cluster::Cluster;

use crate::base::config::{env_file, secrets};

const SECRETS: &str = "secrets.env";
/// A killed server holds its lock until the kernel has torn it down.
const TEARDOWN: Duration = Duration::from_secs(2);

/// Who opens an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Creates the instance if need be, and is its only server.
    Server,
    /// Acts on an existing instance, running or stopped.
    Command,
}

/// An open instance. A server keeps it for as long as it runs.
pub struct Instance {
    dir: PathBuf,
    role: Role,
    secrets: HashMap<String, String>,
    _server_lock: Option<File>,
}

impl Instance {
    pub fn open(dir: &Path, role: Role) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        if dir.to_str().is_none() {
            bail!("{}: the folder's name is not UTF-8", dir.display());
        }
        let secrets_file = dir.join(SECRETS);
        let server_lock = match role {
            Role::Server => Some(claim(&dir)?),
            Role::Command => None,
        };
        if !secrets_file.try_exists().map_err(at(&dir))? {
            if role == Role::Command {
                bail!("{0} is not an Atoll instance; `atoll dev --data-dir {0}` makes one", dir.display());
            }
            env_file::write_new(&secrets_file, &secrets::generate())?;
        }
        Ok(Self { secrets: Self::secrets(&dir)?, dir, role, _server_lock: server_lock })
    }

    pub fn exists(dir: &Path) -> bool {
        dir.join(SECRETS).exists()
    }

    pub fn secrets(dir: &Path) -> Result<HashMap<String, String>> {
        env_file::read(&dir.join(SECRETS))
    }

    /// Makes an instance whose secrets are these lines.
    pub fn found(dir: &Path, secrets: &str) -> Result<()> {
        let _lock = claim(dir)?;
        Ok(env_file::write_new(&dir.join(SECRETS), secrets)?)
    }

    /// The settings that this instance supplies where the environment has none.
    pub fn defaults(&self) -> Vec<(String, String)> {
        // Settings are trimmed, so the final slash keeps a space that ends the folder's name.
        let directory = ("ATOLL_DATA_DIRECTORY".to_owned(), self.dir.join("").to_string_lossy().into_owned());
        self.secrets.clone().into_iter().chain([directory]).collect()
    }

    /// The instance's cluster, accepting connections.
    pub fn postgres(&self) -> io::Result<Cluster> {
        self.postgres_with(&[])
    }

    /// The same, with PostgreSQL parameters (`name=value`) that replace the tuned ones if this call starts it.
    pub fn postgres_with(&self, parameters: &[&str]) -> io::Result<Cluster> {
        let parameters = tuning::for_this_machine().into_iter().chain(parameters.iter().map(|&p| p.to_owned()));
        Cluster::open(&self.dir, self.role, parameters.collect())
    }
}

/// Creates the folder, and takes the lock that admits one server.
fn claim(dir: &Path) -> Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(at(dir))?;
    let lock = open_private(&dir.join("server.lock"))?;
    if !wait_until(TEARDOWN, || acquired(lock.try_lock()))? {
        bail!("another server is running in {}; stop it or choose another --data-dir", dir.display());
    }
    Ok(lock)
}

fn open_private(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path).map_err(at(path))
}

fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether `condition` came true within `limit`.
fn wait_until(limit: Duration, mut condition: impl FnMut() -> io::Result<bool>) -> io::Result<bool> {
    let deadline = Instant::now() + limit;
    while !condition()? {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        sleep(Duration::from_millis(10));
    }
    Ok(true)
}

/// Names the file in an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
