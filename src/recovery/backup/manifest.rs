//! What a backup says about itself.

use anyhow::{Result, anyhow, bail};
use codec::Cid;
use data_encoding::HEXLOWER;
use protocol::crypto::{SigningKey, sha256};
use serde::{Deserialize, Serialize};

use super::{Versions, cipher, list};
use crate::base::{config::backups::Parts, db::migrations, vault::Vault};

/// Rises when an earlier release could no longer restore the folder. A backup that is whole, not encrypted and at the
/// top of its folder still has format 1.
pub(super) const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub release: String,
    /// When the snapshot was taken.
    pub created_at: jiff::Timestamp,
    pub public_url: String,
    /// The PostgreSQL schema that held the tables.
    pub schema: String,
    pub schema_version: i32,
    /// Release 0.1.0 did not record them.
    pub postgres: Option<Versions>,
    pub accounts: i64,
    /// That of the last firehose event.
    pub seq: i64,
    pub blobs: u64,
    pub blob_bytes: u64,
    /// How many of the blobs were not there from an earlier backup.
    pub copied_blobs: Option<u64>,
    #[serde(default)]
    pub parts: Parts,
    /// The public keys that it is encrypted to, in order.
    #[serde(default)]
    pub recipients: Vec<String>,
    /// Blobs that their store could not give, and that a restore leaves missing.
    pub lost_blobs: Vec<Cid>,
    /// The fingerprints of the key-encryption keys that a restore needs.
    pub keys: Vec<String>,
    /// The public half of `ATOLL_PLC_ROTATION_KEY`, if it was set. The database has no copy of that key.
    pub rotation_key: Option<String>,
}

impl Manifest {
    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |error: serde_json::Error| anyhow!("the manifest is damaged: {error}");
        match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format {
            1..=FORMAT => serde_json::from_slice(json).map_err(damaged),
            other => Err(anyhow!("the backup has format {other}, and this release reads up to {FORMAT}")),
        }
    }

    /// Ids sort by time.
    pub fn id(&self) -> String {
        self.created_at.strftime("%Y%m%dT%H%M%S%.3fZ").to_string()
    }

    /// Each set of recipients has its own copy of the blobs, so that any key of a backup opens all of it.
    pub(super) fn blob_folder(&self) -> String {
        match self.recipients.join(",") {
            keys if keys.is_empty() => "blobs/".to_owned(),
            keys => format!("blobs-{}/", HEXLOWER.encode(&sha256(keys.as_bytes())[..8])),
        }
    }

    pub(super) fn blob_name(&self, cid: &Cid) -> String {
        format!("{}{}{cid}{}", self.blob_folder(), list::shard(cid), cipher::ending(&self.recipients))
    }

    /// Refuses a backup that this release, with these keys, could not run on.
    pub fn check_usable(&self, vault: &Vault) -> Result<()> {
        if self.schema_version > migrations::LATEST {
            bail!("the backup needs Atoll {} or later", self.release);
        }
        match self.keys.iter().find(|needed| !vault.fingerprints().any(|held| held == needed.as_str())) {
            None => Ok(()),
            Some(needed) => Err(anyhow!(
                "ATOLL_KEY_ENCRYPTION_KEY is not the key that sealed this backup, whose fingerprint is {needed}. \
                 Set that key, or list it in ATOLL_PREVIOUS_KEY_ENCRYPTION_KEYS"
            )),
        }
    }

    /// Without its rotation key, a host starts and serves, but can no longer change its accounts' DIDs.
    pub fn check_rotation_key(&self, held: &[SigningKey]) -> Result<()> {
        match &self.rotation_key {
            Some(needed) if !held.iter().any(|key| key.public().to_string() == *needed) => Err(anyhow!(
                "ATOLL_PLC_ROTATION_KEY is not the key that this backup's DIDs list, {needed}. Set that key, or pass \
                 --other-rotation-key if it has been replaced or lost"
            )),
            _ => Ok(()),
        }
    }
}
