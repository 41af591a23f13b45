//! Which versions of PostgreSQL and its programs go together.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::Result;
use protocol::postgres::dump;
use serde::{Deserialize, Serialize};

use super::at;
use crate::base::db::installed;

/// Far more than the name of a database and two versions take.
const HEADER_MAX_BYTES: u64 = 4096;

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
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(HEADER_MAX_BYTES).read_to_end(&mut start)).map_err(at(path))?;
        match dump::versions(&start).map(|texts| texts.map(installed::major)) {
            Some([Some(server), Some(pg_dump)]) => Ok(Self { server, pg_dump }),
            _ => Err(at(path)(io::Error::other("it is not an archive of pg_dump's that this release can read"))),
        }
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
