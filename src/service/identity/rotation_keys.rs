//! The keys with which this server signs PLC operations.

use codec::Cid;
use protocol::{
    crypto::{Curve, PublicKey, SigningKey},
    plc::{Data, Operation},
};

use super::Identities;
use crate::{
    base::{
        config::Config,
        error::{Error, Result},
    },
    resolve::plc::failure::Failure,
};

/// The operator's key if there is one, then the stored one, then the operator's earlier ones.
/// There is at least one.
pub struct RotationKeys(Vec<SigningKey>);

impl RotationKeys {
    pub const SEAL_CONTEXT: &str = "PLC rotation key";

    /// Makes and stores a key if the server has none. That comes before any DID lists it, so each backup that has
    /// the account has the key. No second one is made, as the backups so far would lack it.
    pub async fn load(identities: &Identities) -> Result<Self> {
        loop {
            let mut keys = Vec::from_iter(identities.config.identity.rotation_key.clone());
            if let Some(row) = identities.db.query_opt("SELECT sealed FROM plc_rotation_keys", &[]).await? {
                keys.push(identities.vault.open_key_in(row.get(0), Self::SEAL_CONTEXT).map_err(Error::internal)?);
            }
            if !keys.is_empty() {
                keys.extend_from_slice(&identities.config.identity.previous_rotation_keys);
                return Ok(Self(keys));
            }
            // Of nodes that get here together one wins, and all read its key.
            let sealed = identities.vault.seal_key_in(&SigningKey::generate(Curve::K256), Self::SEAL_CONTEXT);
            let sql = "INSERT INTO plc_rotation_keys (sealed) VALUES ($1) ON CONFLICT DO NOTHING";
            identities.db.execute(sql, &[&sealed]).await?;
        }
    }

    pub fn current(&self) -> PublicKey {
        self.0[0].public()
    }

    /// Puts the current key in the place of the most powerful of ours, and takes out the rest of ours.
    pub fn replace_earlier(&self, data: &mut Data) {
        let ours: Vec<_> = self.0.iter().map(|key| key.public().to_string()).collect();
        if let Some(place) = data.rotation_keys.iter().position(|key| ours.contains(key)) {
            data.rotation_keys.retain(|key| !ours.contains(key));
            data.rotation_keys.insert(place, self.current().to_string());
        }
    }

    /// What a new or arriving DID should list, the most powerful first.
    pub fn recommended(&self, config: &Config, users: Option<PublicKey>) -> Vec<String> {
        let mut keys = Vec::new();
        for key in [users, config.identity.recovery_key, Some(self.current())].into_iter().flatten() {
            // The directory refuses a key that is listed twice.
            if !keys.contains(&key.to_string()) {
                keys.push(key.to_string());
            }
        }
        keys
    }

    /// Whether this is one of ours, or the operator's recovery key.
    pub fn is_hosts(&self, config: &Config, did_key: &str) -> bool {
        self.0.iter().map(SigningKey::public).chain(config.identity.recovery_key).any(|key| key.to_string() == did_key)
    }

    /// One of ours that `data` lists.
    pub fn listed_in(&self, data: &Data) -> Option<&SigningKey> {
        self.0.iter().find(|key| data.rotation_keys.contains(&key.public().to_string()))
    }

    /// The operation that takes a DID from its `current` state, left by `prev`, to the `next`.
    pub fn sign(&self, prev: Option<Cid>, current: &Data, next: &Data) -> Result<Operation, Failure> {
        let key = self.listed_in(current).ok_or(Failure::NoRotationKey)?;
        Ok(Operation::sign(next, prev, key).map_err(|error| Error::invalid(error.to_string()))?)
    }
}
