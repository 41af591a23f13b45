//! Closes connections that are idle or stalled. One sweep a second serves a whole core, so requests set no timers.

use std::{
    cell::{Cell, RefCell},
    os::fd::RawFd,
    rc::Rc,
    task::Waker,
    time::Duration,
};

use crate::base::config::server::ServerSettings;

pub(super) const SWEEP: Duration = Duration::from_secs(1);
/// The slowest that a client may send or read, on average, once its first allowance of waiting is spent.
pub(super) const MIN_BYTES_PER_SECOND: u32 = 8 * 1024;
/// A transfer counts as stalled when it is this many seconds behind.
const STALLED_AFTER: u64 = 2;
/// Each may hold a megabyte, so a node keeps only so many, shared equally among its cores.
const STALLED_MAX: usize = 512;

/// What was written to `socket` and the peer has not taken. Writes are no measure of a slow peer's progress: the kernel
/// admits the next only when a third of several megabytes has drained.
pub(super) fn unacknowledged_bytes(socket: RawFd) -> u64 {
    let mut queued: libc::c_int = 0;
    // SAFETY: the pointer is to a live `c_int`, which is all that this request writes to.
    unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &raw mut queued) };
    queued as u64
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Between requests, or sending a reply that the client keeps up with.
    Idle,
    /// Waiting for the first request, or for the rest of a request's headers.
    Head,
    /// A handler or a WebSocket has the connection, and bounds its own waits.
    Busy,
    /// A handler is waiting for the request's body, and bounds that wait.
    Body,
    /// The client is not taking the reply.
    Blocked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Continue,
    /// Finish the current request, then close.
    Drain,
    Close,
}

/// What the watchdog knows of one connection.
pub(super) struct Watched {
    phase: Cell<Phase>,
    sweeps: Cell<u64>,
    /// The bytes by which a client that keeps a reply waiting has fallen short of the minimum rate.
    arrears: Cell<u64>,
    /// Bytes written that the client has not been credited with.
    uncredited: Cell<u64>,
    socket: RawFd,
    pub order: Cell<Order>,
    /// Since a read last found nothing.
    pub polls_since_dry: Cell<u64>,
    waker: Waker,
}

impl Watched {
    pub fn phase(&self) -> Phase {
        self.phase.get()
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.set(phase);
        self.sweeps.set(0);
    }

    pub fn sent(&self, bytes: usize) {
        self.uncredited.update(|uncredited| uncredited + bytes as u64);
        self.enter(Phase::Idle);
    }

    /// Charges a blocked client for one sweep, and returns how many seconds it was behind the minimum rate.
    fn charge(&self) -> u64 {
        let queued = unacknowledged_bytes(self.socket);
        let taken = self.uncredited.replace(queued).saturating_sub(queued);
        let (arrears, rate) = (self.arrears.get().saturating_sub(taken), u64::from(MIN_BYTES_PER_SECOND));
        self.arrears.set(arrears + rate);
        arrears / rate
    }

    /// Unlike `enter`, this keeps the count of sweeps, so that a trickle does not pass for progress.
    pub fn await_body(&self, awaits: bool) {
        if matches!(self.phase(), Phase::Busy | Phase::Body) {
            self.phase.set(if awaits { Phase::Body } else { Phase::Busy });
        }
    }

    pub fn note_progress(&self) {
        self.sweeps.set(0);
    }

    fn is_stalled(&self) -> bool {
        match self.phase() {
            Phase::Body => self.sweeps.get() >= STALLED_AFTER,
            Phase::Blocked => self.arrears.get() > STALLED_AFTER * u64::from(MIN_BYTES_PER_SECOND),
            Phase::Idle | Phase::Head | Phase::Busy => false,
        }
    }

    fn give(&self, order: Order) {
        self.order.set(order);
        self.waker.wake_by_ref();
    }
}

#[derive(Default)]
pub(super) struct Watchdog {
    connections: RefCell<foldhash::HashMap<*const Watched, Rc<Watched>>>,
    draining: Cell<bool>,
}

impl Watchdog {
    pub fn watch(&self, socket: RawFd, waker: Waker) -> Rc<Watched> {
        let order = Cell::new(if self.draining.get() { Order::Drain } else { Order::Continue });
        let (sweeps, arrears, uncredited, polls_since_dry) = Default::default();
        let phase = Cell::new(Phase::Head);
        let watched = Rc::new(Watched { phase, sweeps, arrears, uncredited, socket, order, polls_since_dry, waker });
        self.connections.borrow_mut().insert(Rc::as_ptr(&watched), watched.clone());
        watched
    }

    pub fn forget(&self, watched: &Rc<Watched>) {
        self.connections.borrow_mut().remove(&Rc::as_ptr(watched));
    }

    pub fn count(&self) -> usize {
        self.connections.borrow().len()
    }

    pub fn sweep(&self, settings: &ServerSettings, cores: usize) {
        for watched in self.connections.borrow().values() {
            let sweeps = watched.sweeps.replace(watched.sweeps.get() + 1);
            let (seconds, limit) = match watched.phase() {
                Phase::Idle => (sweeps, settings.idle_timeout),
                Phase::Head => (sweeps, settings.client_timeout),
                Phase::Blocked => (watched.charge(), settings.client_timeout),
                Phase::Busy | Phase::Body => continue,
            };
            if seconds >= limit.as_secs() {
                watched.give(Order::Close);
            }
        }
        self.close_longest_waiting(Watched::is_stalled, |stalled| stalled.saturating_sub(STALLED_MAX.div_ceil(cores)));
    }

    /// Closes up to `count` of the connections that have done nothing for longest. Returns whether there were any.
    pub fn make_room(&self, count: usize) -> bool {
        let waits = |watched: &Watched| !matches!(watched.phase(), Phase::Busy | Phase::Body) || watched.is_stalled();
        self.close_longest_waiting(waits, |_| count)
    }

    /// `count` says how many, given the number of candidates.
    fn close_longest_waiting(&self, among: impl Fn(&Watched) -> bool, count: impl FnOnce(usize) -> usize) -> bool {
        let connections = self.connections.borrow();
        let mut candidates: Vec<_> =
            connections.values().filter(|watched| among(watched) && watched.order.get() != Order::Close).collect();
        candidates.sort_unstable_by_key(|watched| std::cmp::Reverse(watched.sweeps.get()));
        candidates.iter().take(count(candidates.len())).for_each(|watched| watched.give(Order::Close));
        !candidates.is_empty()
    }

    pub fn drain(&self) {
        self.draining.set(true);
        self.connections.borrow().values().for_each(|watched| watched.give(Order::Drain));
    }
}
