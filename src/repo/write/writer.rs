//! The task that works off one repository's writes: load, sign, flush, and try again where that can help.

use std::time::Duration;

use codec::Did;

use super::{
    MAX_OPS, Op, Write,
    batch::{Batcher, Duplicate, Verdict},
    chain::{self, Chain},
    owner::Queue,
    warm::Warm,
};
use crate::{
    app::Core,
    error::{Error, Result},
    runtime,
};

/// After this many conflicts in a row, the repository is locked before it is read.
const CONFLICTS_MAX: u8 = 2;
/// Between waits for a row that is held for long, as an import holds it.
const LOCKED_PAUSE: Duration = Duration::from_millis(100);

pub struct Writer<'a> {
    core: &'static Core,
    batcher: &'static Batcher,
    did: &'a Did,
    queue: &'a Queue,
    /// The last state that the database confirmed or gave.
    warm: Option<Warm>,
    /// The account's id, and how often in a row it has lost to something else.
    conflicts: (i64, u8),
}

impl<'a> Writer<'a> {
    pub fn new(
        core: &'static Core,
        batcher: &'static Batcher,
        did: &'a Did,
        queue: &'a Queue,
        warm: Option<Warm>,
    ) -> Self {
        Self { core, batcher, did, queue, warm, conflicts: (0, 0) }
    }

    /// Returns as soon as the queue is empty, with what is worth remembering.
    pub async fn run(mut self) -> Option<Warm> {
        loop {
            self.queue.fail_overdue();
            if self.queue.is_empty() {
                return self.warm;
            }
            let round = match self.conflicts {
                (repo, CONFLICTS_MAX..) => Box::pin(self.write_locked(repo)).await,
                _ => self.write().await,
            };
            if let Err(error) = round {
                self.warm = None;
                self.queue.fail_all(&error);
            }
        }
    }

    /// Flushes chain after chain. Each is signed while the one before it is in flight.
    async fn write(&mut self) -> Result<()> {
        let Some(mut chain) = self.begin_chain().await? else { return Ok(()) };
        while !chain.links.is_empty() {
            let mut next = chain.successor();
            let mut flight = self.batcher.submit(chain);
            let (flushed, verdict) = loop {
                tokio::select! {
                    biased;
                    landed = &mut flight => break landed.map_err(Error::internal)?,
                    () = self.queue.arrival.notified() => self.queue.fill(&mut next),
                }
            };
            if !matches!(verdict, Verdict::Stored) {
                self.queue.put_back(next.into_writes());
                self.settle(flushed, verdict);
                break;
            }
            self.settle(flushed, verdict);
            self.warm = Some(next.base.clone());
            self.queue.fail_overdue();
            self.queue.fill(&mut next);
            chain = next;
        }
        Ok(())
    }

    async fn write_locked(&mut self, repo: i64) -> Result<()> {
        let Some(held) = self.batcher.hold(repo).await? else {
            runtime::sleep(LOCKED_PAUSE).await;
            return Ok(());
        };
        self.warm = None;
        if let Some(chain) = self.begin_chain().await? {
            let verdict = held.flush(&chain).await;
            let warm = matches!(verdict, Verdict::Stored).then(|| chain.successor().base);
            self.settle(chain, verdict);
            self.warm = warm;
        }
        Ok(())
    }

    /// Loads what the first writes need, and signs them. Nothing may be in flight, as rows are read by position.
    /// Gives `None` if the head moved meanwhile.
    async fn begin_chain(&mut self) -> Result<Option<Chain>> {
        let mut warm = match self.warm.take() {
            Some(warm) => warm,
            None => {
                let path = self.queue.peek(|writes| writes.iter().flat_map(Write::paths).next().map(str::to_owned));
                Box::pin(Warm::read(self.core, self.did, &path.unwrap_or_default())).await?
            }
        };
        let count = self.queue.peek(|writes| writes.len().min(chain::WRITES_MAX));
        loop {
            let lacking =
                self.queue.peek(|writes| warm.lacks(writes.range(..count).flat_map(Write::paths).take(2 * MAX_OPS)));
            if lacking.is_empty() {
                break;
            }
            if !Box::pin(warm.load(self.core, &lacking)).await? {
                self.conflict(warm.signer.id);
                return Ok(None);
            }
        }
        let mut chain = Chain::new(warm);
        self.queue.fill(&mut chain);
        Ok(Some(chain))
    }

    fn conflict(&mut self, repo: i64) {
        self.conflicts = (repo, self.conflicts.1.saturating_add(1));
    }

    /// Answers the writes of a chain, or returns them to the queue. What was cached is dropped.
    fn settle(&mut self, chain: Chain, verdict: Verdict) {
        let repo = chain.base.signer.id;
        self.warm = None;
        match verdict {
            Verdict::Stale => self.conflict(repo),
            Verdict::Locked => self.conflicts = (repo, CONFLICTS_MAX),
            _ => self.conflicts.1 = 0,
        }
        let mut writes = match verdict {
            Verdict::Stored => return chain.answer(),
            _ => chain.into_writes(),
        };
        match verdict {
            Verdict::Refused(_) if writes.len() > 1 => writes.iter_mut().for_each(|write| write.alone = true),
            Verdict::Refused(error) | Verdict::Failed(error) => {
                return writes.into_iter().for_each(|write| write.answer(Err(error.clone())));
            }
            Verdict::Duplicates(duplicates) => {
                writes.iter_mut().for_each(|write| delete_too(&mut write.request.ops, repo, &duplicates));
            }
            Verdict::Stored | Verdict::Stale | Verdict::Locked => {}
        }
        self.queue.put_back(writes);
    }
}

/// Adds deletes for the `duplicates` that one of `ops` supersedes, as many as fit in a commit.
fn delete_too(ops: &mut Vec<Op>, repo: i64, duplicates: &[Duplicate]) {
    let Some(index) = ops.iter().position(|op| op.sole_of_subject) else { return };
    let subject = ops[index].subject().map(|subject| subject.stored(repo));
    let own = duplicates.iter().filter(|duplicate| Some(&duplicate.subject) == subject.as_ref());
    ops.extend(own.map(|duplicate| Op::delete_duplicate(duplicate.path.clone(), duplicate.cid)));
    if ops.len() > MAX_OPS {
        ops.truncate(MAX_OPS);
        ops[index].sole_of_subject = false;
    }
}
