//! Which database may delete from a folder or a bucket. Each knows only its own blobs, so it must be just one.
//!
//! The owner keeps a `mark` in the store. Another host that stores a blob there leaves one of its `notes`, so that the
//! owner does not delete bytes which both need.

mod mark;
mod notes;

use std::time::{Duration, Instant};

use codec::Cid;
use mark::Marking;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{
    Backend, Blobs,
    store::{Shelf, Store},
};
use crate::base::{
    audit::{self, Actor},
    error::{Error, Result},
};

/// The backends that are not part of the database.
const OUTSIDE: [Backend; 2] = [Backend::S3, Backend::Disk];
/// A mark that is not renewed for this long passes to a copy of the database that made it.
const LAPSE: Duration = Duration::from_secs(24 * 3600);
/// To claim an unmarked store, a database must know the `RECENT` newest of the first `SAMPLE` objects.
const SAMPLE: usize = 10_000;
const RECENT: usize = 100;
/// How long to go by a sample that did not fit, as taking one costs many requests.
const SAMPLE_LIFE: Duration = Duration::from_secs(3600);
const JUDGE_TIMEOUT: Duration = Duration::from_secs(20);

/// Where this database stands with a store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Owner,
    /// It has neither a mark nor blobs.
    Empty,
    /// It has no mark, and may be another database's.
    Unclaimed,
    /// The mark is that of a database with the same origin, or of this one before a crash.
    Copy,
    /// The mark is another host's.
    Guest,
}

impl Standing {
    /// Why this database deletes nothing from the store, if that is so.
    pub fn objection(self) -> Option<&'static str> {
        match self {
            Self::Owner | Self::Empty => None,
            Self::Unclaimed => Some(
                "it names no owner, and this database does not know its newest objects or was restored within a day",
            ),
            Self::Copy => Some(
                "it belongs to another copy of this database, as after a failover, a restore or a crash, and passes \
                 to this one when that has not renewed its mark for a day",
            ),
            Self::Guest => Some("it belongs to another host's database"),
        }
    }
}

/// What this process last found out about each store.
#[derive(Default)]
pub(super) struct Memory {
    s3: Seen,
    disk: Seen,
}

#[derive(Default)]
struct Seen {
    standing: Mutex<Option<Standing>>,
    refused_sample_at: Mutex<Option<Instant>>,
    first_put: OnceCell<()>,
    /// Workers that ask at the same time would each renew the mark, or each take a sample.
    turn: tokio::sync::Mutex<()>,
}

/// A folder or a bucket for which this node has settings.
#[derive(Clone, Copy)]
pub struct Outside {
    blobs: &'static Blobs,
    pub backend: Backend,
    shelf: Shelf,
}

impl Outside {
    pub(super) fn of(blobs: &'static Blobs, backend: Backend) -> Option<Self> {
        Some(Self { blobs, backend, shelf: Store::of(blobs, backend).ok()?.shelf()? })
    }

    pub fn all(blobs: &'static Blobs) -> impl Iterator<Item = Self> {
        OUTSIDE.into_iter().filter_map(move |backend| Self::of(blobs, backend))
    }

