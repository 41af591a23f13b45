//! Taking over a reference PDS. This module reads its files; each domain's `adopt` stores what they hold.
//!
//! Every step commits by itself, and an account is read again only if its version has changed. So a run can be repeated
//! while the reference goes on, and whatever it reads amiss then is put right by the last run, with the reference stopped.

mod accounts;
mod actor;
mod blobs;
mod events;
mod installation;
mod settings;
mod sqlite;
mod state;
mod tally;
mod transfer;
mod variables;

use accounts::SourceAccounts;
use anyhow::{Error, Result, anyhow, bail};
use blobs::SourceBlobs;
use codec::Did;
use events::Events;
use futures_util::{TryStreamExt, future::try_join, stream};
pub use installation::Installation;
use jiff::Timestamp;
pub use settings::Settings;
use sqlite::Stamp;
pub use state::conclude;
use state::{Origin, Stored};
pub use tally::Tally;
use tokio::sync::mpsc;
use transfer::{Present, Transferred};

use crate::{
    base::{
        error::{self, Kind},
        runtime::Pool,
    },
    service::status,
    store::{Stores, account, firehose},
};

/// What the operator agrees to lose.
pub struct Losses {
    pub accounts: Vec<Did>,
    pub missing_blobs: bool,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// Everything is read and checked, and nothing is stored.
    Check,
    /// The reference may be running, and a later run finishes.
    Copy(&'static Stores),
    Finish(&'static Stores),
}

#[derive(Clone, Copy)]
pub enum Completion {
    Checked,
    Copied,
    Finished,
    FinishedBefore,
}

struct Takeover {
    pds: Installation,
    blobs: SourceBlobs,
    /// `None` in a dry run.
    target: Option<&'static Stores>,
    is_last: bool,
    losses: Losses,
    warn: fn(&str),
    tally: Tally,
}

/// An installation that has been opened for reading.
pub struct Source {
    accounts: SourceAccounts,
    events: Events,
    blobs: SourceBlobs,
    pds: Installation,
}

impl Source {
    pub fn open(pds: Installation) -> Result<Self> {
        Ok(Self {
            accounts: SourceAccounts::open(&pds)?,
            events: Events::open(&pds)?,
            blobs: SourceBlobs::open(&pds)?,
            pds,
        })
    }

    pub fn is_running(&self) -> bool {
        self.accounts.is_in_use()
    }

    /// The future blocks its thread at times.
    pub fn take_over(
        self,
        goal: Goal,
        losses: Losses,
        warn: fn(&str),
    ) -> (&'static Tally, impl Future<Output = Result<Completion>>) {
        let Self { accounts, events, blobs, pds } = self;
        let (target, is_last) = match goal {
            Goal::Check => (None, false),
            Goal::Copy(stores) => (Some(stores), false),
            Goal::Finish(stores) => (Some(stores), true),
        };
        let takeover: &Takeover =
            Box::leak(Box::new(Takeover { pds, blobs, target, is_last, losses, warn, tally: Tally::default() }));
        (&takeover.tally, takeover.run(accounts, events))
    }
}

impl Takeover {
    async fn run(&'static self, accounts: SourceAccounts, events: Events) -> Result<Completion> {
        let stamps = || [self.pds.accounts_file(), self.pds.events_file()].map(|file| Stamp::of(&file));
        let untouched = stamps();
        // It comes first, so that the account of each event up to it is among those that are read.
        let last_seq = events.last_seq()?;
        let origin =
            Origin { installation: accounts.installation()?, fingerprint: accounts.fingerprint(last_seq)?, last_seq };
        if let Some(stores) = self.target {
            if !state::begin(stores.db, &origin).await? {
                return Ok(Completion::FinishedBefore);
            }
            self.remove_accounts(stores, &accounts).await?;
        }
        self.transfer_accounts(&accounts).await?;
        self.refuse_losses()?;
        // Invites and events name their accounts, so they wait for a run that has them all.
        if self.tally.absent_accounts.get() == 0 {
            self.transfer_invites(&accounts).await?;
            self.transfer_events(events, last_seq).await?;
        }
        let Some(stores) = self.target else { return Ok(Completion::Checked) };
        state::analyse(stores.db, !self.is_last).await?;
        if !self.is_last {
            return Ok(Completion::Copied);
        } else if accounts.is_in_use() || stamps() != untouched {
            bail!(
                "the reference PDS was started again, so its newest writes may be missing here; stop it, and run again"
            );
        }
        let details = serde_json::json!({
            "accounts": self.tally.accounts.get(), "skipped": self.losses.accounts,
            "missingBlobs": self.tally.missing_blobs.get(), "sequence": last_seq.to_string(),
        });
        state::finish(stores, &origin, details).await.map(|()| Completion::Finished)
    }

    /// Those that are to be left behind, and those that the reference has deleted since an earlier run.
    async fn remove_accounts(&self, stores: &Stores, accounts: &SourceAccounts) -> Result<()> {
        let mut unwanted = self.losses.accounts.clone();
        let note = |row: &crate::base::db::Row| {
            let did = row.get("did");
            if !accounts.has(did)? {
                unwanted.push(did.parse().map_err(error::Error::internal)?);
            }
            Ok(())
        };
        stores.db.conn().await?.each("SELECT did FROM accounts", &[], note).await?;
        for did in &unwanted {
            status::remove(stores.db, did).await?;
        }
        Ok(())
    }

    async fn transfer_accounts(&'static self, accounts: &SourceAccounts) -> Result<()> {
        self.tally.all_accounts.add(accounts.count()?);
        // Each holds a connection for its transaction, and the rest of the pool is for blobs.
        let at_once = self.target.map_or(8, |stores| (stores.config.database.pool_size / 2).min(64));
        let threads = &Pool::new("accounts", at_once, at_once);
        let pages = stream::try_unfold(0, async |after| {
            let page = accounts.page(after)?;
            let Some(&(last, _)) = page.last() else { return Ok(None) };
            let dids: Vec<_> =
                page.into_iter().map(|(_, did)| did).filter(|did| !self.losses.accounts.contains(did)).collect();
            let stored = match self.target {
                Some(stores) => state::stored(&stores.db.conn().await?, &dids).await?,
                None => Default::default(),
            };
            let page = dids.into_iter().map(move |did| Ok((stored.get(did.as_str()).copied(), did)));
            Ok::<_, Error>(Some((stream::iter(page), last)))
        });
        let transfer = async |(stored, did): (_, Did)| {
            let outcome = self.transfer_account(accounts, threads, &did, stored).await;
            outcome.map_err(|error| anyhow!("stopped at {did}: {error}; run again to go on"))
        };
        pages.try_flatten().try_for_each_concurrent(at_once, transfer).await
    }

    /// A fault in one account's data lets the others go on, so that one run names all such faults.
    async fn transfer_account(
        &'static self,
        accounts: &SourceAccounts,
        threads: &Pool,
        did: &Did,
        stored: Option<Stored>,
    ) -> error::Result<()> {
        let tally = &self.tally;
        let present = Present::read(&self.pds, accounts, did);
        let before = present.as_ref().ok().map(|present| (present.version, present.is_fresh));
        if before.is_some_and(|(version, _)| stored.is_some_and(|stored| stored.version == Some(version))) {
            [&tally.accounts, &tally.unchanged_accounts].iter().for_each(|count| count.add(1));
            return Ok(());
        }
        let outcome = match present {
            Ok(present) => threads.run_async(async move || self.transfer(&present, stored).await).await,
            Err(error) => Err(error),
        };
        // What was read of an account while it changed may be torn, and a fault in it may be none.
        let is_busy = accounts.is_in_use()
            && (!accounts.has(did.as_str())?
                || before.is_some_and(|(_, is_fresh)| is_fresh)
                || before != Present::read(&self.pds, accounts, did).ok().map(|now| (now.version, now.is_fresh)));
        match outcome {
            Err(error) if error.kind() != Kind::InvalidRequest && error.constraint().is_none() => return Err(error),
            Err(_) if is_busy => {
                tally.busy_accounts.add(1);
                tally.absent_accounts.add((stored.is_none() && self.target.is_some()).into());
            }
            Err(error) => {
                (self.warn)(&format!("{did}: {error}"));
                tally.failed_accounts.add(1);
            }
            Ok(_) if is_busy => [&tally.accounts, &tally.busy_accounts].iter().for_each(|count| count.add(1)),
            Ok(Transferred { id, missing_blobs }) => {
                tally.accounts.add(1);
                tally.missing_blobs.add(missing_blobs.len() as u64);
                for place in &missing_blobs {
                    (self.warn)(&format!("{did}: blob {} is missing or damaged", place.display()));
                }
                // Until the last run, a missing blob may yet be put back.
                if let (Some(stores), Some(id), Some((version, _))) = (self.target, id, before)
                    && (missing_blobs.is_empty() || (self.is_last && self.losses.missing_blobs))
                {
                    state::note_version(&stores.db.conn().await?, id, version).await?;
                }
            }
        }
        Ok(())
    }

    fn refuse_losses(&self) -> Result<()> {
        let (accounts, blobs) = (self.tally.failed_accounts.get(), self.tally.missing_blobs.get());
        let mut problems = Vec::new();
        if accounts > 0 {
            problems.push(format!("{accounts} of the accounts cannot be read (--skip DID leaves one behind)"));
        }
        if blobs > 0 && !self.losses.missing_blobs {
            problems.push(format!("{blobs} of the blobs cannot be read (--allow-missing-blobs goes on without them)"));
        }
        match problems.is_empty() {
            true => Ok(()),
            false => Err(anyhow!("{}; mend the source and run again", problems.join(", and "))),
        }
    }

    async fn transfer_invites(&self, accounts: &SourceAccounts) -> Result<()> {
        let (mut invites, mut after) = accounts.invites(0)?;
        while !invites.is_empty() {
            if let Some(stores) = self.target {
                account::adopt::insert_invites(&stores.db.conn().await?, &invites).await?;
            }
            (invites, after) = accounts.invites(after)?;
        }
        Ok(())
    }

    async fn transfer_events(&self, events: Events, last_seq: i64) -> Result<()> {
        // The reference keeps every event for ever, and what retention would delete at once need not be copied.
        let floor = |retention| events.last_before(Timestamp::now() - retention);
        let mut cursor = match self.target.map(|stores| (stores, &stores.config.firehose)) {
            Some((stores, settings)) => {
                let floor = if settings.retention_enabled.is_on() { floor(settings.retention())? } else { 0 };
                firehose::adopt::resume(&stores.db.conn().await?, floor, last_seq).await?
            }
            None => floor(std::time::Duration::from_hours(7 * 24))?,
        };
        let (sender, mut pages) = mpsc::channel(1);
        let read = move || loop {
            let page = events.page(cursor, last_seq)?;
            let Some(last) = page.last() else { return Ok(()) };
            cursor = last.seq;
            sender.blocking_send(page).map_err(|_| error::Error::internal("the takeover was abandoned"))?;
        };
        let store = async move {
            while let Some(page) = pages.recv().await {
                if let Some(stores) = self.target {
                    firehose::adopt::insert(&stores.db.conn().await?, &page).await?;
                }
                self.tally.events.add(page.len() as u64);
                self.tally.event_bytes.add(page.iter().map(|event| event.body.len() as u64).sum());
            }
            Ok(())
        };
        try_join(store, Pool::new("events", 1, 0).run(read)).await?;
        Ok(())
    }
}
