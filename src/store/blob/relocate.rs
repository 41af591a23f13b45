//! Moving blobs between backends while they are served. What is left to do is read from the table each time, so a
//! move that was interrupted goes on where it stopped.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::{Backend, Blobs, cid_of, cleanup, lease::Lease, store::Store};
use crate::base::{
    audit::{self, Actor},
    db::{Row, Tx},
    error::{Error, Result},
};

const BATCH: i64 = 32;
const PARALLEL_COPIES: usize = 4;

#[derive(Default, Serialize)]
pub struct Moved {
    pub moved: u64,
    pub bytes: u64,
    /// Blobs whose bytes could not be read, or did not match their CID.
    pub failed: u64,
    /// Blobs that are still in another backend.
    pub remaining: i64,
}

/// A blob that cannot be read is passed over; a target that fails ends the move.
pub async fn move_all(blobs: &'static Blobs, actor: &Actor, to: Backend, progress: impl Fn(&Moved)) -> Result<Moved> {
    let mut total = Moved::default();
    let target = Store::of(blobs, to)?;
    loop {
        let moved_before = total.moved;
        total.failed = 0;
        for from in Backend::ALL.into_iter().filter(|&from| from != to) {
            let route = Relocation { blobs, actor, from, to, target };
            let mut after = String::new();
            while let Some(last) = route.move_batch(&after, &mut total).await? {
                after = last;
                progress(&total);
            }
        }
        // Another pass finds what a writer held, and what arrived behind the cursor.
        if total.moved == moved_before {
            break;
        }
    }
    let others: Vec<_> = Backend::ALL.into_iter().filter(|&from| from != to).map(Backend::as_str).collect();
    let sql = "SELECT count(DISTINCT cid) FROM blobs WHERE backend = ANY($1)";
    Ok(Moved { remaining: blobs.db.query_one(sql, &[&others]).await?.get(0), ..total })
}

struct Relocation<'a> {
    blobs: &'static Blobs,
    actor: &'a Actor,
    from: Backend,
    to: Backend,
    target: Store,
}

impl Relocation<'_> {
    /// Returns the last CID that it looked at.
    async fn move_batch(&self, after: &str, total: &mut Moved) -> Result<Option<String>> {
        let tx = self.begin().await?;
        // With statistics from before an earlier move, each batch would sort all the blobs that are left.
        tx.batch("SET LOCAL enable_sort = off").await?;
        let sql = "SELECT DISTINCT ON (cid) cid, size FROM blobs WHERE backend = $1 AND cid > $2 ORDER BY cid LIMIT $3";
        let blobs = tx.query(sql, &[&self.from.as_str(), &after, &BATCH]).await?;
        tx.commit().await?;
        let Some(last) = blobs.last() else { return Ok(None) };

        let source = Store::of(self.blobs, self.from)?;
        let mut copies = stream::iter(&blobs).map(|blob| self.copy(source, blob)).buffer_unordered(PARALLEL_COPIES);
        let mut leases = Vec::new();
        let mut failure = None;
        while let Some(copy) = copies.next().await {
            match copy {
                Ok(Some(lease)) => leases.push(lease),
                Ok(None) => total.failed += 1,
                Err(error) => failure = Some(error),
            }
        }
        let switched = self.switch(&leases, total).await;
        for lease in leases {
            lease.abandon(self.blobs.db).await;
        }
        failure.map_or(switched, Err).map(|()| Some(last.get("cid")))
    }

    /// `None` if the source does not give the right bytes.
    async fn copy(&self, source: Store, blob: &Row) -> Result<Option<Lease>> {
        let cid = cid_of(blob)?;
        let size = blob.get::<_, i64>("size") as u64;
        let staged = async { self.target.stage(source.read(cid, size, 0..size).await?).await }.await;
        let intact = staged.and_then(|staged| match staged.cid == cid {
            true => Ok(staged),
            false => Err(Error::internal("its bytes do not match its CID")),
        });
        let Ok(staged) = intact.inspect_err(|error| tracing::warn!(%cid, %error, "a blob was not moved")) else {
            return Ok(None);
        };
        self.target.put_leased(staged).await.map(Some)
    }

    async fn switch(&self, leases: &[Lease], total: &mut Moved) -> Result<()> {
        let (cids, tokens): (Vec<_>, Vec<_>) = leases.iter().map(|lease| (&lease.cid, &lease.token)).unzip();
        let from = self.from.as_str();
        let to = self.to.as_str();
        let tx = self.begin().await?;
        let switched = tx.query_one(include_str!("switch_backend.sql"), &[&cids, &tokens, &from, &to]).await?;
        let moved = switched.get::<_, i64>("moved") as u64;
        let bytes = switched.get::<_, i64>("bytes") as u64;
        if moved > 0 {
            let details = json!({ "from": from, "to": to, "moved": moved, "bytes": bytes });
            audit::record(&tx, self.actor, "atoll.blobs.move", None, details).await?;
        }
        tx.commit().await?;
        total.moved += moved;
        total.bytes += bytes;
        Ok(())
    }

    async fn begin(&self) -> Result<Tx> {
        let tx = self.blobs.db.begin_batch().await?;
        if cleanup::is_held(&tx).await? {
            return Err(Error::unavailable("a backup is running; repeat the command when it has finished"));
        }
        Ok(tx)
    }
}
