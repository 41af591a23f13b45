//! Bringing back the awaited blobs, while the nodes may serve already.

use std::cell::{Cell, RefCell};

use anyhow::{Error, Result, bail};
use codec::Cid;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Backup, Damage, PARALLEL, Secrets, ShowProgress, Unreadable};
use crate::{
    base::error,
    store::blob::{Blobs, awaited, objects::Object},
};

const LOST_LISTED: usize = 1000;

pub(super) struct Fetch<'a> {
    pub blobs: &'static Blobs,
    pub backup: &'a Backup<'a>,
    pub secrets: &'a Secrets,
    pub unreadable: Unreadable,
    pub progress: ShowProgress<'a>,
}

impl Fetch<'_> {
    /// Gives the first of those that were given up. Damage lets the others go on, and an outage ends the work.
    pub async fn all(&self) -> Result<Vec<Cid>> {
        let db = self.blobs.db;
        let owed = awaited::count(&db.conn().await?).await?;
        let (done, damaged, lost) = (&Cell::new(0), &RefCell::new(Vec::new()), &RefCell::new(Vec::new()));
        let in_turn = async |object: Object| {
            if let Err(damage) = self.one(object).await? {
                tracing::warn!(cid = %object.cid, %damage, "a blob cannot be restored");
                if self.unreadable == Unreadable::Skip {
                    awaited::give_up(db, object.cid).await?;
                    lost.borrow_mut().push(object.cid);
                    lost.borrow_mut().truncate(LOST_LISTED);
                }
                damaged.borrow_mut().push(damage);
                damaged.borrow_mut().truncate(1);
            }
            done.set(done.get() + 1);
            (self.progress)(format_args!("fetched {} of {owed} blobs", done.get()));
            anyhow::Ok(())
        };
        let pages = stream::try_unfold(String::new(), async |after| {
            let page = awaited::after(db, &after).await?;
            let last = page.last().map(|last| last.cid.to_string());
            Ok::<_, Error>(last.map(|last| (stream::iter(page).map(Ok), last)))
        });
        let wanted = stream::try_unfold((), async |()| {
            tokio::time::sleep(awaited::POLL).await;
            Ok::<_, Error>(Some((stream::iter(awaited::take_wanted(db).await?).map(Ok), ())))
        });
        let ahead = async |object| self.one(object).await.map(drop);
        tokio::select! {
            outcome = pages.try_flatten().try_for_each_concurrent(PARALLEL, in_turn) => outcome?,
            outcome = wanted.try_flatten().try_for_each_concurrent(PARALLEL, ahead) => outcome?,
        }
        if let Some(damage) = damaged.take().pop().filter(|_| self.unreadable == Unreadable::Fail) {
            let left = awaited::count(&db.conn().await?).await?;
            bail!("{damage}; {left} blobs are not restored, and --skip-unreadable-blobs gives them up");
        }
        Ok(lost.take())
    }

    async fn one(&self, object: Object) -> Result<Result<(), Damage>> {
        if awaited::is_needed(self.blobs.db, object).await? {
            match self.deliver(object).await.map_err(Error::downcast) {
                Ok(()) => {}
                // The store may have outlived the database, or the owner has uploaded it again.
                Err(Ok(_)) if object.check(self.blobs).await.is_ok() => {}
                Err(Ok(_)) if self.backup.manifest.lost_blobs.contains(&object.cid) => {
                    awaited::give_up(self.blobs.db, object.cid).await?;
                }
                Err(Ok(damage)) => return Ok(Err(damage)),
                Err(Err(outage)) => return Err(outage),
            }
        }
        Ok(awaited::settle(self.blobs.db, object.cid).await.map(Ok)?)
    }

    async fn deliver(&self, object: Object) -> Result<()> {
        let failure = Cell::new(None);
        let chunks = self.backup.blob(object.cid, self.secrets).await?.map_err(|error| {
            failure.set(Some(error));
            error::Error::internal("the backup could not be read")
        });
        let outcome = awaited::deliver(self.blobs, object, chunks).await;
        failure.take().map_or(outcome.map_err(Error::from), Err)
    }
}
