//! The announcements that a failover or a restore leaves owing. Relays may have seen commits that were lost in it, so
//! every repository is signed again and announced. `note_lost_commits` opens the round, and any node goes on with it.

use codec::Did;
use serde_json::json;

use super::announcement::{self, OPERATION, Revision, Unannounced};
use crate::{
    base::{
        audit::{self, Actor},
        db::Tx,
        error::Result,
    },
    store::{Stores, account, firehose},
};

/// How many may go out without a pause, which is all of them on a small host.
const BURST: f64 = 100.0;

/// Deals with the next account, and says whether one was due.
pub async fn announce_next(stores: &Stores) -> Result<bool> {
    let due = "SELECT after_did FROM owed_announcements WHERE due_at <= now()";
    let Some(owed) = stores.db.query_opt(due, &[]).await? else { return Ok(false) };
    let after: &str = owed.get(0);
    let next = account::next_after(stores.accounts.db, after).await?;

    let tx = stores.db.begin().await?;
    let claim = "SELECT FROM owed_announcements WHERE after_did = $1 FOR UPDATE SKIP LOCKED";
    if tx.query_opt(claim, &[&after]).await?.is_none() {
        return tx.commit().await.map(|()| false);
    }
    let Some(account) = next else {
        tx.execute("DELETE FROM owed_announcements", &[]).await?;
        audit::record(&tx, &Actor::Worker, OPERATION, None, json!({ "phase": "completion", "resign": true })).await?;
        return tx.commit().await.map(|()| false);
    };
    let pass =
        "UPDATE owed_announcements SET after_did = $1, due_at = greatest(due_at, now() - $2 * spacing) + spacing";
    tx.execute(pass, &[&account.did.as_str(), &BURST]).await?;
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

/// A command signs `did` again, which follows `last`. If the round has come as far, it need not repeat that.
/// Like the round, call this before the account is locked.
pub(super) async fn settle(tx: &Tx, last: &str, did: &Did) -> Result<()> {
    let sql = "UPDATE owed_announcements SET after_did = $2 WHERE after_did >= $1 AND after_did < $2";
    tx.execute(sql, &[&last, &did.as_str()]).await.map(drop)
}
