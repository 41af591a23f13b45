//! The announcements that a failover or a restore leaves owing. Relays may have seen commits that were lost in it, so
//! every repository is signed again and announced. `note_lost_commits` opens the round, and any node goes on with it.

use serde_json::json;

use super::announcement::{self, OPERATION, Revision, Unannounced};
use crate::{
    base::{
        audit::{self, Actor},
        error::Result,
    },
    store::{
        Stores, account,
        firehose::{self, owed},
    },
};

/// Deals with the next account, and says whether one was due.
pub async fn announce_next(stores: &Stores) -> Result<bool> {
    let Some(after) = owed::due_after(stores.db).await? else { return Ok(false) };
    let next = account::next_after(stores.accounts.db, &after).await?;

    let tx = stores.db.begin().await?;
    if !owed::claim(&tx, &after).await? {
        return tx.commit().await.map(|()| false);
    }
    let Some(account) = next else {
        owed::close(&tx).await?;
        audit::record(&tx, &Actor::Worker, OPERATION, None, json!({ "phase": "completion", "resign": true })).await?;
        return tx.commit().await.map(|()| false);
    };
    owed::pass(&tx, &account.did).await?;
    let events = match announcement::events(stores.vault, &tx, account.id, Revision::Fresh).await {
        Ok(events) => events,
        Err(Unannounced::Gone(_)) => Vec::new(),
        // One damaged account must not hold up the rest for ever.
        Err(Unannounced::Damaged(error)) => {
            tracing::error!(did = %account.did, %error, "cannot sign a repository again, so it is not announced");
            Vec::new()
        }
        Err(Unannounced::Failed(error)) => return Err(error),
    };
    firehose::commit(stores.firehose, tx, &events).await.map(|()| true)
}
