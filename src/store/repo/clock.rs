//! The clock that revisions and record keys come from.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use codec::Tid;
use protocol::{commit::next_rev, crypto::random};

use crate::base::runtime::unix_micros;

static CLOCK_ID: LazyLock<u16> = LazyLock::new(|| u16::from_le_bytes(random::bytes()));

pub(super) fn now() -> Tid {
    Tid::new(unix_micros(), *CLOCK_ID)
}

/// The present, and later than every other TID that this function gave.
pub fn next_tid() -> Tid {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = unix_micros();
    let last = LAST.update(Relaxed, Relaxed, |last| now.max(last + 1));
    Tid::new(now.max(last + 1), *CLOCK_ID)
}

/// The revision of a commit that is made now on top of `previous`.
pub(super) fn rev_after(previous: Tid) -> Tid {
    next_rev(previous, now())
}
