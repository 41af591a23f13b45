//! An account's own folder: its signing key, and the `store.sqlite` with its repository, preferences and list of blobs.

use std::{cell::RefCell, fs, path::Path};

use bytes::Bytes;
use codec::{Cid, Tid};
use protocol::crypto::{Curve, SigningKey};
use rusqlite::OptionalExtension;
use zeroize::Zeroizing;

use super::sqlite::{Columns, Sqlite, Stamp, unreadable};
use crate::{
    base::error::Result,
    store::{blob::adopt::Blob, repo::import::adopt::Blocks},
};

const STORE: &str = "store.sqlite";
const KEY: &str = "key";
pub const BLOB_PAGE: usize = 500;

/// They change with anything in the folder.
pub fn stamps(folder: &Path) -> [Stamp; 2] {
    [STORE, KEY].map(|name| Stamp::of(&folder.join(name)))
}

pub fn signing_key(folder: &Path) -> Result<SigningKey> {
    let path = folder.join(KEY);
    let secret = Zeroizing::new(fs::read(&path).map_err(|error| unreadable(&path, error))?);
    let key = secret[..].try_into().ok().and_then(|secret| SigningKey::from_secret(Curve::K256, secret).ok());
    key.ok_or_else(|| unreadable(&path, "it is not a secp256k1 key"))
}

pub struct ListedBlob {
    pub blob: Blob,
    pub size: u64,
    /// The name of an upload that no record has cited yet.
    pub temporary_key: Option<String>,
}

pub struct ActorStore(Sqlite);

impl ActorStore {
    pub fn open(folder: &Path) -> Result<Self> {
        Sqlite::open_pinned(&folder.join(STORE)).map(Self)
    }

    /// `account.sqlite` has a root too, but the reference lets that one fall behind.
    pub fn root(&self) -> Result<(Cid, Tid)> {
        let root =
            self.0.find("SELECT cid, rev FROM repo_root", [], |row| Ok((row.parsed("cid")?, row.parsed("rev")?)))?;
        root.ok_or_else(|| self.0.failed("it has no repository root"))
    }

    pub fn preferences(&self) -> Result<Vec<String>> {
        self.0.all("SELECT valueJson FROM account_pref ORDER BY id", [], |row| row.text("valueJson"))
    }

    /// The path of each record that is taken down, with the takedown's reference.
    pub fn takedowns(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT collection || '/' || rkey AS path, takedownRef FROM record WHERE takedownRef IS NOT NULL";
        self.0.all(sql, [], |row| Ok((row.text("path")?, row.text("takedownRef")?)))
    }

    /// A page of blobs, by the text of their CID.
    pub fn blobs(&self, after: &str) -> Result<Vec<ListedBlob>> {
        self.0.all("SELECT * FROM blob WHERE cid > ? ORDER BY cid LIMIT ?", (after, BLOB_PAGE as i64), |row| {
            let mime_type = row.text("mimeType")?;
            let takedown_ref = row.maybe_text("takedownRef")?;
            Ok(ListedBlob {
                blob: Blob { cid: row.parsed("cid")?, mime_type, takedown_ref },
                size: row.get::<_, i64>("size")? as u64,
                temporary_key: row.maybe_text("tempKey")?,
            })
        })
    }
}

impl Blocks for ActorStore {
    fn reader(&self) -> Result<impl Fn(&Cid) -> Result<Option<Bytes>>> {
        let statement = RefCell::new(self.0.prepare("SELECT content FROM repo_block WHERE cid = ?")?);
        Ok(move |cid: &Cid| {
            let block = statement.borrow_mut().query_row([&*cid.text()], |row| row.get::<_, Vec<u8>>(0)).optional();
            Ok(block.map_err(|error| self.0.failed(error))?.map(Bytes::from))
        })
    }
}
