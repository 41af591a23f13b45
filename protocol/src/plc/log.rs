//! The history of one DID, and the rules for adding to it.

use codec::{Cid, Did};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Invalid, Operation};

const RECOVERY_WINDOW: SignedDuration = SignedDuration::from_hours(72);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub did: Did,
    pub operation: Operation,
    pub cid: Cid,
    /// A more powerful key has undone the operation.
    pub nullified: bool,
    pub created_at: Timestamp,
}

/// As `/log/audit` has it.
#[derive(Default, Serialize)]
pub struct Log(Vec<Entry>);

impl Log {
    pub fn in_force(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter().filter(|entry| !entry.nullified)
    }

    pub fn check(&self, new: &Entry) -> Result<(), Invalid> {
        new.operation.check_limits()?;
        let Some(prev) = new.operation.prev else { return self.check_genesis(new) };
        let mut rest = self.in_force().skip_while(|entry| entry.cid != prev);
        let keys =
            &rest.next().and_then(|entry| entry.operation.data.as_ref()).ok_or(Invalid::Misordered)?.rotation_keys;
        let Some(undone) = rest.next() else { return new.operation.signer(keys).map(drop) };
        new.operation.signer(&keys[..undone.operation.signer(keys)?])?;
        if new.created_at.duration_since(undone.created_at) > RECOVERY_WINDOW {
            return Err(Invalid::LateRecovery);
        }
        Ok(())
    }

    fn check_genesis(&self, new: &Entry) -> Result<(), Invalid> {
        let data = new.operation.data.as_ref().filter(|_| self.0.is_empty()).ok_or(Invalid::Misordered)?;
        new.operation.signer(&data.rotation_keys)?;
        if new.operation.did() == new.did { Ok(()) } else { Err(Invalid::GenesisHash) }
    }

    /// Adds an entry that has passed [`Self::check`].
    pub fn push(&mut self, new: Entry) {
        for undone in self.0.iter_mut().rev().take_while(|entry| Some(entry.cid) != new.operation.prev) {
            undone.nullified = true;
        }
        self.0.push(new);
    }
}
