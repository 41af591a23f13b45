//! Which versions of PostgreSQL and its programs go together.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::at;
use crate::base::db::installed;

/// Whether a server accepts the SQL that the programs of version `client` write. PostgreSQL promises that only for a
/// server that is as new. The two other pairs have been tried; from 17 on, the programs set `transaction_timeout`,
/// which earlier servers refuse.
pub(super) fn loads_into(client: u32, server: u32) -> bool {
    client <= server || matches!((client, server), (16, 15) | (18, 17))
}

/// The major versions behind a dump.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Versions {
    pub server: u32,
    pub pg_dump: u32,
}

impl Versions {
    /// Reads them from the dump's header, so that they are known for a manifest without them too.
    pub(super) fn of_dump(path: &Path) -> Result<Self> {
        File::open(path).and_then(|file| Self::read(BufReader::new(file))).map_err(at(path))
    }

    /// The layout is that of `ReadHead` in PostgreSQL's `pg_backup_archiver.c`.
    fn read(mut dump: impl Read) -> io::Result<Self> {
        /// A sign, and four bytes with the lowest first.
        const INT_BYTES: u64 = 5;
        let unknown = || io::Error::other("it is not an archive of pg_dump's that this release can read");
        let mut start = [0; 11];
        dump.read_exact(&mut start)?;
        let [b'P', b'G', b'D', b'M', b'P', 1, minor, _, 4, _, _] = start else { return Err(unknown()) };
        let compression = if minor >= 15 { 1 } else { INT_BYTES };
        let time = 7 * INT_BYTES;
        io::copy(&mut dump.by_ref().take(compression + time), &mut io::sink())?;
        let mut text = || {
            let mut length = [0; INT_BYTES as usize];
            let mut bytes = Vec::new();
            dump.read_exact(&mut length)?;
            let [_sign, length @ ..] = length;
            dump.by_ref().take(u32::from_le_bytes(length).into()).read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let _database = text()?;
        let server = text()?;
        let pg_dump = text()?;
        let majors = installed::major(&server).zip(installed::major(&pg_dump));
        majors.map(|(server, pg_dump)| Self { server, pg_dump }).ok_or_else(unknown)
    }

    /// Says why a server of this version cannot load the dump, whichever programs are installed.
    pub fn obstacle(self, server: u32) -> Option<String> {
        let oldest = (server..).find(|&newer| loads_into(self.pg_dump, newer)).filter(|&oldest| oldest > server)?;
        Some(format!(
            "pg_dump {} wrote this backup, so it restores into PostgreSQL {oldest} or later, and not into {server}",
            self.pg_dump
        ))
    }
}
