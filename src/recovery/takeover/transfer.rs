//! One account's way over: all but its blobs in one transaction, and then each blob by itself.

use std::{path::Path, sync::atomic::Ordering::Relaxed, time::Duration};

use codec::Did;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Takeover,
    actor::{self, ActorStore, ListedBlob},
};
use crate::{
    base::{
        db::AccountId,
        error::{Error, Result},
    },
    service::oauth::adopt::Grant,
    store::{
        account::{self, Lock, adopt::Account},
        blob, firehose,
        repo::{self, import::adopt::Adoption},
    },
};

const BLOBS_AT_ONCE: usize = 4;
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// For a statement, and for the source's disk between two.
const STEP_TIMEOUT: Duration = Duration::from_secs(900);

/// These block, so each account has a thread.
impl Takeover {
    pub(super) async fn transfer(&self, account: &Account, grants: &[Grant]) -> Result<()> {
        let folder = self.pds.actor_folder(&account.did);
        let stored = match self.target {
            Some(app) => account::find(&app.db.conn().await?, account.did.as_str()).await?,
            None => None,
        };
        let id = match stored {
            Some(stored) => Some(stored.id),
            None => self.transfer_repository(account, grants, &folder).await?,
        };
        self.transfer_blobs(&account.did, id, &ActorStore::open(&folder)?).await
    }

    /// Gives the account's id, except in a dry run.
    async fn transfer_repository(
        &self,
        account: &Account,
        grants: &[Grant],
        folder: &Path,
    ) -> Result<Option<AccountId>> {
        let key = actor::signing_key(folder)?;
        let store = ActorStore::open(folder)?;
        let (head, rev) = store.root()?;
        let preferences = store.preferences()?;
        let takedowns = store.takedowns()?;
        let repository = Adoption::begin(&account.did, &key, head, rev, store)?;
        let Some(app) = self.target else { return repository.check().await.map(|()| None) };

        let tx = app.db.begin_within(LOCK_TIMEOUT, STEP_TIMEOUT).await?;
        tx.batch(&format!("SET LOCAL idle_in_transaction_session_timeout = {}", STEP_TIMEOUT.as_millis())).await?;
        let id =
            account.insert(app.accounts, &tx, &key, &preferences).await.map_err(|error| match error.constraint() {
                Some("accounts_email_key") => {
                    Error::invalid("another account has its email address, but for letter case")
                }
                _ => error,
            })?;
        for grant in grants {
            grant.insert(&tx, id).await?;
        }
        let sync = repository.store(&tx, id).await?.filter(|_| account.is_active());
        for (path, reference) in &takedowns {
            repo::set_record_takedown(Lock::take(&tx, id).await?, path, Some(reference)).await?;
        }
        if account.takedown_ref.is_some() {
            firehose::adopt::withhold(&tx, id).await?;
        }
        firehose::commit(app.firehose, tx, sync.as_slice()).await.map(|()| Some(id))
    }

    async fn transfer_blobs(&self, did: &Did, id: Option<AccountId>, store: &ActorStore) -> Result<()> {
        let mut page = store.blobs("")?;
        while !page.is_empty() {
            let cids: Vec<_> = page.iter().map(|listed| listed.blob.cid.to_string()).collect();
            if let Some((app, id)) = self.target.zip(id) {
                let owned = blob::adopt::owned(app.blobs.db, id, &cids).await?;
                self.tally.blobs.fetch_add(owned.len() as u64, Relaxed);
                page.retain(|listed| !owned.contains(&listed.blob.cid));
            }
            let transfer = |listed| self.transfer_blob(did, id, listed);
            stream::iter(&page).map(Ok).try_for_each_concurrent(BLOBS_AT_ONCE, transfer).await?;
            page = store.blobs(&cids[cids.len() - 1])?;
        }
        Ok(())
    }

    /// A dry run compares only the length, as reading every blob would take as long as the takeover.
    async fn transfer_blob(&self, did: &Did, id: Option<AccountId>, listed: &ListedBlob) -> Result<()> {
        let places = self.blobs.places(did, listed);
        for place in &places {
            let Some((length, bytes)) = self.blobs.read(place).await? else { continue };
            let is_intact = match self.target.zip(id) {
                Some((app, id)) => blob::adopt::store(app.blobs, id, &listed.blob, bytes).await?,
                None => length == listed.size,
            };
            if is_intact {
                self.tally.blobs.fetch_add(1, Relaxed);
                return Ok(());
            }
        }
        // Operators clear out uploads that no record cites, since the reference never does.
        if listed.temporary_key.is_none() {
            self.tally.missing_blobs.fetch_add(1, Relaxed);
            (self.warn)(&format!("{did}: blob {} is missing or damaged", places[0].display()));
        }
        Ok(())
    }
}
