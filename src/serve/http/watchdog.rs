//! Closes connections and streams that are idle or stalled. One sweep a second serves a whole core, so requests set no
//! timers.

use std::{
    cell::{Cell, OnceCell, RefCell},
    ops::Deref,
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    Continue,
    /// Finish the current request, then close.
    Drain,
    Close,
}

/// What carries the bytes.
enum Carrier {
    Socket(RawFd),
    /// A stream of this HTTP/2 connection.
    Stream(Rc<Watched>),
}

/// What the watchdog knows of one connection or stream.
pub(super) struct Watched {
    carrier: Carrier,
    phase: Cell<Phase>,
    sweeps: Cell<u64>,
    /// The bytes by which a client that keeps a reply waiting has fallen short of the minimum rate.
    arrears: Cell<u64>,
    /// Bytes written that the client has not been credited with.
    uncredited: Cell<u64>,
    order: Cell<Order>,
    /// Since a read last found nothing.
    pub polls_since_dry: Cell<u64>,
    waker: OnceCell<Waker>,
    /// How many streams are open, if the connection speaks HTTP/2.
    streams: Cell<Option<usize>>,
    /// How many of them the last sweep found waiting for the socket.
    blocked_streams: Cell<u64>,
}

impl Watched {
    fn new(carrier: Carrier, phase: Phase, order: Order) -> Self {
        let (sweeps, arrears, uncredited, polls_since_dry, waker, streams, blocked_streams) = Default::default();
        let phase = Cell::new(phase);
        let order = Cell::new(order);
        Self { carrier, phase, sweeps, arrears, uncredited, order, polls_since_dry, waker, streams, blocked_streams }
    }

    /// Names the task that carries out orders.
    pub fn wake_by(&self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
    }

    pub fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    pub fn order(&self) -> Order {
        self.order.get()
    }

    pub fn phase(&self) -> Phase {
        self.phase.get()
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.set(phase);
        self.sweeps.set(0);
    }

    pub fn multiplex(&self) {
        self.streams.set(Some(0));
    }

    pub fn streams(&self) -> usize {
        self.streams.get().unwrap_or(0)
    }

    pub fn credit(&self, bytes: usize) {
        self.uncredited.update(|uncredited| uncredited + bytes as u64);
    }

    pub fn sent(&self, bytes: usize) {
        self.credit(bytes);
        self.enter(Phase::Idle);
    }

    /// Charges a blocked client for one sweep, and returns how many seconds it was behind the minimum rate.
    fn charge(&self) -> u64 {
        let taken = match &self.carrier {
            Carrier::Socket(socket) => {
                let queued = unacknowledged_bytes(*socket);
                self.uncredited.replace(queued).saturating_sub(queued) / self.blocked_streams.take().max(1)
            }
            // Only the socket shows a slow reader's progress, so the connection owes the rate for each such stream.
            Carrier::Stream(connection) if connection.phase() == Phase::Blocked => {
                connection.blocked_streams.update(|count| count + 1);
                return 0;
            }
            Carrier::Stream(_) => self.uncredited.take(),
        };
        let arrears = self.arrears.get().saturating_sub(taken);
        let rate = u64::from(MIN_BYTES_PER_SECOND);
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
        match (self.phase(), &self.carrier) {
            (Phase::Body, _) => self.sweeps.get() >= STALLED_AFTER,
            (Phase::Blocked, Carrier::Stream(connection)) if connection.is_stalled() => true,
            (Phase::Blocked, _) => self.arrears.get() > STALLED_AFTER * u64::from(MIN_BYTES_PER_SECOND),
            (Phase::Idle | Phase::Head | Phase::Busy, _) => false,
        }
    }

    /// Whether closing it to make room would cut no request that is getting on.
    fn is_expendable(&self) -> bool {
        let has_request = matches!(self.carrier, Carrier::Stream(_)) || self.streams() > 0;
        self.is_stalled() || !(has_request || matches!(self.phase(), Phase::Busy | Phase::Body))
    }

    fn give(&self, order: Order) {
        self.order.update(|standing| standing.max(order));
        self.wake();
    }
}

