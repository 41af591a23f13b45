//! What a writer has learned of other nodes that write its repository, and how careful that makes it.
//!
//! A chain that is signed on a stale head costs nearly as much as one that is stored. So a writer that finds its head
//! moved reads it before it signs. A lock costs more than signing one write again, but less than signing many, so only
//! a writer that loses a long chain even then goes on to lock the row first. Both precautions wear off.

use codec::Cid;

use crate::base::db::AccountId;

/// For how many chains each precaution lasts.
const READ_FIRST: u8 = 8;
const LOCK_FIRST: u8 = READ_FIRST + 16;
/// Once this many writes in a row were in vain, the writer locks the repository, and so cannot lose again.
const LOST_MAX: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Approach {
    TrustCache,
    ReadFirst,
    LockFirst(AccountId),
}

#[derive(Clone, Copy, Default)]
pub struct Rivalry {
    /// The repository, and the last head that this node read or stored.
    known: Option<(AccountId, Cid)>,
    /// The writes since the last success for which another node or transaction got to the repository first.
    lost: usize,
    /// How many more chains take a precaution.
    caution: u8,
}

impl Rivalry {
    pub fn approach(&self) -> Approach {
        match self.known {
            Some((repo, _)) if self.lost >= LOST_MAX || self.caution > READ_FIRST => Approach::LockFirst(repo),
            _ if self.caution > 0 => Approach::ReadFirst,
            _ => Approach::TrustCache,
        }
    }

    pub fn on_read(&mut self, repo: AccountId, head: Cid) {
        if self.known.replace((repo, head)).is_some_and(|(_, known)| known != head) {
            self.caution = self.caution.max(READ_FIRST);
        }
    }

    pub fn on_stored(&mut self, repo: AccountId, head: Cid) {
        *self = Self { known: Some((repo, head)), lost: 0, caution: self.caution.saturating_sub(1) };
    }

    /// The head had moved, or the row was held, so the work for this many `writes` must be done again.
    pub fn on_lost(&mut self, writes: usize) {
        self.lost += writes;
        if writes >= LOST_MAX && self.caution > 0 {
            self.caution = LOCK_FIRST;
        }
    }

    /// The chain was turned down, but not for a rival.
    pub fn on_refused(&mut self) {
        self.lost = 0;
    }
}