    fn seen(self) -> &'static Seen {
        let memory = &self.blobs.ownership;
        if self.backend == Backend::S3 { &memory.s3 } else { &memory.disk }
    }

    /// Reads the mark, and renews or claims it where this database may.
    pub async fn settle(self) -> Result<Standing> {
        let late = |_| Error::unavailable("The blob store did not say in time whose it is");
        let standing = tokio::time::timeout(JUDGE_TIMEOUT, self.judge()).await.map_err(late)??;
        let before = self.seen().standing.lock().replace(standing);
        if let Some(reason) = standing.objection().filter(|_| before != Some(standing)) {
            let store = self.backend.as_str();
            let fix = "if no other database uses it, run `atoll blobs adopt --yes`";
            tracing::warn!(store, reason, fix, "nothing is deleted from a blob store that this database does not own");
        }
        Ok(standing)
    }

    /// As `settle`, and a guest asks the owner to keep its older blobs too. True if some of those remain.
    pub async fn tend(self) -> Result<bool> {
        Ok(self.settle().await? == Standing::Guest && notes::leave_missing(self).await?)
    }

    async fn judge(self) -> Result<Standing> {
        let _turn = self.seen().turn.lock().await;
        match mark::find(self).await? {
            Marking::Ours { is_due: false } => return Ok(Standing::Owner),
            Marking::Ours { is_due: true } => {}
            Marking::Relative { age } if age >= LAPSE => {}
            Marking::Relative { .. } => return Ok(Standing::Copy),
            Marking::Stranger => return Ok(Standing::Guest),
            Marking::Nothing => {
                if let Some(standing) = self.why_not_claim().await? {
                    return Ok(standing);
                }
            }
        }
        mark::put(self).await.map(|()| Standing::Owner)
    }

    async fn why_not_claim(self) -> Result<Option<Standing>> {
        let refused_at = &self.seen().refused_sample_at;
        if refused_at.lock().is_some_and(|at| at.elapsed() < SAMPLE_LIFE) {
            return Ok(Some(Standing::Unclaimed));
        }
        let mut sample = self.shelf.sample(SAMPLE).await?;
        if sample.is_empty() {
            return Ok(Some(Standing::Empty));
        }
        sample.sort_unstable_by_key(|&(written, _)| written);
        let recent = Vec::from_iter(sample.iter().rev().take(RECENT).map(|(_, cid)| cid.to_string()));
        // A fresh copy knows every object too. In a day the original has marked the store, or added to it.
        let sql = "
            SELECT bool_and(
                EXISTS (SELECT FROM blobs WHERE backend = $1 AND cid = k.cid)
                OR EXISTS (SELECT FROM blob_cleanup WHERE backend = $1 AND cid = k.cid)
                OR EXISTS (SELECT FROM blob_leases WHERE backend = $1 AND cid = k.cid)
            ) AND (
                SELECT lineage = current_lineage() AND to_timestamp(advanced_to / 1e6) < now() - $3 * interval '1s'
                FROM firehose
            )
            FROM unnest($2::text[]) k (cid)";
        if self.blobs.db.query_one(sql, &[&self.backend.as_str(), &recent, &LAPSE.as_secs_f64()]).await?.get(0) {
            return Ok(None);
        }
        *refused_at.lock() = Some(Instant::now());
        Ok(Some(Standing::Unclaimed))
    }

    /// The first to store a blob in an empty store owns it, and a guest leaves its note.
    pub(super) async fn before_put(self, cid: Cid) -> Result<()> {
        let claim = async || if self.settle().await? == Standing::Empty { mark::put(self).await } else { Ok(()) };
        // Uploads need no owner, so they go on without one. The worker tries again.
        let first =
            async || claim().await.unwrap_or_else(|error| tracing::warn!(%error, "the blob store was not marked"));
        self.seen().first_put.get_or_init(first).await;
        let is_guest = *self.seen().standing.lock() == Some(Standing::Guest);
        if is_guest { notes::leave(self, cid).await } else { Ok(()) }
    }

    /// Makes this database the owner, whatever the mark says.
    pub async fn adopt(self, actor: &Actor) -> Result<()> {
        let tx = self.blobs.db.begin().await?;
        audit::record(&tx, actor, "atoll.blobs.adopt", None, json!({ "store": self.backend.as_str() })).await?;
        tx.commit().await?;
        mark::put(self).await
    }

    async fn access(self) -> Result<Access> {
        notes::withdraw_unneeded(self).await?;
        Ok(match self.settle().await? {
            Standing::Owner => Access::Granted { has_notes: !self.shelf.notes(String::new()).await?.is_empty() },
            Standing::Empty => Access::Granted { has_notes: false },
            Standing::Unclaimed | Standing::Copy | Standing::Guest => Access::Denied,
        })
    }
}

enum Access {
    Granted { has_notes: bool },
    Denied,
}

/// The only way to delete a blob's bytes. It is good for one batch.
pub(super) struct Permit {
    blobs: &'static Blobs,
    stores: Vec<(Outside, Result<Access>)>,
}

impl Permit {
    /// A store that fails here fails only its own deletes.
    pub async fn obtain(blobs: &'static Blobs) -> Self {
        let mut stores = Vec::new();
        for store in Outside::all(blobs) {
            stores.push((store, store.access().await));
        }
        Self { blobs, stores }
    }

    /// The names of the backends that are not this database's to delete from.
    pub fn withheld(&self) -> Vec<&'static str> {
        let denied = self.stores.iter().filter(|(_, access)| matches!(access, Ok(Access::Denied)));
        denied.map(|(store, _)| store.backend.as_str()).collect()
    }

    /// False if the bytes stay because another host needs them. The caller has committed a tombstone.
    pub async fn delete(&self, backend: Backend, cid: Cid) -> Result<bool> {
        match self.stores.iter().find(|(store, _)| store.backend == backend) {
            Some((_, Err(error))) => return Err(Error::unavailable(format!("the store's owner is unknown: {error}"))),
            Some((_, Ok(Access::Denied))) => return Err(Error::internal("the store is not this database's")),
            Some(&(store, Ok(Access::Granted { has_notes: true }))) if notes::is_wanted(store, cid).await? => {
                return Ok(false);
            }
            _ => {}
        }
        Store::of(self.blobs, backend)?.delete(cid).await.map(|()| true)
    }

    /// Removes what crashed nodes left of uploads to disk.
    pub async fn sweep(&self) -> Result<()> {
        let is_own_disk = |(store, access): &(Outside, Result<Access>)| {
            store.backend == Backend::Disk && matches!(access, Ok(Access::Granted { .. }))
        };
        if self.stores.iter().any(is_own_disk) { self.blobs.sweep().await } else { Ok(()) }
    }
}
