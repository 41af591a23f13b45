//! A reference PDS's variables, and where they put its files.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use codec::Did;
use data_encoding::HEXLOWER;
use parking_lot::Mutex;
use protocol::crypto::sha256;

pub struct Installation {
    variables: HashMap<String, String>,
    /// The names that have been asked for, so that none is dropped without a word.
    read: Mutex<HashSet<String>>,
    /// Where the data folder is now, which need not be where the reference saw it.
    folder: PathBuf,
    /// Where `pds.env` is.
    home: PathBuf,
}

pub(super) struct SourceBucket<'a> {
    pub name: &'a str,
    pub endpoint: String,
    pub region: &'a str,
    pub path_style: bool,
    pub keys: Option<(&'a str, &'a str)>,
    pub session_token: Option<&'a str>,
}

impl Installation {
    pub fn new(folder: &Path, env_file: &Path, variables: HashMap<String, String>) -> Result<Self> {
        let this =
            Self { variables, read: Mutex::default(), folder: folder.to_owned(), home: env_file.with_file_name("") };
        if this.get("PDS_JWT_SECRET").is_none() {
            let file = env_file.display();
            bail!("{file} has no PDS_JWT_SECRET; --pds-env names the reference's pds.env");
        }
        if this.get("PDS_ENTRYWAY_URL").is_some() {
            bail!("a PDS behind an entryway holds no passwords, and cannot be taken over");
        }
        Ok(this)
    }

    /// As for the reference, an empty variable is unset.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name).filter(|value| !value.is_empty())?;
        self.read.lock().insert(name.to_owned());
        Some(value)
    }

    /// It does not count as reading the variable.
    pub(super) fn has(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|value| !value.is_empty())
    }

    /// The variables that are set, and that nothing has asked for, in order.
    pub(super) fn unread(&self) -> Vec<&str> {
        let read = self.read.lock();
        let mut names = Vec::from_iter(self.variables.keys().map(String::as_str));
        names.retain(|name| self.has(name) && !read.contains(*name));
        names.sort_unstable();
        names
    }

    /// `None` if its blobs are on disk.
    pub(super) fn bucket(&self) -> Option<SourceBucket<'_>> {
        let name = self.get("PDS_BLOBSTORE_S3_BUCKET")?;
        let get = |name: &str| self.get(&format!("PDS_BLOBSTORE_S3_{name}")).or(self.get(&format!("AWS_{name}")));
        let region = get("REGION").unwrap_or("us-east-1");
        Some(SourceBucket {
            name,
            endpoint: get("ENDPOINT").map_or_else(|| format!("https://s3.{region}.amazonaws.com"), str::to_owned),
            region,
            path_style: self.flag("PDS_BLOBSTORE_S3_FORCE_PATH_STYLE") == Some(true),
            keys: get("ACCESS_KEY_ID").zip(get("SECRET_ACCESS_KEY")),
            session_token: get("SESSION_TOKEN"),
        })
    }

    /// The reference takes any other spelling for unset.
    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        match self.get(name)? {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        }
    }

    /// A path that was in the data folder, such as a container's `/pds/blocks`, has moved with it.
    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        let plain = |path| Path::new(path).strip_prefix(".").unwrap_or(Path::new(path));
        let path = plain(self.get(name)?);
        let old_folder = plain(self.get("PDS_DATA_DIRECTORY").unwrap_or(""));
        Some(path.strip_prefix(old_folder).map_or_else(|_| self.home.join(path), |inside| self.folder.join(inside)))
    }

    pub(super) fn accounts_file(&self) -> PathBuf {
        self.path("PDS_ACCOUNT_DB_LOCATION").unwrap_or_else(|| self.folder.join("account.sqlite"))
    }

    pub(super) fn events_file(&self) -> PathBuf {
        self.path("PDS_SEQUENCER_DB_LOCATION").unwrap_or_else(|| self.folder.join("sequencer.sqlite"))
    }

    pub(super) fn actor_folder(&self, did: &Did) -> PathBuf {
        let actors = self.path("PDS_ACTOR_STORE_DIRECTORY").unwrap_or_else(|| self.folder.join("actors"));
        actors.join(HEXLOWER.encode(&sha256(did.as_str().as_bytes())[..1])).join(did.as_str())
    }
}
