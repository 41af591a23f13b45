//! Commits to one repository that are signed one on top of another, and flushed together.

use std::hash::BuildHasher;

use codec::{Cid, car};
use foldhash::{HashMap, HashSet};
use mst::Edit;

use super::{Committed, MAX_BLOCKS_BYTES, Op, Request, Write, warm::Warm};
use crate::{
    error::{Error, Kind, Result},
    firehose::{self, Event},
    repo::{clock::rev_after, commit::Signed},
};

/// These bound the time for which one repository holds its core, and its share of a batch.
pub const WRITES_MAX: usize = 64;
const BYTES_MAX: usize = 512 << 10;

pub struct Chain {
    pub base: Warm,
    pub tip: Warm,
    /// Refusals and writes that change nothing are here too: they hold only if the database confirms `base`.
    pub links: Vec<(Write, Result<Option<Commit>>)>,
    /// Of its events.
    pub bytes: usize,
    /// Hashes of the paths and subjects written. Each is in one commit at most, so a batch changes a row only once.
    touched: HashSet<u64>,
    /// A later record could split a merged node back into what it was. The batch would not see that node change, and
    /// an export since the revision in between would lack it.
    has_deleted: bool,
}

pub struct Commit {
    pub signed: Signed,
    pub event: Event,
    pub changes: Vec<Change>,
}

/// The net change to one path.
pub struct Change {
    /// The index of the last operation on the path.
    pub op: usize,
    pub before: Option<Cid>,
}

impl Chain {
    pub fn new(base: Warm) -> Self {
        Self { tip: base.clone(), base, links: Vec::new(), bytes: 0, touched: HashSet::default(), has_deleted: false }
    }

    /// An empty chain that starts where this one ends.
    pub fn successor(&self) -> Self {
        let mut tip = self.tip.clone();
        tip.trim(self.links.iter().flat_map(|(write, _)| write.paths()));
        Self::new(tip)
    }

    /// Whether `write` can be added without a load or a flush first.
    pub fn accepts(&self, write: &Write) -> bool {
        let must_wait = self.links.first().is_some_and(|(first, _)| {
            let is_full = first.alone || write.alone || self.links.len() == WRITES_MAX || self.bytes > BYTES_MAX;
            let may_split_back = self.has_deleted && write.request.ops.iter().any(|op| op.record.is_some());
            is_full
                || may_split_back
                || marks(self.touched.hasher(), &write.request.ops).any(|mark| self.touched.contains(&mark))
        });
        !must_wait && write.paths().all(|path| self.tip.tree.missing(path).is_none())
    }

    pub fn push(&mut self, write: Write) {
        let outcome = self.commit(&write.request);
        if let Ok(Some(commit)) = &outcome {
            self.bytes += commit.event.body.len();
            self.has_deleted |= write.request.ops.iter().any(|op| op.record.is_none());
            let hasher = self.touched.hasher().clone();
            self.touched.extend(marks(&hasher, &write.request.ops));
        }
        self.links.push((write, outcome));
    }

    pub fn commits(&self) -> impl DoubleEndedIterator<Item = (&[Op], &Commit)> {
        self.links
            .iter()
            .filter_map(|(write, outcome)| Some((&write.request.ops[..], outcome.as_ref().ok()?.as_ref()?)))
    }

    /// Gives each write its outcome, now that the database has confirmed them.
    pub fn answer(self) {
        let committed = |Commit { signed: Signed { head, .. }, .. }| Committed { cid: head.cid, rev: head.rev };
        for (write, outcome) in self.links {
            write.answer(outcome.map(|commit| commit.map(committed)));
        }
    }

    pub fn into_writes(self) -> Vec<Write> {
        self.links.into_iter().map(|(write, _)| write).collect()
    }

    fn commit(&mut self, request: &Request) -> Result<Option<Commit>> {
        let Warm { signer, head, tree } = &self.tip;
        let mut edit = tree.edit();
        let mut changes = apply(&mut edit, &request.ops)?;
        let left_out = changes.is_empty() && !request.ops.is_empty();
        if !left_out && request.swap_commit.is_some_and(|swap| swap != head.cid) {
            return Err(Kind::InvalidSwap.because(format!("Commit was at {}", head.cid)));
        }
        changes.retain(|change| change.before != request.ops[change.op].cid());
        if changes.is_empty() {
            return Ok(None);
        }
        let tree = edit.finish()?;
        let signed = Signed::new(&signer.did, rev_after(head.rev), &tree, &signer.key);

        let written = || changes.iter().map(|change| &request.ops[change.op]);
        let mut blocks = Vec::with_capacity(6144 + written().map(|op| op.bytes()).sum::<usize>());
        car::write_header(&mut blocks, Some(&signed.head.cid));
        car::write_block(&mut blocks, &signed.head.cid, &signed.block);
        tree.covering_proof(written().map(Op::path), |cid, node| car::write_block(&mut blocks, cid, node))?;
        let mut seen = HashSet::default();
        for record in written().filter_map(|op| op.record.as_ref()) {
            if changes.len() == 1 || seen.insert(&record.cid) {
                car::write_block(&mut blocks, &record.cid, &record.block);
            }
        }
        if blocks.len() > MAX_BLOCKS_BYTES {
            let why = format!("Too many writes: their records and proofs pass {MAX_BLOCKS_BYTES} bytes");
            return Err(Error::invalid(why));
        }

        let ops = changes.iter().zip(written());
        let ops: Vec<_> =
            ops.map(|(change, op)| firehose::Op { path: &op.path, cid: op.cid(), prev: change.before }).collect();
        let (cid, rev, previous) = (signed.head.cid, signed.head.rev, Some((head.rev, head.root)));
        let commit = firehose::Commit {
            did: &signer.did,
            cid,
            rev,
            time: jiff::Timestamp::now(),
            previous,
            ops: &ops,
            blocks: &blocks,
        };
        let event = Event::commit(signer.id, &commit);
        (self.tip.head, self.tip.tree) = (signed.head, tree);
        Ok(Some(Commit { signed, event, changes }))
    }
}

/// Applies `ops` in order, and gives one change for each path that they wrote.
fn apply(edit: &mut Edit, ops: &[Op]) -> Result<Vec<Change>> {
    let mut changes: Vec<Change> = Vec::with_capacity(ops.len());
    let mut by_path = HashMap::default();
    for (index, op) in ops.iter().enumerate() {
        let before = edit.get(&op.path)?;
        if !op.admit(before)? {
            continue;
        }
        edit.set(&op.path, op.cid())?;
        let slot = if ops.len() == 1 { 0 } else { *by_path.entry(op.path()).or_insert(changes.len()) };
        match changes.get_mut(slot) {
            Some(earlier) => earlier.op = index,
            None => changes.push(Change { op: index, before }),
        }
    }
    Ok(changes)
}

fn marks(hasher: &impl BuildHasher, ops: &[Op]) -> impl Iterator<Item = u64> {
    let subjects = ops.iter().filter_map(Op::subject).map(|subject| hasher.hash_one(subject));
    ops.iter().map(|op| hasher.hash_one(op.path())).chain(subjects)
}
