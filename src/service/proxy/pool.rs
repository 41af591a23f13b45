//! A core's destinations: how many requests each has in flight, and its idle connections.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use http::HeaderValue;
use url::Url;

use super::{connection::Connection, upstream_failure};
use crate::base::{
    config::Config,
    error::{Error, Result},
    runtime,
};

pub(super) const IDLE_MAX: Duration = Duration::from_secs(30);
const SWEEP: Duration = Duration::from_secs(1);
/// After a burst, closing all of a destination's connections at once would hold up the core.
const CLOSED_PER_SWEEP: usize = 128;
/// Idle connections to all services that are not configured. One that is may keep as many as it may have in flight.
const UNCONFIGURED_IDLE_MAX: usize = 1024;
/// Past this many connections to one destination, their memory matters more than the time to set up new buffers.
const CROWD: usize = 128;
const LOOK_UP_AGAIN_AFTER: Duration = Duration::from_secs(5);

pub struct Pool {
    /// By origin. One that has no requests, connections or recent failure goes at the next sweep.
    destinations: RefCell<foldhash::HashMap<String, Rc<Destination>>>,
    in_flight_max: usize,
    /// Each idle connection to a service that is not configured holds a reference.
    unconfigured_idle: Rc<()>,
    sweeping: Cell<bool>,
}

/// Each request in flight holds a reference, and the pool holds one more.
struct Destination {
    url: Url,
    host: HeaderValue,
    /// The most recently used is last.
    idle: RefCell<Vec<Idle>>,
    looked_up_at: Cell<Option<Instant>>,
}

struct Idle {
    connection: Connection,
    since: Instant,
    _counted: Option<Rc<()>>,
}

impl Pool {
    pub fn new(config: &Config) -> Self {
        Self {
            destinations: RefCell::default(),
            in_flight_max: config.proxy.in_flight_max.div_ceil(config.server.thread_count()),
            unconfigured_idle: Rc::default(),
            sweeping: Cell::new(false),
        }
    }

    /// Takes one of the places for requests to the origin of `endpoint`.
    pub(super) fn admit(&'static self, endpoint: &str, configured: bool) -> Result<Slot> {
        let known = self.destinations.borrow().get(endpoint.trim_end_matches('/')).cloned();
        let destination = known.map_or_else(|| self.add(endpoint), Ok)?;
        if Rc::strong_count(&destination) - 1 > self.in_flight_max {
            return Err(Error::unavailable("Too many requests are waiting for that service; try again shortly"));
        }
        Ok(Slot { destination, pool: self, configured })
    }

    fn add(&'static self, endpoint: &str) -> Result<Rc<Destination>> {
        let malformed = || upstream_failure("The service's DID document gives no usable URL for it");
        let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| !url.authority().contains('@')).ok_or_else(malformed)?;
        let host = url.authority().try_into().map_err(|_| malformed())?;
        if !self.sweeping.replace(true) {
            runtime::spawn(self.sweep());
        }
        let mut destinations = self.destinations.borrow_mut();
        let entry = destinations.entry(url.origin().ascii_serialization());
        let new = || Rc::new(Destination { url, host, idle: RefCell::default(), looked_up_at: Cell::new(None) });
        Ok(entry.or_insert_with(new).clone())
    }

    async fn sweep(&self) {
        loop {
            runtime::sleep(SWEEP).await;
            self.destinations.borrow_mut().retain(|_, destination| {
                let mut idle = destination.idle.borrow_mut();
                let is_spent = |idle: &mut Idle| idle.since.elapsed() >= IDLE_MAX || !idle.connection.is_reusable();
                idle.extract_if(.., is_spent).take(CLOSED_PER_SWEEP).for_each(drop);
                !idle.is_empty() || Rc::strong_count(destination) > 1 || destination.was_just_looked_up()
            });
        }
    }
}

impl Destination {
    fn was_just_looked_up(&self) -> bool {
        self.looked_up_at.get().is_some_and(|since| since.elapsed() < LOOK_UP_AGAIN_AFTER)
    }
}

/// One request's claim on a destination.
pub(super) struct Slot {
    destination: Rc<Destination>,
    pool: &'static Pool,
    configured: bool,
}

impl Slot {
    pub fn url(&self) -> &Url {
        &self.destination.url
    }

    pub fn host(&self) -> HeaderValue {
        self.destination.host.clone()
    }

    /// A connection that has been idle for less than `idle_max`.
    pub fn reuse(&self, idle_max: Duration) -> Option<Connection> {
        let idle = self.destination.idle.borrow_mut().pop_if(|idle| idle.since.elapsed() < idle_max);
        idle.map(|idle| idle.connection)
    }

    /// Keeps `connection` for another request, if it can carry one and there is room.
    pub fn leave(self, mut connection: Connection) {
        let mut idle = self.destination.idle.borrow_mut();
        let counted = (!self.configured).then(|| self.pool.unconfigured_idle.clone());
        let has_room = idle.len() < self.pool.in_flight_max
            && counted.as_ref().is_none_or(|all| Rc::strong_count(all) <= UNCONFIGURED_IDLE_MAX);
        if !has_room || !connection.is_reusable() {
            return;
        }
        let is_crowded = idle.len() + Rc::strong_count(&self.destination) > CROWD;
        let kept = if is_crowded { connection.with_small_buffers() } else { Some(connection) };
        idle.extend(kept.map(|connection| Idle { connection, since: Instant::now(), _counted: counted }));
    }

    /// True once in a while, so that a dead service does not cause a look-up for every request.
    pub fn may_look_up_again(&self) -> bool {
        let is_due = !self.destination.was_just_looked_up();
        if is_due {
            self.destination.looked_up_at.set(Some(Instant::now()));
        }
        is_due
    }
}
