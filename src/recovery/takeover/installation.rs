//! A reference PDS's variables, and where they put its files.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use codec::Did;
use data_encoding::HEXLOWER;
use protocol::crypto::sha256;

pub struct Installation {
    variables: HashMap<String, String>,
    /// Where the data folder is now, which need not be where the reference saw it.
    folder: PathBuf,
    /// Where `pds.env` is.
    home: PathBuf,
}

impl Installation {
    pub fn new(folder: &Path, env_file: &Path, variables: HashMap<String, String>) -> Result<Self> {
        let this = Self { variables, folder: folder.to_owned(), home: env_file.with_file_name("") };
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
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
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
