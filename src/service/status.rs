//! Deactivation, takedown and deletion of an account. Each change is announced as it commits.

use std::time::Duration;

use codec::Did;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    base::{
        audit::{self, Actor},
        db::{AccountId, Db, Tx, upgrade},
        error::Result,
    },
    service::identity::{Identities, publish},
    store::{
        Stores,
        account::{
            self, Account, Locks, Requester,
            alert::{self, Change},
            app_password,
            code::{self, Purpose},
            invite,
            password::SignedIn,
            session,
            staff::{self, Power},
            status::{self, Status, Takedown},
        },
        firehose::{self, Event, Firehose, Hosting},
        repo,
    },
};

const DELETE_LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// Long enough for millions of records.
const DELETE_STATEMENT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Deactivation {
    /// Advice that is stored and never acted on.
    pub delete_after: Option<Timestamp>,
    /// Also ends every OAuth grant and app password.
    pub revoke_apps: bool,
}

pub async fn deactivate(stores: &Stores, account: &Account, how: Deactivation, by: Requester<'_>) -> Result<()> {
    let tx = stores.db.begin().await?;
    let (lock, mut account) = account::lock(&tx, account.id).await?;
    account.status = status::deactivate(lock, how.delete_after).await?;
    if how.revoke_apps {
        session::end_of_kinds(lock, &[session::Kind::Oauth]).await?;
        app_password::revoke_all(lock).await?;
    }
    by.audit(&tx, "atoll.accounts.deactivate", &account.did, json!({})).await?;
    firehose::commit(stores.firehose, tx, &[account.status_event()]).await
}

/// The owner's activation, for which the DID must point here.
pub async fn activate_own(identities: &Identities, account: &Account) -> Result<()> {
    publish::check_points_here(identities, &account.did, &account.signing_key(identities.vault)?.public()).await?;
    lift_deactivation(identities.stores, account, Requester::Owner).await
}

/// An operator's activation, wherever the DID points.
pub async fn activate(stores: &Stores, account: &Account, actor: &Actor) -> Result<()> {
    lift_deactivation(stores, account, Requester::Operator(actor)).await
}

async fn lift_deactivation(stores: &Stores, account: &Account, by: Requester<'_>) -> Result<()> {
    let tx = stores.db.begin().await?;
    let (lock, mut account) = account::lock(&tx, account.id).await?;
    if matches!(by, Requester::Owner) && account.status == Status::Takendown {
        return Err(account::not_found());
    }
    account.status = status::activate(lock).await?;
    let mut events = vec![account.status_event()];
    if account.status.is_active() {
        // An imported repository may still bear its old host's signature.
        let sync = repo::resign(lock, &account.did, &account.signing_key(stores.vault)?).await?;
        events.extend([account.identity_event(), sync]);
    }
    by.audit(&tx, "atoll.accounts.activate", &account.did, json!({})).await?;
    firehose::commit(stores.firehose, tx, &events).await
}

/// Takes the account down under `reference`, or with `None` restores it.
pub async fn set_takedown(stores: &Stores, account: &Account, reference: Option<&str>, actor: &Actor) -> Result<()> {
    let tx = stores.db.begin().await?;
    let locks = Locks::take(&tx, vec![account.id]).await?;
    if locks.accounts().is_empty() {
        return Err(account::not_found());
    }
    staff::permit(&tx, actor, Power::TakeDown, Some(&account.did)).await?;
    let events = set_takedowns(&locks, reference.map(|reference| Takedown { reference, bulk: None }), actor).await?;
    firehose::commit(stores.firehose, tx, &events).await
}

/// The same for several accounts that the actor may act on. Gives the events to commit with, one for each.
pub(super) async fn set_takedowns(
    locks: &Locks<'_>,
    takedown: Option<Takedown<'_>>,
    actor: &Actor,
) -> Result<Vec<Event>> {
    let changed = status::set_takedown(locks, takedown).await?;
    if takedown.is_some() {
        session::wind_down(locks).await?;
    }
    let entries = locks.accounts().iter().zip(&changed).map(|(before, after)| {
        let reference = takedown.map(|takedown| takedown.reference);
        let mut details = json!({ "ref": reference, "before": before.status, "after": after.status });
        if let Some(bulk) = takedown.and_then(|takedown| takedown.bulk) {
            details["bulk"] = bulk.into();
        }
        (&after.did, details)
    });
    let operation = if takedown.is_some() { "atoll.accounts.takedown" } else { "atoll.accounts.restore" };
    audit::record_each(locks.tx(), actor, operation, &Vec::from_iter(entries)).await?;
    Ok(changed.iter().map(Account::status_event).collect())
}

