//! What a writer has learned of other nodes that write its repository, and how careful that makes it.
//!
//! A chain that is signed on a stale head costs nearly as much as one that is stored. So a writer that finds its head
//! moved reads it before it signs, and one that loses even then locks the row first. Both wear off.

use codec::Cid;

use crate::base::db::AccountId;

/// For how many chains each precaution lasts.
const READ_FIRST: u8 = 8;
const LOCK_FIRST: u8 = READ_FIRST + 16;
/// After losing this often in a row for any reason, the writer locks the repository, and so cannot lose again.
const LOSSES_MAX: u8 = 2;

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
    /// How often in a row another node or transaction got to the repository first.
    losses: u8,
    /// How many more chains take a precaution.
    caution: u8,
}

impl Rivalry {
    pub fn approach(&self) -> Approach {
        match self.known {
            Some((repo, _)) if self.losses >= LOSSES_MAX || self.caution > READ_FIRST => Approach::LockFirst(repo),
            _ if self.caution > 0 => Approach::ReadFirst,
            _ => Approach::TrustCache,
        }
    }

    pub fn on_read(&mut self, repo: AccountId, head: Cid) {
        if self.known.replace((repo, head)).is_some_and(|(_, known)| known != head) {
            let lost_despite_care = self.losses > 0 && self.caution > 0;
            self.caution = self.caution.max(if lost_despite_care { LOCK_FIRST } else { READ_FIRST });
        }
    }

    pub fn on_stored(&mut self, repo: AccountId, head: Cid) {
        *self = Self { known: Some((repo, head)), losses: 0, caution: self.caution.saturating_sub(1) };
    }

    pub fn on_stale(&mut self) {
        self.losses = self.losses.saturating_add(1);
    }

    /// Only a wait for the row shows when it is free.
    pub fn on_locked(&mut self) {
        self.losses = LOSSES_MAX;
    }

    /// The chain was turned down, but not for a rival.
    pub fn on_refused(&mut self) {
        self.losses = 0;
    }
}
