//! One account's way over: all but its blobs in one transaction, and then each blob by itself.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    time::Duration,
};

use codec::Did;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Takeover,
    accounts::SourceAccounts,
    actor::{self, ActorStore, ListedBlob},
    installation::Installation,
    state::{self, Stored},
};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::Result,
    },
    service::{oauth::adopt::Grant, status},
    store::{
        Stores,
        account::{
            Lock,
            adopt::Account,
            quota::{self, Quota, Quotas},
        },
        blob, firehose,
        repo::{
            self,
            import::adopt::{self, Adoption, Earlier},
        },
    },
};

const BLOBS_AT_ONCE: usize = 4;
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// For a statement, and for the source's disk between two.
const STEP_TIMEOUT: Duration = Duration::from_secs(900);

/// An account as the reference has it now, but for what its own folder holds.
pub(super) struct Present {
    account: Account,
    grants: Vec<Grant>,
    folder: PathBuf,
    /// It changes with anything about the account, and is worked out before the folder is read.
    pub version: i64,
    /// The next change might not show in `version`.
    pub is_fresh: bool,
}

impl Present {
    pub fn read(pds: &Installation, accounts: &SourceAccounts, did: &Did) -> Result<Self> {
        let (account, grants) = accounts.read(did)?;
        let folder = pds.actor_folder(did);
        let stamps = actor::stamps(&folder);
        let mut hasher = DefaultHasher::new();
        (&account, &grants, stamps).hash(&mut hasher);
        let is_fresh = stamps.iter().any(|stamp| stamp.is_fresh());
        Ok(Self { account, grants, folder, version: hasher.finish() as i64, is_fresh })
    }
}

pub(super) struct Transferred {
    /// `None` in a dry run.
    pub id: Option<AccountId>,
    /// Where each blob that cannot be read should be.
    pub missing_blobs: Vec<PathBuf>,
}

/// These block, so each account has a thread.
impl Takeover {
    pub(super) async fn transfer(&self, present: &Present, stored: Option<Stored>) -> Result<Transferred> {
        let Present { account, folder, .. } = present;
        let id = match self.target {
            Some(stores) => Some(store(stores, present, stored).await?),
            None => {
                let store = ActorStore::open(folder)?;
                let (head, rev) = store.root()?;
                store.preferences().and(store.takedowns())?;
                let used = Adoption::begin(&account.did, &actor::signing_key(folder)?, head, rev, store, None)?
                    .check()
                    .await?;
                self.tally.records.add(used.records as u64);
                self.tally.repo_bytes.add(used.bytes as u64);
                None
            }
        };
        let missing_blobs = self.transfer_blobs(&account.did, id, &ActorStore::open(folder)?).await?;
        if let Some((stores, id)) = self.target.zip(id) {
            self.tally.allowances.add(allow(stores, id).await?.into());
        }
        Ok(Transferred { id, missing_blobs })
    }

    async fn transfer_blobs(&self, did: &Did, id: Option<AccountId>, store: &ActorStore) -> Result<Vec<PathBuf>> {
        let (mut after, mut missing) = (String::new(), Vec::new());
        loop {
            let mut page = store.blobs(&after)?;
            let last = page.last().filter(|_| page.len() == actor::BLOB_PAGE).map(|listed| listed.blob.cid.to_string());
            if let Some((stores, id)) = self.target.zip(id) {
                let listed = Vec::from_iter(page.iter().map(|listed| &listed.blob));
                let owned = blob::adopt::reconcile(stores.db, id, &after, last.as_deref(), &listed).await?;
                page.retain(|listed| !owned.contains(&listed.blob.cid));
            }
            let transfers = stream::iter(&page).map(|listed| self.transfer_blob(did, id, listed));
            let outcomes: Vec<_> = transfers.buffer_unordered(BLOBS_AT_ONCE).try_collect().await?;
            missing.extend(outcomes.into_iter().flatten());
            let Some(last) = last else { return Ok(missing) };
            after = last;
        }
    }