/// The owner's deletion, which takes the main password and a mailed code.
pub async fn delete_own(stores: &Stores, signed_in: SignedIn, offered: &str) -> Result<()> {
    let signed_in = signed_in.require_main()?;
    let tx = begin_deletion(stores.db).await?;
    let (_, account) = signed_in.confirm(&tx).await?;
    code::spend(stores.accounts.config, &tx, account.id, Purpose::DeleteAccount, offered).await?;
    alert::queue(stores.accounts, &tx, account.id, Change::Deletion).await?;
    erase(stores.firehose, tx, &account).await
}

pub async fn delete(stores: &Stores, account: &Account, actor: &Actor) -> Result<()> {
    let tx = begin_deletion(stores.db).await?;
    let (_, account) = account::lock(&tx, account.id).await?;
    // Spam accounts go in thousands, and their made-up addresses would bounce.
    if account.email_confirmed {
        alert::queue(stores.accounts, &tx, account.id, Change::Deletion).await?;
    }
    let details = json!({ "before": account.status });
    staff::record(&tx, actor, Power::Manage, "atoll.accounts.delete", Some(&account.did), details).await?;
    erase(stores.firehose, tx, &account).await
}

/// Repeats a deletion that a restore has undone. The owner was told of it the first time.
pub async fn delete_again(stores: &Stores, account: &Account) -> Result<()> {
    let tx = begin_deletion(stores.db).await?;
    let (_, account) = account::lock(&tx, account.id).await?;
    erase(stores.firehose, tx, &account).await
}

pub(super) async fn begin_deletion(db: &Db) -> Result<Tx> {
    db.begin_within(DELETE_LOCK_TIMEOUT, DELETE_STATEMENT_TIMEOUT).await
}

/// The DID stays in its directory, and one `#account` event stays in the firehose until it expires.
async fn erase(firehose: &Firehose, tx: Tx, account: &Account) -> Result<()> {
    delete_rows(&tx, account.id).await?;
    // Sign-ups with the same invite wait for these rows, so they come after the slow part.
    invite::disable_in(&tx, &[], &[account.did.as_str()]).await?;
    forget(&tx, account.did.as_str()).await?;
    firehose::commit(firehose, tx, &[Event::account(account.id, &account.did, Hosting::Deleted)]).await
}

/// Deletes the rows that name an account by its DID, and so would outlive it.
async fn forget(tx: &Tx, did: &str) -> Result<()> {
    audit::forget(tx, did).await?;
    invite::forget(tx, did).await
}

/// Finishes the erasure of some accounts that release 0.1.0 deleted, and says how many. Once none is left, it is free.
pub async fn sweep_erased(db: &Db, limit: u32) -> Result<u64> {
    let tx = db.begin_batch().await?;
    let mut dids = Vec::new();
    if upgrade::claim_sweep(&tx).await? {
        dids = audit::unforgotten(&tx, limit).await?;
        if dids.is_empty() {
            dids = invite::unforgotten(&tx, limit).await?;
        }
        for did in &dids {
            forget(&tx, did).await?;
        }
        if dids.is_empty() {
            firehose::retention::forget_deleted(&tx).await?;
            upgrade::finish_sweep(&tx).await?;
        }
    }
    tx.commit().await.map(|()| dids.len() as u64)
}

pub(super) async fn delete_rows(tx: &Tx, id: AccountId) -> Result<()> {
    repo::delete(tx, id).await?;
    firehose::purge(tx, id).await?;
    account::delete(tx, id).await
}

/// Takes an account out again, if it is here. No event says so, as the network has never seen it here.
pub async fn remove(db: &Db, did: &Did) -> Result<()> {
    let tx = begin_deletion(db).await?;
    if let Some(account) = account::find(&tx, did.as_str()).await? {
        delete_rows(&tx, account.id).await?;
    }
    tx.commit().await
}
