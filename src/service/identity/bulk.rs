//! Making one change to the DID of every account. The directory says what is left, so a repeated run goes on.

use std::time::Duration;

use codec::{Did, Handle};
use protocol::plc::Data;
use serde::Serialize;
use serde_json::Value;

use super::{
    Identities,
    effect::{self, Effect},
    journal, publish,
    rotation_keys::RotationKeys,
};
use crate::{
    base::{
        audit::{self, Actor},
        error::{Error, Result},
    },
    resolve::plc::failure::Failure,
    store::account::{self, Account},
};

/// If the directory calls for a longer wait, or for more waits in a row, the rest of the DIDs count as failed.
const WAIT_MAX: Duration = Duration::from_mins(15);
const WAITS_MAX: u32 = 5;

#[derive(Default, Serialize)]
pub struct Tally {
    pub updated: u64,
    /// Those that needed no change.
    pub unchanged: u64,
    /// Those that are gone, or that only their owners can change.
    pub manual: u64,
    pub failed: u64,
}

impl Tally {
    pub fn total(&self) -> u64 {
        self.updated + self.unchanged + self.manual + self.failed
    }

    fn count(&mut self, did: &Did, step: Result<BulkStep, Failure>) {
        match step {
            Ok(BulkStep::Updated) => self.updated += 1,
            Ok(BulkStep::Unchanged) => self.unchanged += 1,
            Err(why @ (Failure::NotPlc | Failure::Unregistered | Failure::Deactivated | Failure::NoRotationKey)) => {
                tracing::warn!(%did, %why, "this server cannot update the DID");
                self.manual += 1;
            }
            Err(failure) => {
                tracing::warn!(%did, error = %Error::from(failure), "could not update a DID");
                self.failed += 1;
            }
        }
    }

    pub fn require_complete(&self) -> anyhow::Result<()> {
        match self.failed {
            0 => Ok(()),
            failed => anyhow::bail!("{failed} DIDs could not be updated; run it again to go on"),
        }
    }
}

pub(super) struct Update<'a> {
    /// The name and the details of each audit entry.
    pub audit: (&'a str, Value),
    pub concerns: fn(&Did) -> bool,
    /// It may refuse a DID, which then counts as failed.
    pub change: &'a dyn Fn(&mut Data) -> Result<()>,
    /// The account's new handle, given the changed DID. One that is taken is passed over.
    pub rename: &'a dyn Fn(&Account, &Data) -> Option<Handle>,
}

enum BulkStep {
    Updated,
    Unchanged,
}

impl Update<'_> {
    pub async fn apply_to_all(&self, identities: &'static Identities, progress: impl Fn(&Tally)) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut after = String::new();
        let mut unregistered = 0;
        let mut directory_knows_one = false;
        let mut must_leave_alone = false;
        while let Some(account) = account::next_after(identities.accounts.db, &after).await? {
            after = account.did.to_string();
            if !(self.concerns)(&account.did) {
                tally.unchanged += 1;
            } else if must_leave_alone {
                tally.failed += 1;
            } else {
                let step = self.apply(identities, &account).await;
                directory_knows_one |= matches!(step, Ok(_) | Err(Failure::Deactivated | Failure::NoRotationKey));
                unregistered += u64::from(matches!(step, Err(Failure::Unregistered)));
                must_leave_alone = step.as_ref().is_err_and(|failure| failure.retry_after().is_some());
                tally.count(&account.did, step);
            }
            progress(&tally);
        }
        if unregistered > 0 && !directory_knows_one {
            tracing::warn!("the directory knows none of the DIDs, so ATOLL_PLC_DIRECTORY_URL may name the wrong one");
            tally.manual -= unregistered;
            tally.failed += unregistered;
        }
        Ok(tally)
    }

    async fn apply(&self, identities: &'static Identities, account: &Account) -> Result<BulkStep, Failure> {
        let (prev, current) = patiently(async || publish::settled_head(identities, account).await).await?;
        let mut next = current.clone();
        (self.change)(&mut next)?;
        let handle = free_handle(identities, account, (self.rename)(account, &next)).await?;
        handle.iter().for_each(|handle| next.set_handle(handle.as_str()));
        if next == current {
            return Ok(BulkStep::Unchanged);
        }
        let operation = RotationKeys::load(identities).await?.sign(Some(prev), &current, &next)?;
        let tx = identities.db.begin().await?;
        audit::record(&tx, &Actor::Operator, self.audit.0, Some(&account.did), self.audit.1.clone()).await?;
        journal::store(&tx, account.id, &operation, &handle.map_or(Effect::Announce, Effect::Handle)).await?;
        tx.commit().await?;
        patiently(async || journal::send(identities, account.id).await).await.map(|()| BulkStep::Updated)
    }
}

async fn free_handle(identities: &Identities, account: &Account, wanted: Option<Handle>) -> Result<Option<Handle>> {
    let Some(handle) = wanted else { return Ok(None) };
    let tx = identities.db.begin().await?;
    let is_taken =
        effect::is_anothers(&tx, &handle, account).await? || journal::ensure_unclaimed(&tx, &handle).await.is_err();
    tx.commit().await?;
    if is_taken {
        tracing::warn!(did = %account.did, %handle, "the handle is taken, so the account keeps its old one");
    }
    Ok((!is_taken).then_some(handle))
}

/// Asks again after each wait that the directory calls for, within limits.
async fn patiently<T>(ask: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 0..WAITS_MAX {
        let answer = ask().await;
        let wait = answer.as_ref().err().and_then(Failure::retry_after);
        let Some(wait) = wait.filter(|&wait| wait <= WAIT_MAX) else { return answer };
        tracing::info!(seconds = wait.as_secs(), "waiting, as the PLC directory asks");
        tokio::time::sleep(wait).await;
    }
    ask().await
}
