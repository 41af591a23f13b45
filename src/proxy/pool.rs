//! A core's destinations: how many requests each has in flight, and its idle connections.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use http::HeaderValue;
use url::Url;

use super::{connection::Connection, upstream_failure};
use crate::{
    config::Config,
    error::{Error, Result},
    runtime,
};

pub(super) const IDLE_MAX: Duration = Duration::from_secs(30);
const SWEEP: Duration = Duration::from_secs(5);
/// Idle connections to each configured service, and to all other services together.
const IDLE_CONNECTIONS_MAX: usize = 512;

pub struct Pool {
    /// By origin. One that has neither requests nor connections goes at the next sweep.
    destinations: RefCell<foldhash::HashMap<String, Rc<Destination>>>,
    in_flight_max: usize,
    /// Each idle connection to a service that is not configured holds a reference.
    strangers: Rc<()>,
    sweeping: Cell<bool>,
}

/// Each request in flight holds a reference, and the pool holds one more.
struct Destination {
    url: Url,
    host: HeaderValue,
    /// The most recently used is last.
    idle: RefCell<Vec<Idle>>,
    doubted: Cell<bool>,
}

struct Idle {
    connection: Connection,
    since: Instant,
    _stranger: Option<Rc<()>>,
}

impl Pool {
    pub fn new(config: &Config) -> Self {
        Self {
            destinations: RefCell::default(),
            in_flight_max: config.proxy.in_flight_max.div_ceil(config.server.thread_count()),
            strangers: Rc::default(),
            sweeping: Cell::new(false),
        }
    }

    /// Takes one of the places for requests to the origin of `endpoint`.
    pub(super) fn admit(&'static self, endpoint: &str, configured: bool) -> Result<Place> {
        let known = self.destinations.borrow().get(endpoint.trim_end_matches('/')).cloned();
        let destination = known.map_or_else(|| self.add(endpoint), Ok)?;
        if Rc::strong_count(&destination) - 1 > self.in_flight_max {
            return Err(Error::unavailable("Too many requests are waiting for that service; try again shortly"));
        }
        Ok(Place { destination, strangers: (!configured).then_some(&self.strangers) })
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
        let new = || Rc::new(Destination { url, host, idle: RefCell::default(), doubted: Cell::new(false) });
        Ok(entry.or_insert_with(new).clone())
    }

    async fn sweep(&self) {
        loop {
            monoio::time::sleep(SWEEP).await;
            self.destinations.borrow_mut().retain(|_, destination| {
                destination.doubted.set(false);
                let mut idle = destination.idle.borrow_mut();
                idle.retain_mut(|idle| idle.since.elapsed() < IDLE_MAX && idle.connection.is_reusable());
                !idle.is_empty() || Rc::strong_count(destination) > 1
            });
        }
    }
}

/// One request's claim on a destination.
pub(super) struct Place {
    destination: Rc<Destination>,
    strangers: Option<&'static Rc<()>>,
}

impl Place {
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
        let held = self.strangers.map_or(idle.len(), Rc::strong_count);
        if held < IDLE_CONNECTIONS_MAX && connection.is_reusable() {
            idle.push(Idle { connection, since: Instant::now(), _stranger: self.strangers.cloned() });
        }
    }

    /// True once between sweeps, so that a dead service does not cause a look-up for every request.
    pub fn first_doubt(&self) -> bool {
        !self.destination.doubted.replace(true)
    }
}
