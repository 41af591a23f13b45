//! Each account's share of the spool, so that one account's unfinished uploads cannot crowd out the others.

use parking_lot::Mutex;

use crate::base::{
    config::Config,
    db::AccountId,
    error::{Kind, Result},
};

const SHARES: u64 = 8;

pub(super) struct Transit {
    max_bytes: u64,
    /// Only accounts with an upload in progress.
    by_account: Mutex<foldhash::HashMap<AccountId, u64>>,
}

impl Transit {
    pub fn new(config: &Config) -> Self {
        let max_bytes = (config.server.spool_max_bytes / SHARES).max(config.blobs.max_bytes);
        Self { max_bytes, by_account: Mutex::default() }
    }

    pub fn claim(&self, account_id: AccountId) -> Claim<'_> {
        Claim { transit: self, account_id, bytes: 0 }
    }
}

/// The bytes of one upload, given back on drop.
pub(super) struct Claim<'a> {
    transit: &'a Transit,
    account_id: AccountId,
    bytes: u64,
}

impl Claim<'_> {
    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        let mut by_account = self.transit.by_account.lock();
        let used = by_account.entry(self.account_id).or_default();
        if *used + bytes > self.transit.max_bytes {
            let most = self.transit.max_bytes;
            let message =
                format!("This account has too many uploads in progress ({most} bytes at once). Try again in 5s.");
            return Err(Kind::RateLimitExceeded.because(message).retry_after(5));
        }
        *used += bytes;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut by_account = self.transit.by_account.lock();
        let others = by_account.remove(&self.account_id).unwrap_or_default() - self.bytes;
        if others > 0 {
            by_account.insert(self.account_id, others);
        }
    }
}