/// A connection or stream counts towards the limit, and is watched, until this is dropped.
pub(super) struct Registration {
    watchdog: Rc<Watchdog>,
    watched: Rc<Watched>,
}

impl Registration {
    /// The first stream of a connection takes no room of its own.
    pub fn has_room_for_stream(&self) -> bool {
        let watchdog = &self.watchdog;
        self.streams() == 0 || !watchdog.is_full() || (!watchdog.is_jammed.get() && watchdog.make_room())
    }

    pub fn open_stream(&self) -> Self {
        if self.streams.replace(Some(self.streams() + 1)) == Some(0) {
            self.watchdog.carrying.update(|count| count + 1);
        }
        if self.phase() != Phase::Blocked {
            self.enter(Phase::Busy);
        }
        self.watchdog.place(Watched::new(Carrier::Stream(self.watched.clone()), Phase::Busy, Order::Continue))
    }
}

impl Deref for Registration {
    type Target = Rc<Watched>;

    fn deref(&self) -> &Rc<Watched> {
        &self.watched
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.watchdog.connections.borrow_mut().remove(&Rc::as_ptr(&self.watched));
        if let Carrier::Stream(connection) = &self.carrier
            && connection.streams.replace(Some(connection.streams() - 1)) == Some(1)
        {
            self.watchdog.carrying.update(|count| count - 1);
            if connection.phase() == Phase::Busy {
                connection.enter(Phase::Idle);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Watchdog {
    capacity: usize,
    /// And their streams.
    connections: RefCell<foldhash::HashMap<*const Watched, Rc<Watched>>>,
    /// How many connections have a stream open.
    carrying: Cell<usize>,
    /// Since the last sweep, a search for room has found none. Streams are too cheap to open for each to cause one.
    is_jammed: Cell<bool>,
}

impl Watchdog {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn watch(self: &Rc<Self>, socket: RawFd) -> Registration {
        self.place(Watched::new(Carrier::Socket(socket), Phase::Head, Order::Continue))
    }

    fn place(self: &Rc<Self>, watched: Watched) -> Registration {
        let watched = Rc::new(watched);
        self.connections.borrow_mut().insert(Rc::as_ptr(&watched), watched.clone());
        Registration { watchdog: self.clone(), watched }
    }

    /// The connections that HTTP/1.1 would need for the same work.
    pub fn count(&self) -> usize {
        self.connections.borrow().len() - self.carrying.get()
    }

    pub fn is_full(&self) -> bool {
        self.count() >= self.capacity
    }

    pub fn sweep(&self, settings: &ServerSettings, cores: usize) {
        self.is_jammed.set(false);
        for watched in self.connections.borrow().values() {
            let sweeps = watched.sweeps.replace(watched.sweeps.get() + 1);
            let (seconds, limit) = match (watched.phase(), &watched.carrier) {
                // Its reply is still queued, so it was past being reset.
                (Phase::Blocked, Carrier::Stream(connection)) if watched.order() == Order::Close => {
                    connection.give(Order::Close);
                    continue;
                }
                (Phase::Idle, _) => (sweeps, settings.idle_timeout),
                (Phase::Head, _) => (sweeps, settings.client_timeout),
                (Phase::Blocked, _) => (watched.charge(), settings.client_timeout),
                (Phase::Busy | Phase::Body, _) => continue,
            };
            if seconds >= limit.as_secs() {
                // HTTP/2 can announce the close, so that no request is lost to it.
                let is_announced = watched.phase() == Phase::Idle && watched.streams.get().is_some();
                watched.give(if is_announced { Order::Drain } else { Order::Close });
            }
        }
        self.close_longest_waiting(Watched::is_stalled, |stalled| stalled.saturating_sub(STALLED_MAX.div_ceil(cores)));
    }

    /// Closes some of the connections that have done nothing for longest. Returns whether there were any.
    pub fn make_room(&self) -> bool {
        let found = self.close_longest_waiting(Watched::is_expendable, |_| self.capacity.div_ceil(50));
        self.is_jammed.set(!found);
        found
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
        self.connections.borrow().values().for_each(|watched| watched.give(Order::Drain));
    }
}
