//! What one repository's writes do next: load, sign, flush, and try again where that can help.
//!
//! This is a state machine. It gives its driver a [`Step`], the driver carries that out and reports how it went by
//! calling the method that the step names, and that call gives the next step. New writes may be pushed at any time.

use std::time::Duration;

use super::{
    MAX_OPS, Now, Op, Write,
    chain::{self, Chain},
    queue::Queue,
    rivalry::{Approach, Rivalry},
    verdict::{Duplicate, Verdict},
    warm::{Lacking, Warm},
};
use crate::base::{db::AccountId, error::Error};

/// A large write that is lost counts as one write for each time that it has this size.
const WRITE_BYTES: usize = 16 << 10;
/// Between waits for a row that is held for long, as an import holds it.
const LOCKED_PAUSE: Duration = Duration::from_millis(100);

/// Any step that ends in an error is reported with [`Writer::on_error`].
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and a box would cost an allocation")]
pub enum Step {
    /// Read the head and, unless the cached tree is still at it, the nodes around this path. Then call
    /// [`Writer::on_read`].
    Read(String, Option<Warm>),
    /// Add these nodes to the tree. Then call [`Writer::on_loaded`], or [`Writer::on_moved`] if the head has changed.
    Load(Warm, Vec<Lacking>),
    /// Try to lock this repository's row. Then call [`Writer::on_lock`].
    Lock(AccountId),
    /// Wait this long. Then call [`Writer::start`].
    Pause(Duration),
    /// Store the chain, under the lock if one is held. Then call [`Writer::on_verdict`].
    Flush(Chain),
    /// Every write is answered. This is what is worth caching for the next.
    Done(Option<Warm>),
}

pub struct Writer {
    queue: Queue,
    /// Between chains, the last state that the database confirmed.
    warm: Option<Warm>,
    /// How many writes the current load is for. Later ones do not join it, or a busy repository would load for ever.
    loading_for: usize,
    /// While a chain is being flushed, the one that is being signed on top of it.
    next: Option<Chain>,
    rivalry: Rivalry,
    holds_lock: bool,
}

impl Writer {
    pub fn new(warm: Option<Warm>) -> Self {
        let rivalry = warm.as_ref().map(|warm| warm.rivalry).unwrap_or_default();
        Self { queue: Queue::default(), warm, loading_for: 0, next: None, rivalry, holds_lock: false }
    }

    pub fn push(&mut self, write: Write) {
        self.queue.push(write);
    }

    /// Once this is false, the driver lets go of the row that it locked.
    pub fn holds_lock(&self) -> bool {
        self.holds_lock
    }

    /// The first step, and the first after every setback.
    pub fn start(&mut self, now: Now) -> Step {
        self.holds_lock = false;
        self.queue.fail_overdue(now);
        if self.queue.is_empty() {
            return Step::Done(self.warm.take().map(|warm| Warm { rivalry: self.rivalry, ..warm }));
        }
        match self.rivalry.approach() {
            Approach::LockFirst(repo) => Step::Lock(repo),
            Approach::ReadFirst => self.read(),
            Approach::TrustCache => match self.warm.take() {
                Some(warm) => self.on_read(warm, now),
                None => self.read(),
            },
        }
    }

    pub fn on_lock(&mut self, granted: bool) -> Step {
        self.holds_lock = granted;
        if granted { self.read() } else { Step::Pause(LOCKED_PAUSE) }
    }

    pub fn on_read(&mut self, warm: Warm, now: Now) -> Step {
        self.rivalry.on_read(warm.signer.id, warm.head.cid);
        self.loading_for = self.queue.len().min(chain::WRITES_MAX);
        self.on_loaded(warm, now)
    }

    /// Nodes are loaded only here, while no chain is in flight, as a flush changes the rows that a load would read.
    pub fn on_loaded(&mut self, warm: Warm, now: Now) -> Step {
        let lacking = warm.lacks(self.queue.paths(self.loading_for).take(2 * MAX_OPS));
        if !lacking.is_empty() {
            return Step::Load(warm, lacking);
        }
        let mut chain = Chain::new(warm);
        self.queue.fill(&mut chain, now);
        self.flush(chain)
    }

    pub fn on_moved(&mut self, now: Now) -> Step {
        self.rivalry.on_lost(self.loading_for);
        self.start(now)
    }

    /// Signs waiting writes on top of the chain in flight, so that they are ready as soon as it is stored.
    pub fn sign_ahead(&mut self, now: Now) {
        if let Some(next) = &mut self.next {
            self.queue.fill(next, now);
        }
    }

    pub fn on_verdict(&mut self, chain: Chain, verdict: Verdict, now: Now) -> Step {
        let repo = chain.base.signer.id;
        match verdict {
            Verdict::Stored => self.rivalry.on_stored(repo, chain.tip.head.cid),
            Verdict::Stale | Verdict::Locked => self.rivalry.on_lost(chain.links.len().max(chain.bytes / WRITE_BYTES)),
            _ => self.rivalry.on_refused(),
        }
        if let Verdict::Stored = verdict {
            chain.answer();
            return self.flush_next(now);
        }
        self.abandon_next();
        let mut writes = chain.into_writes();
        match verdict {
            Verdict::Refused(_) if writes.len() > 1 => writes.iter_mut().for_each(|write| write.alone = true),
            Verdict::Refused(error) | Verdict::Failed(error) => {
                writes.drain(..).for_each(|write| write.answer(Err(error.clone())));
            }
            Verdict::Duplicates(duplicates) => {
                writes.iter_mut().for_each(|write| delete_too(&mut write.request.ops, repo, &duplicates));
            }
            Verdict::Stored | Verdict::Stale | Verdict::Locked => {}
        }
        self.queue.put_back(writes);
        self.start(now)
    }

    pub fn on_error(&mut self, error: &Error, now: Now) -> Step {
        self.abandon_next();
        self.queue.fail_all(error);
        self.start(now)
    }

    fn read(&mut self) -> Step {
        Step::Read(self.queue.paths(usize::MAX).next().unwrap_or_default().to_owned(), self.warm.take())
    }

    fn flush(&mut self, chain: Chain) -> Step {
        self.next = Some(chain.successor());
        Step::Flush(chain)
    }

    fn flush_next(&mut self, now: Now) -> Step {
        let mut next = self.next.take().expect("a verdict follows a flush");
        // The commit released the row.
        self.holds_lock = false;
        self.queue.fail_overdue(now);
        self.queue.fill(&mut next, now);
        if next.links.is_empty() {
            self.warm = Some(next.base);
            return self.start(now);
        }
        self.flush(next)
    }

    /// What was signed on top of a chain that was not stored must be signed again.
    fn abandon_next(&mut self) {
        if let Some(next) = self.next.take() {
            self.queue.put_back(next.into_writes());
        }
    }
}

/// Adds deletes for the `duplicates` that one of `ops` supersedes, as many as fit in a commit.
fn delete_too(ops: &mut Vec<Op>, repo: AccountId, duplicates: &[Duplicate]) {
    let Some(index) = ops.iter().position(|op| op.sole_of_subject) else { return };
    let subject = ops[index].subject().map(|subject| subject.stored(repo));
    let own = duplicates.iter().filter(|duplicate| Some(&duplicate.subject) == subject.as_ref());
    ops.extend(own.map(|duplicate| Op::delete_duplicate(duplicate.path.clone(), duplicate.cid)));
    if ops.len() > MAX_OPS {
        ops.truncate(MAX_OPS);
        ops[index].sole_of_subject = false;
    }
}
