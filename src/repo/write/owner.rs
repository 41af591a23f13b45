//! Each DID has one core that writes its repository.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    hash::BuildHasher,
    rc::Rc,
    time::Instant,
};

use codec::Did;
use foldhash::fast::RandomState;
use quick_cache::{Weighter, unsync::Cache};
use tokio::sync::{Mutex, Notify, Semaphore, SemaphorePermit, mpsc};

use super::{Op, Request, Write, batch::Batcher, chain::Chain, warm::Warm, writer::Writer};
use crate::{
    app::Core,
    error::{Error, Kind, Result},
    metrics, runtime,
};

/// Memory for the writes that wait on one core, and the part of it that one repository may take.
const CORE_BYTES: usize = 128 << 20;
const REPO_BYTES: usize = CORE_BYTES / 8;
/// What a write holds besides its operations: its request, its task and, later, its proof.
const OVERHEAD_BYTES: usize = 8 << 10;

/// The way to each core, from any thread.
pub struct Inboxes {
    cores: Vec<Inbox>,
    hasher: RandomState,
}

struct Inbox {
    /// It is `room` that bounds this.
    sender: mpsc::UnboundedSender<Write>,
    receiver: Mutex<mpsc::UnboundedReceiver<Write>>,
    room: Semaphore,
}

impl Inboxes {
    pub fn new(cores: usize) -> Self {
        let inbox = |_| {
            let (sender, receiver) = mpsc::unbounded_channel();
            Inbox { sender, receiver: receiver.into(), room: Semaphore::new(CORE_BYTES) }
        };
        Self { cores: (0..cores).map(inbox).collect(), hasher: RandomState::default() }
    }

    pub(super) fn send(
        &'static self,
        request: Request,
        write: impl FnOnce(Request, SemaphorePermit<'static>) -> Write,
    ) -> Result<()> {
        let inbox = &self.cores[self.hasher.hash_one(request.did.as_str()) as usize % self.cores.len()];
        let bytes = OVERHEAD_BYTES + request.ops.iter().map(Op::bytes).sum::<usize>();
        let room = inbox.room.try_acquire_many(u32::try_from(bytes).unwrap_or(u32::MAX));
        let room = room.map_err(|_| Error::unavailable("The server has too many writes waiting; try again shortly"))?;
        inbox.sender.send(write(request, room)).map_err(|_| Error::internal("a core stopped taking writes"))
    }
}

struct Owner {
    core: &'static Core,
    batcher: Batcher,
    /// The repositories that have a task, which holds their state.
    busy: RefCell<foldhash::HashMap<Did, Rc<Queue>>>,
    idle: RefCell<Cache<Did, Warm, Bytes, RandomState>>,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Did, Warm> for Bytes {
    fn weight(&self, _: &Did, warm: &Warm) -> u64 {
        warm.bytes() as u64
    }
}

/// Takes the writes of the repositories that this core owns, for ever.
pub async fn serve(core: &'static Core) {
    let bytes = core.config.repos.cache_bytes / core.writes.cores.len();
    let idle = RefCell::new(Cache::with(bytes as u64, Bytes, RandomState::default(), Default::default()));
    let owner: &Owner =
        Box::leak(Box::new(Owner { core, batcher: Batcher::new(core.app), busy: RefCell::default(), idle }));
    let mut inbox = core.writes.cores[core.index].receiver.lock().await;
    while let Some(write) = inbox.recv().await {
        let mut busy = owner.busy.borrow_mut();
        let queue = busy.entry(write.request.did.clone()).or_insert_with_key(|did| {
            let queue = Rc::<Queue>::default();
            runtime::spawn(owner.work_off(did.clone(), queue.clone()));
            queue
        });
        queue.push(write);
    }
}

impl Owner {
    async fn work_off(&'static self, did: Did, queue: Rc<Queue>) {
        let warm = self.idle.borrow_mut().remove(&did).map(|(_, warm)| warm);
        metrics::cache("trees", warm.is_some());
        let writer = Writer::new(self.core, &self.batcher, &did, &queue, warm);
        let warm = runtime::isolate(async { Ok(writer.run().await) }).await;
        self.busy.borrow_mut().remove(&did);
        if let Ok(Some(warm)) = warm {
            self.idle.borrow_mut().insert(did, warm);
        }
    }
}

/// The writes to one repository that are not in a chain.
#[derive(Default)]
pub struct Queue {
    writes: RefCell<VecDeque<Write>>,
    bytes: Cell<usize>,
    pub arrival: Notify,
}

impl Queue {
    fn push(&self, write: Write) {
        if self.bytes.get() > REPO_BYTES {
            let error = Kind::RateLimitExceeded.because("Too many writes to this repository are waiting");
            return write.answer(Err(error.retry_after(1)));
        }
        self.bytes.update(|bytes| bytes + write.room.num_permits());
        self.writes.borrow_mut().push_back(write);
        self.arrival.notify_one();
    }

    fn pop_if(&self, wanted: impl FnOnce(&Write) -> bool) -> Option<Write> {
        let write = self.writes.borrow_mut().pop_front_if(|write| wanted(write))?;
        self.bytes.update(|bytes| bytes - write.room.num_permits());
        Some(write)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.writes.borrow().is_empty()
    }

    /// Looks at the waiting writes, oldest first.
    pub(super) fn peek<T>(&self, look: impl FnOnce(&VecDeque<Write>) -> T) -> T {
        look(&self.writes.borrow())
    }

    /// Returns writes to the front, to be tried again.
    pub(super) fn put_back(&self, writes: Vec<Write>) {
        for write in writes.into_iter().rev() {
            self.bytes.update(|bytes| bytes + write.room.num_permits());
            self.writes.borrow_mut().push_front(write);
        }
    }

    pub(super) fn fill(&self, chain: &mut Chain) {
        while let Some(write) = self.pop_if(|write| chain.accepts(write)) {
            chain.push(write);
        }
    }

    pub(super) fn fail_overdue(&self) {
        let now = Instant::now();
        while let Some(write) = self.pop_if(|write| write.deadline < now) {
            write.answer(Err(Error::unavailable("The repository is busy; try again shortly")));
        }
    }

    pub(super) fn fail_all(&self, error: &Error) {
        while let Some(write) = self.pop_if(|_| true) {
            write.answer(Err(error.clone()));
        }
    }
}
