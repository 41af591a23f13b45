//! The reference's SQLite files, opened so that not a byte of them or beside them changes.
//!
//! That holds while the reference runs too. It is never made to wait.

use std::{
    fmt::Display,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    str::FromStr,
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, Params, Row, Statement, config::DbConfig, types::Type};
use rustix::{
    fs::{FlockOperation, fcntl_lock},
    process::{FlockType, fcntl_getlk},
};

use crate::base::error::{Error, Result};

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// Closing any descriptor of the file would give up this process's locks on it, so this one is kept.
    file: File,
}

/// The times and lengths of a database and its log. Every write changes them.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub struct Stamp([Option<(SystemTime, u64)>; 2]);

impl Stamp {
    /// A read can leave an empty log, which counts as none.
    pub fn of(path: &Path) -> Self {
        let look = |path: &Path| fs::metadata(path).ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        Self([look(path), look(&log_of(path))].map(|file| file.filter(|&(_, length)| length > 0)))
    }

    /// A file system's clock is coarse, so a write that follows soon on another may leave the same time.
    pub fn is_fresh(self) -> bool {
        self.0.iter().flatten().any(|(time, _)| time.elapsed().is_ok_and(|age| age < Duration::from_secs(2)))
    }
}

fn log_of(path: &Path) -> PathBuf {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

impl Sqlite {
    /// For a file that a running reference keeps open. Each statement sees one moment of it.
    pub fn open_shared(path: &Path) -> Result<Self> {
        let (path, file) = Self::find_file(path)?;
        match is_locked(&file) {
            true => Self::connect(path, file, "mode=ro&readonly_shm=1", "normal"),
            false => Self::open_alone(path, file),
        }
    }

    /// A reference that writes to the file meanwhile can make a read fail, or give a mix of old and new.
    fn open_alone(path: PathBuf, file: File) -> Result<Self> {
        // An immutable database ignores its log. Without locks and in exclusive mode, SQLite reads the log but keeps
        // its index in memory instead of a `-shm` file.
        let has_log = fs::metadata(log_of(&path)).is_ok_and(|log| log.len() > 0);
        Self::connect(path, file, if has_log { "vfs=unix-none" } else { "immutable=1" }, "exclusive")
    }

    /// SQLite's own message would not say what is wrong.
    fn find_file(path: &Path) -> Result<(PathBuf, File)> {
        fs::canonicalize(path)
            .and_then(|path| File::open(&path).map(|file| (path, file)))
            .map_err(|error| unreadable(path, error))
    }

    fn connect(path: PathBuf, file: File, mode: &str, locking: &str) -> Result<Self> {
        let uri = format!("file:{}?{mode}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
        let connect = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&uri, flags)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.pragma_update_and_check(None, "locking_mode", locking, |_| Ok(()))?;
            connection.pragma_update(None, "cache_size", -16 * 1024).map(|()| connection)
        };
        Ok(Self { connection: connect().map_err(|error| unreadable(&path, error))?, path, file })
    }

    /// Keeps the reference from moving its log into the file whenever it closes it, which would spoil a long read.
    pub fn open_pinned(path: &Path) -> Result<Self> {
        let (path, file) = Self::find_file(path)?;
        _ = fcntl_lock(&file, FlockOperation::NonBlockingLockShared);
        Self::open_alone(path, file)
    }

    pub fn is_in_use(&self) -> bool {
        is_locked(&self.file)
    }

    /// All that `read` reads is of one moment.
    pub fn at_once<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _transaction = self.connection.unchecked_transaction().map_err(|error| self.failed(error))?;
        read()
    }

    pub fn prepare(&self, sql: &str) -> Result<Statement<'_>> {
        self.connection.prepare(sql).map_err(|error| self.failed(error))
    }

    /// Visits rows until `visit` returns false.
    pub fn scan(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let mut statement = self.prepare(sql)?;
        let scan = || -> rusqlite::Result<()> {
            let mut rows = statement.query(params)?;
            while rows.next()?.map(&mut visit).transpose()? == Some(true) {}
            Ok(())
        };
        scan().map_err(|error| self.failed(error))
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.scan(sql, params, |row| read(row).map(|value| all.push(value)).map(|()| true)).map(|()| all)
    }

    /// For a statement that gives one row at most.
    pub fn find<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }

    pub fn failed(&self, problem: impl Display) -> Error {
        unreadable(&self.path, problem)
    }
}

/// A process that has the database open holds a shared lock on it.
fn is_locked(file: &File) -> bool {
    matches!(fcntl_getlk(file, &FlockType::WriteLock.into()), Ok(Some(_)))
}

pub fn unreadable(path: &Path, problem: impl Display) -> Error {
    Error::invalid(format!("cannot read {}: {problem}", path.display()))
}

/// The forms in which the reference keeps values.
pub trait Columns {
    /// Text without NUL, which PostgreSQL cannot store.
    fn maybe_text(&self, name: &str) -> rusqlite::Result<Option<String>>;

    fn text(&self, name: &str) -> rusqlite::Result<String> {
        self.maybe_text(name)?.ok_or_else(|| malformed(name, "it is null"))
    }

    fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> rusqlite::Result<T> {
        self.text(name)?.parse().map_err(|error| malformed(name, error))
    }

    fn json<T: serde::de::DeserializeOwned>(&self, name: &str) -> rusqlite::Result<T> {
        serde_json::from_str(&self.text(name)?).map_err(|error| malformed(name, error))
    }

    fn maybe_time(&self, name: &str) -> rusqlite::Result<Option<Timestamp>> {
        self.maybe_text(name)?.map(|_| self.parsed(name)).transpose()
    }
}

impl Columns for Row<'_> {
    fn maybe_text(&self, name: &str) -> rusqlite::Result<Option<String>> {
        Ok(self.get::<_, Option<String>>(name)?.map(|text| text.replace('\0', "")))
    }
}

pub fn malformed(column: &str, why: impl Display) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(usize::MAX, Type::Text, format!("bad {column}: {why}").into())
}
