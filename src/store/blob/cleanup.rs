//! Expiry of uploads that no record cites, and deletion of bytes that nobody owns.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{Backend, Blobs, backend_of, cid_of, ownership::Permit, store::Store};
use crate::base::{
    audit::{self, Actor},
    config::Config,
    db::{AdvisoryLock, Conn, Db, Row, Tx, upgrade},
    error::{Error, Result},
};

pub const BATCH_MAX: u32 = 1000;
/// How long uploads wait for a delete whose outcome is unknown.
const TOMBSTONE: Duration = Duration::from_secs(60);
/// A delete starts this early in its tombstone or not at all, so that it has ended, or timed out, well within it.
const START_WITHIN: Duration = Duration::from_secs(15);
const PARALLEL_DELETES: usize = 4;

/// Stops collection and moves on every node for as long as `conn` stays open. Take it before a backup's snapshot.
pub async fn hold(conn: &Conn) -> Result<()> {
    conn.discard();
    conn.execute("SELECT pg_advisory_lock($1)", &[&(AdvisoryLock::BlobStores as i64)]).await.map(drop)
}

/// Whether a backup has called `hold`. If not, none can until `tx` ends.
pub(super) async fn is_held(tx: &Tx) -> Result<bool> {
    let sql = "SELECT NOT pg_try_advisory_xact_lock_shared($1)";
    Ok(tx.query_one(sql, &[&(AdvisoryLock::BlobStores as i64)]).await?.get(0))
}

#[derive(Serialize)]
pub struct Expired {
    pub expired: u64,
}

/// Releases one batch of uploads that have waited longer than `grace` for a record.
pub async fn expire(db: &Db, actor: &Actor, limit: u32, grace: Duration) -> Result<Expired> {
    let tx = db.begin_batch().await?;
    let expired = tx.execute(include_str!("expire.sql"), &[&i64::from(limit), &grace.as_secs_f64()]).await?;
    if actor.records_each_batch() {
        let details = json!({ "limit": limit, "graceSeconds": grace.as_secs(), "expired": expired });
        audit::record(&tx, actor, "atoll.blobs.expire", None, details).await?;
    }
    tx.commit().await?;
    Ok(Expired { expired })
}

#[derive(Default, Serialize)]
pub struct Collected {
    pub deleted: u64,
    /// Jobs that were dropped because their bytes have an owner or a later job, or put off for another host.
    pub retained: u64,
    /// Jobs that stay queued because their store failed, or time ran out.
    pub failed: u64,
    /// A backup is running, so nothing was done, or a store was left alone because it is another database's.
    pub held: bool,
}

/// Works off one batch of the cleanup queue.
pub async fn collect(blobs: &'static Blobs, actor: &Actor, limit: u32) -> Result<Collected> {
    let permit = Permit::obtain(blobs).await;
    let started = Instant::now();
    let withheld = permit.withheld();
    let tx = blobs.db.begin_batch().await?;
    if is_held(&tx).await? {
        return Ok(Collected { held: true, ..Collected::default() });
    }
    let (doomed, retained) = lay_tombstones(blobs.config, &tx, limit, &withheld).await?;
    if actor.records_each_batch() {
        let cids: Vec<&str> = doomed.iter().map(|job| job.get("cid")).collect();
        let details = json!({ "limit": limit, "retained": retained, "deleting": cids });
        audit::record(&tx, actor, "atoll.blobs.collect", None, details).await?;
    }
    tx.commit().await?;

    let deletes = stream::iter(&doomed).map(async |job| {
        let outcome = delete(blobs.db, &permit, job, started).await;
        outcome.inspect_err(|error| tracing::warn!(cid = job.get::<_, &str>("cid"), %error, "a blob was not deleted"))
    });
    let outcomes: Vec<_> = deletes.buffer_unordered(PARALLEL_DELETES).collect().await;
    let count =
        |gone| outcomes.iter().filter(|outcome| matches!(outcome, Ok(Some(was)) if *was == gone)).count() as u64;
    let deleted = count(true);
    let kept = count(false);
    permit.sweep().await?;
    let failed = doomed.len() as u64 - deleted - kept;
    Ok(Collected { deleted, retained: retained + kept, failed, held: !withheld.is_empty() })
}

/// Deletes the bytes of a blob that has no owner from every backend, ahead of the queue. Says where and why it could not.
pub(super) async fn delete_now(blobs: &'static Blobs, cid: &str) -> Result<Vec<String>> {
    let permit = Permit::obtain(blobs).await;
    let withheld = permit.withheld();
    let queued = blobs.db.query("SELECT DISTINCT backend FROM blob_cleanup WHERE cid = $1", &[&cid]).await?;
    let mut problems = Vec::new();
    for backend in Backend::ALL {
        let name = backend.as_str();
        let problem = if Store::of(blobs, backend).is_err() {
            let had_it = queued.iter().any(|job| job.get::<_, &str>("backend") == name);
            had_it.then(|| "this node has no settings for it".to_owned())
        } else if withheld.contains(&name) {
            Some("it is not this database's to delete from; see `atoll blobs adopt`".to_owned())
        } else {
            delete_from(blobs.db, &permit, name, cid).await.err().map(|error| error.to_string())
        };
        problems.extend(problem.map(|problem| format!("The bytes may remain in the {name} store: {problem}")));
    }
    Ok(problems)
}

