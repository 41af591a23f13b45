//! The reference's SQLite files, opened so that not a byte of them or beside them changes.

use std::{
    fmt::Display,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    str::FromStr,
};

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, Params, Row, Statement, config::DbConfig, types::Type};
use rustix::process::{FlockType, fcntl_getlk};

use crate::base::error::{Error, Result};

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite's own message would not say why.
        let path = fs::canonicalize(path).map_err(|error| unreadable(path, error))?;
        File::open(&path).map_err(|error| unreadable(&path, error))?;
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        // An immutable database ignores its log. Without locks and in exclusive mode, SQLite reads the log but keeps
        // its index in memory instead of a `-shm` file.
        let has_log = fs::metadata(log).is_ok_and(|log| log.len() > 0);
        let mode = if has_log { "vfs=unix-none" } else { "immutable=1" };
        let uri = format!("file:{}?{mode}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
        let connect = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags(&uri, flags)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.pragma_update_and_check(None, "locking_mode", "exclusive", |_| Ok(()))?;
            connection.pragma_update(None, "cache_size", -16 * 1024).map(|()| connection)
        };
        Ok(Self { connection: connect().map_err(|error| unreadable(&path, error))?, path })
    }

    /// A process that has the database open holds a shared lock on it.
    pub fn is_in_use(&self) -> bool {
        let conflict = |file| fcntl_getlk(file, &FlockType::WriteLock.into());
        File::open(&self.path).is_ok_and(|file| matches!(conflict(file), Ok(Some(_))))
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
