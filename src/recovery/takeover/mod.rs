//! Taking over a stopped reference PDS. This module reads its files; each domain's `adopt` stores what they hold.
//!
//! Every step commits by itself and passes over what is here already, so a run that was cut short is just repeated.

mod accounts;
mod actor;
mod blobs;
mod events;
mod installation;
mod settings;
mod sqlite;
mod state;
mod transfer;

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use accounts::SourceAccounts;
use anyhow::{Error, Result, anyhow, bail};
use blobs::SourceBlobs;
use codec::Did;
use events::Events;
use futures_util::{TryStreamExt, future::try_join, stream};
pub use installation::Installation;
use jiff::Timestamp;
pub use settings::Settings;
pub use state::require_finished;
use tokio::sync::mpsc;

use crate::{
    base::{
        error::{self, Kind},
        runtime::Pool,
    },
    service::status,
    store::{Stores, account, firehose},
};

#[derive(Default)]
pub struct Transferred {
    all_accounts: AtomicU64,
    accounts: AtomicU64,
    failed_accounts: AtomicU64,
    blobs: AtomicU64,
    missing_blobs: AtomicU64,
    events: AtomicU64,
}

impl fmt::Display for Transferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [done, all, blobs, events] =
            [&self.accounts, &self.all_accounts, &self.blobs, &self.events].map(|count| count.load(Relaxed));
        write!(f, "{done} of {all} accounts, {blobs} blobs and {events} events")
    }
}

/// What the operator agrees to lose.
pub struct Losses {
    pub accounts: Vec<Did>,
    pub missing_blobs: bool,
}

#[derive(Clone, Copy)]
pub enum Completion {
    Checked,
    Finished,
    FinishedBefore,
}

struct Takeover {
    pds: Installation,
    blobs: SourceBlobs,
    /// `None` in a dry run.
    target: Option<&'static Stores>,
    losses: Losses,
    warn: fn(&str),
    tally: Transferred,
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

    /// Without a `target`, everything is read and checked but nothing is stored. The future blocks its thread at times.
    pub fn take_over(
        self,
        target: Option<&'static Stores>,
        losses: Losses,
        warn: fn(&str),
    ) -> (&'static Transferred, impl Future<Output = Result<Completion>>) {
        let Self { accounts, events, blobs, pds } = self;
        let takeover: &Takeover =
            Box::leak(Box::new(Takeover { pds, blobs, target, losses, warn, tally: Transferred::default() }));
        (&takeover.tally, takeover.run(accounts, events))
    }
}

impl Takeover {
    async fn run(&'static self, accounts: SourceAccounts, events: Events) -> Result<Completion> {
        let last_seq = events.last_seq()?;
        if let Some(stores) = self.target
            && !state::begin(stores.db, &accounts.fingerprint(last_seq)?, last_seq).await?
        {
            return Ok(Completion::FinishedBefore);
        }
        if let Some(stores) = self.target {
            for did in &self.losses.accounts {
                status::remove(stores.db, did).await?;
            }
        }
        self.transfer_accounts(&accounts).await?;
        self.refuse_losses()?;
        self.transfer_invites(&accounts).await?;
        self.transfer_events(events, last_seq).await?;
        let Some(stores) = self.target else { return Ok(Completion::Checked) };
        if accounts.is_in_use() {
            bail!(
                "the reference PDS was started again, so its newest writes may be missing here; stop it, and run again"
            );
        }
        let details = serde_json::json!({
            "accounts": self.tally.accounts.load(Relaxed), "skipped": self.losses.accounts,
            "missingBlobs": self.tally.missing_blobs.load(Relaxed), "sequence": last_seq.to_string(),
        });
        state::finish(stores.db, details).await.map(|()| Completion::Finished)
    }

    /// A fault in one account's data lets the others go on, so that one run names all such faults.
    async fn transfer_accounts(&'static self, accounts: &SourceAccounts) -> Result<()> {
        self.tally.all_accounts.store(accounts.count()?, Relaxed);
        // Each holds a connection for its transaction, and the rest of the pool is for blobs.
        let at_once = self.target.map_or(8, |stores| (stores.config.database.pool_size / 2).min(64));
        let threads = &Pool::new("accounts", at_once, at_once);
        let transfer = async |did: Did| {
            let transferred = async {
                let account = accounts.account(&did)?;
                let grants = accounts.grants(&did)?;
                threads.run_async(async move || self.transfer(&account, &grants).await).await
            };
            let count = match transferred.await {
                Ok(()) => &self.tally.accounts,
                Err(error) if error.kind() == Kind::InvalidRequest => {
                    (self.warn)(&format!("{did}: {error}"));
                    &self.tally.failed_accounts
                }
                Err(error) => bail!("stopped at {did}: {error}; run again to go on"),
            };
            count.fetch_add(1, Relaxed);
            Ok(())
        };
        let pages = stream::try_unfold(0, async |after| {
            let page = accounts.page(after)?;
            let last = page.last().map(|(row, _)| *row);
            let wanted = page.into_iter().map(|(_, did)| did).filter(|did| !self.losses.accounts.contains(did));
            Ok::<_, Error>(last.map(|last| (stream::iter(wanted.map(Ok)), last)))
        });
        pages.try_flatten().try_for_each_concurrent(at_once, transfer).await
    }

    fn refuse_losses(&self) -> Result<()> {
        let accounts = self.tally.failed_accounts.load(Relaxed);
        let blobs = self.tally.missing_blobs.load(Relaxed);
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
        let mut cursor = 0;
        if let Some(stores) = self.target {
            // The reference keeps every event for ever, and what retention would delete at once need not be copied.
            let settings = &stores.config.firehose;
            let floor =
                settings.retention_enabled.is_on().then(|| events.last_before(Timestamp::now() - settings.retention()));
            cursor = firehose::adopt::resume(&stores.db.conn().await?, floor.unwrap_or(Ok(0))?, last_seq).await?;
        }
        let (sender, mut pages) = mpsc::channel(1);
        let read = move || loop {
            let page = events.page(cursor)?;
            let Some(last) = page.last() else { return Ok(()) };
            cursor = last.seq;
            sender.blocking_send(page).map_err(|_| error::Error::internal("the takeover was abandoned"))?;
        };
        let store = async move {
            while let Some(page) = pages.recv().await {
                if let Some(stores) = self.target {
                    firehose::adopt::insert(&stores.db.conn().await?, &page).await?;
                }
                self.tally.events.fetch_add(page.len() as u64, Relaxed);
            }
            Ok(())
        };
        try_join(store, Pool::new("events", 1, 0).run(read)).await?;
        Ok(())
    }
}