async fn delete_from(db: &Db, permit: &Permit, backend: &str, cid: &str) -> Result<()> {
    let started = Instant::now();
    let tx = db.begin().await?;
    if is_held(&tx).await? {
        return Err(Error::unavailable("a backup is running"));
    }
    tx.execute("SELECT pg_advisory_xact_lock(blob_lock_key($1))", &[&cid]).await?;
    let sql = "INSERT INTO blob_cleanup (cid, backend) VALUES ($1, $2) RETURNING id";
    let ids = vec![tx.query_one(sql, &[&cid, &backend]).await?.get::<_, i64>("id")];
    let judged = tx.query_opt(include_str!("judge_cleanup.sql"), &[&ids, &TOMBSTONE.as_secs_f64()]).await?;
    tx.commit().await?;
    let job =
        judged.filter(|job| job.get("doomed")).ok_or_else(|| Error::unavailable("an upload of it is under way"))?;
    match delete(db, permit, &job, started).await? {
        Some(true) => Ok(()),
        Some(false) => Err(Error::unavailable("another host that shares the store still needs them")),
        None => Err(Error::unavailable("the database was too slow")),
    }
}

/// Returns the jobs whose bytes may now be deleted, and the number that were dropped instead.
async fn lay_tombstones(config: &Config, tx: &Tx, limit: u32, withheld: &[&str]) -> Result<(Vec<Row>, u64)> {
    let limit = i64::from(limit);
    let delay = config.blobs.delete_delay.as_secs_f64();
    let sql = "WITH lapsed AS (
                   DELETE FROM blob_leases WHERE (cid, token) IN (
                       SELECT cid, token FROM blob_leases WHERE expires_at < now() LIMIT $1 FOR UPDATE SKIP LOCKED
                   ) RETURNING cid, backend
               ) INSERT INTO blob_cleanup (cid, backend) SELECT * FROM lapsed";
    tx.execute(sql, &[&limit]).await?;
    let claimed = tx.query(include_str!("claim_cleanup.sql"), &[&limit, &delay, &withheld]).await?;
    let ids: Vec<i64> = claimed.iter().map(|job| job.get("id")).collect();
    // A later statement than the claim, so that it sees every lease and owner from before the locks.
    let judged = tx.query(include_str!("judge_cleanup.sql"), &[&ids, &TOMBSTONE.as_secs_f64()]).await?;
    let (doomed, retained): (Vec<_>, Vec<_>) = judged.into_iter().partition(|job| job.get("doomed"));
    Ok((doomed, retained.len() as u64))
}

/// Whether the bytes are gone, or `None` if it is too late to start.
async fn delete(db: &Db, permit: &Permit, job: &Row, started: Instant) -> Result<Option<bool>> {
    let id: i64 = job.get("id");
    if started.elapsed() > START_WITHIN {
        return Ok(None);
    }
    let is_gone = permit.delete(backend_of(job)?, cid_of(job)?).await?;
    let put_off = "UPDATE blob_cleanup SET deleting_until = NULL, queued_at = now() + interval '1 hour' WHERE id = $1";
    db.execute(if is_gone { "DELETE FROM blob_cleanup WHERE id = $1" } else { put_off }, &[&id]).await?;
    Ok(Some(is_gone))
}

/// How long the bytes of a blob that is deleted now will stay, or `None` if no worker deletes them.
pub async fn stay(config: &Config, conn: &Conn) -> Result<Option<Duration>> {
    let settings = &config.blobs;
    let start = upgrade::waits_until(conn, settings.cleanup_enabled).await?;
    let wait = start.and_then(|start| Timestamp::now().duration_until(start).try_into().ok()).unwrap_or_default();
    Ok(settings.cleanup_enabled.is_on().then(|| settings.delete_delay.max(wait)))
}

pub struct Backlog {
    pub backend: Backend,
    pub pending: i64,
    /// 0 for an empty queue.
    pub oldest_unix: i64,
}

/// One entry for each backend. A job counts as old only from when the delete delay lets it run.
pub async fn backlog(config: &Config, conn: &Conn) -> Result<[Backlog; 3]> {
    let sql = "SELECT backend, count(*) AS pending,
                      extract(epoch FROM least(now(), min(queued_at) + $1 * interval '1s'))::int8 AS oldest_unix
               FROM blob_cleanup GROUP BY backend";
    let rows = conn.query(sql, &[&config.blobs.delete_delay.as_secs_f64()]).await?;
    Ok(Backend::ALL.map(|backend| {
        let row = rows.iter().find(|row| row.get::<_, &str>("backend") == backend.as_str());
        let (pending, oldest_unix) = row.map(|row| (row.get("pending"), row.get("oldest_unix"))).unwrap_or_default();
        Backlog { backend, pending, oldest_unix }
    }))
}
