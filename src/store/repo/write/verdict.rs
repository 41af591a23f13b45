//! What the database can say of a chain.

use codec::Cid;

use crate::base::error::Error;

/// A chain is stored whole or not at all.
#[derive(Clone)]
pub enum Verdict {
    Stored,
    /// The head or the signing key is not the one that the chain was built on, so it must be signed again.
    Stale,
    /// Something else holds the repository's row.
    Locked,
    /// Records that a new like, repost, follow or block must delete first.
    Duplicates(Vec<Duplicate>),
    /// At least one of the writes is at fault, but the others may be fine.
    Refused(Error),
    /// Every write gets this error. Only here may the chain have been stored after all, and the error then says so.
    Failed(Error),
}

#[derive(Clone)]
pub struct Duplicate {
    pub path: String,
    pub cid: Cid,
    pub subject: Vec<u8>,
}