    /// Says where a missing blob should be. A dry run compares only the length, as reading every blob would take as
    /// long as the takeover.
    async fn transfer_blob(&self, did: &Did, id: Option<AccountId>, listed: &ListedBlob) -> Result<Option<PathBuf>> {
        let places = self.blobs.places(did, listed);
        for place in &places {
            let Some((length, bytes)) = self.blobs.read(place).await? else { continue };
            let is_intact = match self.target.zip(id) {
                Some((stores, id)) => blob::adopt::store(stores.blobs, id, &listed.blob, bytes).await?,
                None => length == listed.size,
            };
            if is_intact {
                self.tally.blobs.add(1);
                self.tally.blob_bytes.add(length);
                return Ok(None);
            }
        }
        // Operators clear out uploads that no record cites, since the reference never does.
        Ok(places.into_iter().next().filter(|_| listed.temporary_key.is_none()))
    }
}

async fn store(stores: &Stores, present: &Present, mut stored: Option<Stored>) -> Result<AccountId> {
    let Present { account, grants, folder, .. } = present;
    let key = actor::signing_key(folder)?;
    let store = ActorStore::open(folder)?;
    let ((head, rev), preferences, takedowns) = (store.root()?, store.preferences()?, store.takedowns()?);
    // It has been deleted and has come back, and its earlier events must not be served.
    if stored.take_if(|stored| stored.created_at != account.created_at).is_some() {
        status::remove(stores.db, &account.did).await?;
    }
    // By itself, or two accounts that have swapped names would wait for each other.
    let tx = begin(stores).await?;
    state::forget_versions(&tx, &account.free_names(&tx).await?).await?;
    tx.commit().await?;

    let tx = begin(stores).await?;
    let adopt = |earlier| Adoption::begin(&account.did, &key, head, rev, store, earlier);
    let repository = match stored {
        None => Some(adopt(None)?),
        Some(Stored { id, .. }) => {
            let earlier = Earlier::read(&tx, id, head).await?;
            Account::clear(&tx, id).await?;
            adopt::clear_takedowns(&tx, id).await?;
            earlier.map(Some).map(adopt).transpose()?
        }
    };
    let id = account.insert(stores.accounts, &tx, &key, &preferences).await?;
    for grant in grants {
        grant.insert(&tx, id).await?;
    }
    state::note_changed(&tx, id, repository.as_ref().map(|repository| repository.is_signed_anew)).await?;
    if let Some(repository) = repository {
        repository.store(&tx, id).await?;
    }
    for (path, reference) in &takedowns {
        repo::set_record_takedown(Lock::take(&tx, id).await?, path, Some(reference)).await?;
    }
    firehose::adopt::set_withheld(&tx, id, account.takedown_ref.is_some()).await?;
    tx.commit().await.map(|()| id)
}

async fn begin(stores: &Stores) -> Result<Tx> {
    let tx = stores.db.begin_within(LOCK_TIMEOUT, STEP_TIMEOUT).await?;
    let idle = STEP_TIMEOUT.as_millis();
    tx.batch(&format!("SET LOCAL idle_in_transaction_session_timeout = {idle}")).await?;
    Ok(tx)
}

/// The reference has no quotas. An account that is over one here, or nearly, gets twice what it uses. Says if it did.
async fn allow(stores: &Stores, id: AccountId) -> Result<bool> {
    let conn = stores.db.conn().await?;
    let (repo, blobs) = (repo::summary(&conn, id).await?, blob::usage(&conn, id).await?);
    let quotas = Quotas::of(stores.config, &conn, id).await?;
    drop(conn);
    let used = Quota::ALL.into_iter().zip([repo.bytes, repo.blocks, blobs.bytes, blobs.count].map(i64::unsigned_abs));
    let tight: Vec<_> = used.filter(|&(quota, used)| used > quotas.get(quota) - quotas.get(quota) / 10).collect();
    for &(quota, used) in &tight {
        let tx = begin(stores).await?;
        quota::set(Lock::take(&tx, id).await?, quota, Some(2 * used)).await?;
        tx.commit().await?;
    }
    Ok(!tight.is_empty())
}
