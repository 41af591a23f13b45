//! What a run has come across, and what a dry run makes of it.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Tally {
    pub(super) all_accounts: Count,
    /// With those that an earlier run stored as they are now.
    pub(super) accounts: Count,
    pub(super) unchanged_accounts: Count,
    /// The reference wrote to them during the run, or just before.
    pub(super) busy_accounts: Count,
    /// Those of the busy ones that are not here at all.
    pub(super) absent_accounts: Count,
    pub(super) failed_accounts: Count,
    pub(super) allowances: Count,
    /// These two are counted only in a dry run.
    pub(super) records: Count,
    pub(super) repo_bytes: Count,
    pub(super) blobs: Count,
    pub(super) blob_bytes: Count,
    pub(super) missing_blobs: Count,
    pub(super) events: Count,
    pub(super) event_bytes: Count,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [done, all, blobs, events] =
            [&self.accounts, &self.all_accounts, &self.blobs, &self.events].map(Count::get);
        write!(f, "{done} of {all} accounts, {blobs} blobs and {events} events")?;
        let remarks = [
            (&self.unchanged_accounts, "accounts had not changed"),
            (&self.busy_accounts, "were in use, and the next run reads them again"),
            (&self.allowances, "got quotas of their own"),
        ];
        let mut remarks = remarks.into_iter().filter(|(count, _)| count.get() > 0);
        remarks.try_for_each(|(count, remark)| write!(f, "; {} {remark}", count.get()))
    }
}

impl Tally {
    /// The costs are for two cores and a local disk, with some to spare.
    pub fn estimate(&self) -> String {
        let sum = |parts: &[(&Count, f64)]| parts.iter().map(|(count, each)| count.get() as f64 * each).sum::<f64>();
        let seconds = sum(&[
            (&self.accounts, 4e-3),
            (&self.records, 15e-6),
            (&self.blobs, 1e-3),
            (&self.blob_bytes, 1.0 / 200e6),
            (&self.event_bytes, 1.0 / 50e6),
        ]);
        let database = sum(&[
            (&self.accounts, 3000.0),
            (&self.repo_bytes, 1.0),
            (&self.records, 350.0),
            (&self.blobs, 700.0),
            (&self.event_bytes, 1.4),
        ]);
        let megabytes = |bytes: f64| (bytes / 1e6).ceil();
        let time = match seconds.ceil() {
            ..120.0 => format!("{} s", seconds.ceil()),
            ..7200.0 => format!("{:.0} minutes", seconds / 60.0),
            _ => format!("{:.1} hours", seconds / 3600.0),
        };
        format!(
            "the first copy should take about {time}, {} MB in PostgreSQL and {} MB in the blob store",
            megabytes(database),
            megabytes(self.blob_bytes.get() as f64)
        )
    }
}
