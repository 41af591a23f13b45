//! Each DID has one core that writes its repository, its owner. So a node caches each tree once, and its own cores
//! never compete for a head. Only a few of the cores are owners, as each gathers its own batches.

use std::{
    cell::RefCell,
    hash::BuildHasher,
    rc::Rc,
    time::{Duration, Instant},
};

use codec::Did;
use foldhash::fast::RandomState;
use quick_cache::{Weighter, unsync::Cache};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{Committed, Op, Request, Services, Write, batcher::Batcher, driver::Driver, hold::Holder, warm::Warm};
use crate::base::{
    error::{Error, Result},
    fair::memory,
    metrics, runtime,
    trace::Span,
};

/// More would make larger batches, but an owner signs their writes on top of serving its own connections.
const CORES_PER_OWNER: usize = 4;
/// What a write holds besides its operations: its request, its task and, later, its proof.
const OVERHEAD_BYTES: usize = 8 << 10;
/// How long a write may wait for its turn, a lock or a retry.
const WRITE_WAIT_MAX: Duration = Duration::from_secs(10);

/// The way to each owner, from any thread.
pub struct Inboxes {
    owners: Vec<Inbox>,
    cores: usize,
    hasher: RandomState,
}

struct Inbox {
    /// Its core empties this at once, into queues that have bounds.
    sender: mpsc::UnboundedSender<Write>,
    receiver: Mutex<mpsc::UnboundedReceiver<Write>>,
}

impl Inboxes {
    pub fn new(cores: usize) -> Self {
        let inbox = |_| {
            let (sender, receiver) = mpsc::unbounded_channel();
            Inbox { sender, receiver: receiver.into() }
        };
        Self {
            owners: (0..cores.div_ceil(CORES_PER_OWNER)).map(inbox).collect(),
            cores,
            hasher: RandomState::default(),
        }
    }

    /// Returns once the commit is flushed. Operations whose net effect is nothing make none.
    pub async fn commit(&'static self, request: Request) -> Result<Option<Committed>> {
        let _span = Span::database("commit");
        let inbox = &self.owners[self.hasher.hash_one(request.did.as_str()) as usize % self.owners.len()];
        let bytes = OVERHEAD_BYTES + request.ops.iter().map(Op::bytes).sum::<usize>();
        // A large write has waited its turn already, as a request body.
        let room = memory::force(bytes as u64);
        let (reply, answer) = oneshot::channel();
        let write = Write { request, reply, bytes, room, deadline: Instant::now() + WRITE_WAIT_MAX, alone: false };
        inbox.sender.send(write).map_err(|_| Error::internal("a core stopped taking writes"))?;
        answer.await.map_err(Error::internal)?
    }

    /// Takes the writes of the repositories that the current core owns, if any, for ever. `core` is its index.
    pub async fn serve(&self, core: usize, services: Services) {
        let Some(inbox) = self.owners.get(core) else { return };
        let cache_bytes = services.settings.cache_bytes / self.owners.len();
        let idle = RefCell::new(Cache::with(cache_bytes as u64, Bytes, RandomState::default(), Default::default()));
        let (batcher, holder) = (Batcher::new(services, self.cores / self.owners.len()), Holder::start(services));
        let owner: &Owner = Box::leak(Box::new(Owner { services, batcher, holder, busy: RefCell::default(), idle }));
        let mut inbox = inbox.receiver.lock().await;
        while let Some(write) = inbox.recv().await {
            let mut busy = owner.busy.borrow_mut();
            busy.entry(write.request.did.clone()).or_insert_with_key(|did| owner.start_driver(did.clone())).push(write);
        }
    }
}

struct Owner {
    services: Services,
    batcher: Batcher,
    /// Contended repositories go this way, so that a batch never waits for a row.
    holder: Holder,
    /// The repositories with writes under way.
    busy: RefCell<foldhash::HashMap<Did, Rc<Driver>>>,
    /// The trees of the others, as far as they fit.
    idle: RefCell<Cache<Did, Warm, Bytes, RandomState>>,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Did, Warm> for Bytes {
    fn weight(&self, _: &Did, warm: &Warm) -> u64 {
        warm.bytes() as u64
    }
}

impl Owner {
    fn start_driver(&'static self, did: Did) -> Rc<Driver> {
        let warm = self.idle.borrow_mut().remove(&did).map(|(_, warm)| warm);
        metrics::cache("trees", warm.is_some());
        let driver = Rc::new(Driver::new(warm));
        runtime::spawn(self.work_off(did, driver.clone()));
        driver
    }

    async fn work_off(&'static self, did: Did, driver: Rc<Driver>) {
        let warm =
            runtime::isolate(async { Ok(driver.run(self.services, &self.batcher, &self.holder, &did).await) }).await;
        self.busy.borrow_mut().remove(&did);
        if let Ok(Some(warm)) = warm {
            self.idle.borrow_mut().insert(did, warm);
        }
    }
}
