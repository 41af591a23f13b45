//! Telling the network about repositories again, for a relay that has lost track of them.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use codec::Did;
use serde_json::json;
use tokio::time::MissedTickBehavior;

pub use super::announcement::Revision;
use super::announcement::{OPERATION, Unannounced, events};
use crate::{
    base::audit::{self, Actor},
    store::{
        Stores,
        account::{self, Account},
        firehose::{self, owed},
    },
};

pub async fn one(stores: &Stores, did: &Did, revision: Revision) -> Result<()> {
    let account = account::get(&stores.db.conn().await?, did.as_str()).await?;
    let tx = stores.db.begin().await?;
    let events = events(stores.vault, &tx, account.id, revision).await?;
    audit::record(&tx, &Actor::Operator, OPERATION, Some(did), json!({ "resign": revision == Revision::Fresh }))
        .await?;
    Ok(firehose::commit(stores.firehose, tx, &events).await?)
}

/// Every account after `after`, in the order of their DIDs, `per_second` at most. Returns how many there were.
pub async fn all(
    stores: &Stores,
    after: Option<&Did>,
    revision: Revision,
    per_second: u32,
    progress: impl Fn(u64),
) -> Result<u64> {
    let mut last = after.map(Did::to_string).unwrap_or_default();
    let mut count = 0;
    let start = json!({ "phase": "attempt", "after": after, "resign": revision == Revision::Fresh });
    let attempt = audit::record_alone(stores.db, &Actor::Operator, OPERATION, start).await?;
    let mut pace = tokio::time::interval(Duration::from_secs(1) / per_second);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let announce_all = async {
        while let Some(Account { id, did, .. }) = account::next_after(stores.accounts.db, &last).await? {
            pace.tick().await;
            let tx = stores.db.begin().await?;
            if revision == Revision::Fresh {
                owed::settle(&tx, &last, &did).await?;
            }
            match events(stores.vault, &tx, id, revision).await {
                Ok(events) => firehose::commit(stores.firehose, tx, &events).await.map(|()| count += 1)?,
                Err(Unannounced::Gone(_)) => {}
                Err(error) => bail!(error),
            }
            last = did.to_string();
            progress(count);
        }
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = announce_all => outcome,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
    };
    match outcome {
        Err(error) if last.is_empty() => return Err(error),
        Err(error) => bail!("{error}; go on with --all --after {last}"),
        Ok(()) => {}
    }
    let end = json!({ "phase": "completion", "attemptId": attempt, "announced": count });
    audit::record_alone(stores.db, &Actor::Operator, OPERATION, end).await?;
    Ok(count)
}
