//! What happens here once a DID's document has changed.

use codec::Handle;

use super::{Identities, observed};
use crate::{
    base::{
        db::Tx,
        error::{Error, Result},
    },
    store::{
        account::{self, Account, Lock, creation},
        firehose::Event,
        repo,
    },
};

pub(super) enum Effect {
    /// The pending account of this handle becomes active.
    SignUp(Handle),
    Handle(Handle),
    /// The account signs with this sealed key from now on.
    SigningKey(Vec<u8>),
    /// Only the network needs to know.
    Announce,
}

impl Effect {
    pub fn to_columns(&self) -> (&'static str, Option<&Handle>, Option<&[u8]>) {
        match self {
            Self::SignUp(handle) => ("signup", Some(handle), None),
            Self::Handle(handle) => ("handle", Some(handle), None),
            Self::SigningKey(sealed) => ("signing_key", None, Some(sealed)),
            Self::Announce => ("announce", None, None),
        }
    }

    pub fn from_columns(name: &str, handle: Option<&str>, sealed_key: Option<Vec<u8>>) -> Result<Self> {
        match (name, handle.map(str::parse).transpose().map_err(Error::internal)?, sealed_key) {
            ("signup", Some(handle), _) => Ok(Self::SignUp(handle)),
            ("handle", Some(handle), _) => Ok(Self::Handle(handle)),
            ("signing_key", _, Some(sealed)) => Ok(Self::SigningKey(sealed)),
            ("announce", _, _) => Ok(Self::Announce),
            _ => Err(Error::internal(format!("a stored PLC operation has the unknown effect {name}"))),
        }
    }

    /// Gives the events with which the transaction must commit.
    pub async fn apply(self, identities: &'static Identities, lock: Lock<'_>, account: &Account) -> Result<Vec<Event>> {
        let identity = |handle| Event::identity(account.id, &account.did, handle);
        let events = match &self {
            Self::SignUp(_) => return activate(identities, lock).await,
            // An arriving account has no operation here, so it can win a race for the name. Failing would block this one.
            Self::Handle(handle) if is_anothers(lock.tx(), handle, account).await? => vec![identity(None)],
            Self::Handle(handle) => {
                account::set_handle(lock, handle).await?;
                vec![identity(Some(handle))]
            }
            Self::SigningKey(sealed) => {
                let key = identities.vault.open_key(sealed, &account.did).map_err(Error::internal)?;
                account::set_signing_key(identities.accounts.vault, lock, &account.did, &key).await?;
                let sync = repo::resign(lock, &account.did, &key).await?;
                // An inactive account's commit is announced when it is activated.
                [identity(None)].into_iter().chain(account.status.is_active().then_some(sync)).collect()
            }
            Self::Announce => vec![identity(None)],
        };
        observed::supersede(lock.tx(), account.id).await?;
        Ok(events)
    }
}

pub(super) async fn is_anothers(tx: &Tx, handle: &Handle, account: &Account) -> Result<bool> {
    Ok(account::find(tx, handle.as_str()).await?.is_some_and(|holder| holder.id != account.id))
}

/// Gives a pending account its repository and the events that announce it, now that the directory has its DID.
async fn activate(identities: &Identities, lock: Lock<'_>) -> Result<Vec<Event>> {
    let Some(account) = creation::complete(lock).await? else { return Ok(Vec::new()) };
    let [commit, sync] =
        repo::create(identities.repos, lock.tx(), account.id, &account.did, &account.signing_key(identities.vault)?)
            .await?;
    Ok(vec![account.identity_event(), account.status_event(), commit, sync])
}
