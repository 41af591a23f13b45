//! The events that tell the network about one repository again.

use crate::{
    base::{
        db::{AccountId, Tx},
        error::{Error, Kind, Result},
        vault::Vault,
    },
    store::{account, firehose::Event, repo},
};

pub(super) const OPERATION: &str = "atoll.repos.announce";

/// Which commit `#sync` carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    Current,
    /// The same records, signed again. A relay ignores a revision that is older than one it has seen.
    Fresh,
}

/// Why an account has no events to send.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unannounced {
    /// The account was deleted meanwhile.
    #[error(transparent)]
    Gone(Error),
    /// Its key cannot be unsealed, or it has no repository. Trying again will not help.
    #[error(transparent)]
    Damaged(Error),
    #[error(transparent)]
    Failed(Error),
}

impl From<Error> for Unannounced {
    fn from(error: Error) -> Self {
        match error.kind() {
            Kind::AccountNotFound => Self::Gone(error),
            Kind::RepoNotFound => Self::Damaged(error),
            _ => Self::Failed(error),
        }
    }
}

/// The lock keeps a write from coming between the head that is read and its `#sync`.
pub(super) async fn events(
    vault: &Vault,
    tx: &Tx,
    id: AccountId,
    revision: Revision,
) -> Result<Vec<Event>, Unannounced> {
    let (lock, account) = account::lock(tx, id).await?;
    let did = &account.did;
    let mut events = vec![Event::identity(id, did, Some(&account.handle)), account.status_event()];
    // The commit of an inactive account is not public.
    if account.status.is_active() {
        events.push(match revision {
            Revision::Current => repo::sync_event(lock, did).await?,
            Revision::Fresh => {
                let key = account.signing_key(vault).map_err(Unannounced::Damaged)?;
                repo::resign(lock, did, &key).await?
            }
        });
    }
    Ok(events)
}
