//! The node's one budget for bytes in transit. It is global, as the heap is.

use std::{
    cell::Cell,
    sync::LazyLock,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Client, Hold, Resource};
use crate::base::error::Result;

/// Up to this much counts as part of its connection. So small requests never wait, and cores share no lock for them.
pub const UNCOUNTED_BYTES: u64 = 32 * 1024;
/// More than a person has under way while posting a few photos.
const CROWDING_BYTES: u64 = 8 << 20;
pub const PURGE_EVERY: Duration = Duration::from_secs(1);

static BUDGET: LazyLock<Resource> =
    LazyLock::new(|| Resource::new("large requests", u64::MAX, 16_384, Duration::from_secs(5)));

/// Until this is called, there is no limit.
pub fn set_budget(bytes: u64) {
    BUDGET.ledger.lock().total = bytes;
}

pub fn budget() -> &'static Resource {
    &BUDGET
}

/// An empty hold for the current client.
pub fn nothing() -> Hold {
    BUDGET.nothing()
}

/// Waits for room. Call it before the bytes exist, and while holding no other memory.
pub async fn take(bytes: u64) -> Result<Hold> {
    if bytes <= UNCOUNTED_BYTES { Ok(nothing()) } else { BUDGET.take(bytes).await }
}

/// Counts bytes of work that was admitted and can no longer be refused.
pub fn force(bytes: u64) -> Hold {
    let mut hold = nothing();
    if bytes > UNCOUNTED_BYTES {
        hold.force_to(bytes);
    }
    hold
}

/// Grows `room` to hold `bytes`, or answers 429 or 503 at once.
pub fn fit(room: &mut Hold, bytes: u64) -> Result<()> {
    if bytes <= UNCOUNTED_BYTES { Ok(()) } else { room.grow_to(bytes) }
}

/// Whether the client of `room` has so many large requests under way that others would feel them.
pub fn is_crowding(room: &Hold) -> bool {
    room.amount > 0 && BUDGET.ledger.lock().held_by(room.client) > CROWDING_BYTES
}

/// The size of a download's next piece, and room for it. It never waits, as stalled clients would then stop the rest:
/// when memory is short, a client that has much of it goes on in pieces too small to count.
pub fn piece(wanted: u64) -> (u64, Hold) {
    let mut room = nothing();
    if wanted > UNCOUNTED_BYTES {
        let mut ledger = BUDGET.ledger.lock();
        if ledger.used + ledger.held_by(room.client) + wanted <= ledger.total / 2 {
            ledger.add(room.client, wanted);
            room.amount = wanted;
        }
    }
    (wanted.min(room.amount.max(UNCOUNTED_BYTES)), room)
}

/// Room for a buffer that only makes things faster. There is none once a quarter of the budget is in use.
pub fn spare(bytes: u64) -> Option<Hold> {
    let client = Client::current();
    let mut ledger = BUDGET.ledger.lock();
    (ledger.used + bytes <= ledger.total / 4).then(|| {
        ledger.add(client, bytes);
        Hold { resource: &BUDGET, client, amount: bytes }
    })
}

/// Keeps `hold` until the last clone or slice of `bytes` is dropped, which for a reply is when it has been sent.
pub fn attach(bytes: Bytes, hold: Hold) -> Bytes {
    struct Held {
        bytes: Bytes,
        _hold: Hold,
    }
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    if hold.amount == 0 { bytes } else { Bytes::from_owner(Held { bytes, _hold: hold }) }
}

/// Returns this thread's freed memory to the system, unless it has just done so. Left alone, the allocator does that
/// only while the thread goes on allocating, so a node would stay as large as its last burst.
pub fn purge() {
    thread_local! {
        static LAST: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    if LAST.get().is_none_or(|last| last.elapsed() >= PURGE_EVERY / 2) {
        LAST.set(Some(Instant::now()));
        mimalloc::collect(false);
    }
}
