//! Pruning history. Dropping old revisions releases the record versions that only they had; those are deleted later.

use std::time::Duration;

use codec::{Did, Tid};
use serde::Serialize;
use serde_json::json;

use super::lifecycle::lock_head;
use crate::{
    base::{
        audit::{self, Actor},
        db::{
            AccountId, Db, Params,
            columns::{cid_at, rev_at, stored},
        },
        error::{Error, Result},
        runtime::unix_micros,
    },
    store::firehose::retention,
};

/// The most that one command prunes, which is also the most that an audit entry lists.
pub const REVISIONS_LIMIT: u32 = 100;
pub const BLOCKS_LIMIT: u32 = 1000;
/// What a command's most revisions of the most operations replace. Beyond it, a later batch releases the rest.
const RELEASE_LIMIT: i64 = REVISIONS_LIMIT as i64 * super::write::MAX_OPS as i64;

#[derive(Serialize)]
pub struct PrunedRevisions {
    pub pruned: usize,
    /// Always 0, as events name their revisions themselves and need no index.
    pub indexed: u32,
    /// More record versions wait to be released, so the command should be repeated.
    pub incomplete: bool,
}

/// Drops a repository's oldest revisions, up to the first that is young, is the head, or is named by a retained event.
pub async fn prune_revisions(
    db: &Db,
    actor: &Actor,
    (id, did): (AccountId, &Did),
    limit: u32,
    retention: Duration,
) -> Result<PrunedRevisions> {
    let tx = db.begin_batch().await?;
    let head = lock_head(&tx, id).await?;
    let pinned = stored(retention::oldest_pinned(&tx, id).await?.map_or(head.rev, |pinned| pinned.min(head.rev)));
    let params: &Params = &[&id, &pinned, &i64::from(limit), &retention.as_secs_f64()];
    let dropped = tx.query(include_str!("prune_revisions.sql"), params).await?;
    let dropped_bytes: i64 = dropped.iter().map(|row| i64::from(row.get::<_, i32>("bytes"))).sum();
    let params: &Params = &[&id, &RELEASE_LIMIT, &(dropped.len() as i64), &dropped_bytes];
    let released: i64 = tx.query_one(include_str!("release_versions.sql"), params).await?.get(0);

    let outcome = PrunedRevisions { pruned: dropped.len(), indexed: 0, incomplete: released == RELEASE_LIMIT };
    if actor.records_each_batch() {
        let mut revisions = dropped.iter().map(|row| rev_at(row, "rev")).collect::<Result<Vec<_>>>()?;
        revisions.sort_unstable();
        let details = json!({
            "limit": limit, "retentionSeconds": retention.as_secs(), "head": head.cid, "rev": head.rev,
            "revisions": revisions, "released": released,
            "pruned": outcome.pruned, "indexed": outcome.indexed, "incomplete": outcome.incomplete,
        });
        audit::record(&tx, actor, "atoll.revisions.prune", Some(did), details).await?;
    }
    tx.commit().await?;
    Ok(outcome)
}

/// One repository of a page of all of them.
pub struct Candidate {
    pub id: AccountId,
    /// Present if it has history old enough to prune.
    pub did: Option<Did>,
}

/// The next repositories after the id `after`.
pub async fn candidates(db: &Db, after: AccountId, limit: i64, retention: Duration) -> Result<Vec<Candidate>> {
    let tx = db.begin_batch().await?;
    let rows = tx.query(include_str!("prune_candidates.sql"), &[&after, &limit, &retention.as_secs_f64()]).await?;
    tx.commit().await?;
    let did = |text: Option<&str>| text.map(str::parse).transpose().map_err(Error::internal);
    rows.iter().map(|row| Ok(Candidate { id: row.get("id"), did: did(row.get("did"))? })).collect()
}

#[derive(Serialize)]
pub struct PrunedBlocks {
    pub deleted: usize,
}

/// Deletes released record versions that were first stored more than `grace` ago. Nothing takes one back, so no
/// repository is locked.
pub async fn prune_blocks(db: &Db, actor: &Actor, limit: u32, grace: Duration) -> Result<PrunedBlocks> {
    let cutoff = unix_micros().saturating_sub(grace.as_micros() as u64);
    let tx = db.begin_batch().await?;
    let sql = "
        DELETE FROM record_versions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM record_versions WHERE released AND rev < $1 ORDER BY rev LIMIT $2 FOR UPDATE SKIP LOCKED
        )) RETURNING cid";
    let rows = tx.query(sql, &[&stored(Tid::new(cutoff, 0)), &i64::from(limit)]).await?;
    if actor.records_each_batch() {
        let cids = rows.iter().map(|row| cid_at(row, 0)).collect::<Result<Vec<_>>>()?;
        let details = json!({
            "limit": limit, "graceSeconds": grace.as_secs(),
            "cutoff": jiff::Timestamp::from_microsecond(cutoff.cast_signed()).map_err(Error::internal)?,
            "deleted": rows.len(), "cids": cids,
        });
        audit::record(&tx, actor, "atoll.blocks.prune", None, details).await?;
    }
    tx.commit().await?;
    Ok(PrunedBlocks { deleted: rows.len() })
}
