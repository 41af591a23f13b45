//! A chain is a run of writes to one repository that are signed one on top of another and stored together.
//!
//! Each commit builds on the one before it. If it also waited for that one to reach the disk, a repository could take
//! only one write per flush. So the writer signs on top of commits that are not stored yet. Say that the head is H and
//! writes A, B and C are waiting: it signs A on H, B on A and C on B, and asks the database to store all three if the
//! head is still H. Each keeps its own commit and event, but a tree node that all three changed is written once.

use std::{collections::BTreeMap, hash::BuildHasher};

use codec::{Cid, Tid, car};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use mst::{Edit, Tree};
use protocol::commit::{Signed, next_rev};

use super::{Committed, MAX_BLOCKS_BYTES, Op, Request, Write, warm::Warm};
use crate::{
    base::error::{Error, Kind, Result},
    store::firehose::{self, Event},
};

/// These bound the time for which one repository holds its core, and its share of a batch.
pub const WRITES_MAX: usize = 64;
const BYTES_MAX: usize = 512 << 10;

pub struct Chain {
    /// The repository before the first write.
    pub base: Warm,
    /// The repository after the last write.
    pub tip: Warm,
    /// Each write with its result. Those that were refused or changed nothing wait for the database too, as they
    /// were judged against `base`, which another node may have left behind.
    pub links: Vec<(Write, Result<Option<NewCommit>>)>,
    /// The size of its events.
    pub bytes: usize,
    /// Hashes of the paths and subjects written. Each is in one commit at most, because one statement cannot change a
    /// row twice, and looks for duplicates only among the records that are already stored.
    touched: HashSet<u64>,
    /// The trees before and after each commit that may have brought back a node of `base`.
    splits: Vec<[Tree; 2]>,
}

pub struct NewCommit {
    pub signed: Signed,
    pub event: Event,
    pub changes: Vec<Change>,
}

/// The net change to one path.
pub struct Change {
    /// The index of the last operation on the path.
    pub op: usize,
    /// The record that was there before the commit.
    pub before: Option<Cid>,
}

impl Chain {
    pub fn new(base: Warm) -> Self {
        Self { tip: base.clone(), base, links: Vec::new(), bytes: 0, touched: HashSet::default(), splits: Vec::new() }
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
            is_full || marks(self.touched.hasher(), &write.request.ops).any(|mark| self.touched.contains(&mark))
        });
        !must_wait && write.paths().all(|path| self.tip.tree.missing(path).is_none())
    }

    pub fn push(&mut self, write: Write, now: Tid) {
        let result = self.commit(&write.request, now);
        if let Ok(Some(commit)) = &result {
            self.bytes += commit.event.body.len();
            let hasher = self.touched.hasher().clone();
            self.touched.extend(marks(&hasher, &write.request.ops));
        }
        self.links.push((write, result));
    }

    pub fn commits(&self) -> impl DoubleEndedIterator<Item = (&[Op], &NewCommit)> {
        self.links.iter().filter_map(|(write, result)| Some((&write.request.ops[..], result.as_ref().ok()?.as_ref()?)))
    }

    /// Gives each node whose row must be written, once.
    ///
    /// Those are the nodes that differ between `base` and `tip`, and the nodes that went away and came back. Say that a
    /// leaf holds `a`, one commit adds `c` to it, and the next adds `b` on a higher layer, which splits `c` off again.
    /// The leaf is what it was, but whoever has the revision in between lacks it. So its row needs the new revision,
    /// or an export `since` that one would leave it out.
    pub fn node_changes<'a>(&'a self, mut each: impl FnMut(mst::Change<'a>)) -> Result<()> {
        let mut came_back = BTreeMap::new();
        for [before, after] in &self.splits {
            after.diff(before, |change| _ = came_back.insert(change.position, change.after))?;
        }
        self.tip.tree.diff(&self.base.tree, |change| {
            came_back.remove(&change.position);
            each(change);
        })?;
        for (position, block) in came_back.into_iter().filter(|(_, block)| block.is_some()) {
            each(mst::Change { position, before: block, after: block });
        }
        Ok(())
    }

    /// Gives each write its result, now that the database has confirmed them.
    pub fn answer(self) {
        let committed = |NewCommit { signed: Signed { head, .. }, .. }| Committed { cid: head.cid, rev: head.rev };
        for (write, result) in self.links {
            write.answer(result.map(|commit| commit.map(committed)));
        }
    }

    pub fn into_writes(self) -> Vec<Write> {
        self.links.into_iter().map(|(write, _)| write).collect()
    }

    fn commit(&mut self, request: &Request, now: Tid) -> Result<Option<NewCommit>> {
        let Warm { signer, head, tree, .. } = &self.tip;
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
        let signed = Signed::new(&signer.did, next_rev(head.rev, now), &tree, &signer.key);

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
        let commit = firehose::Commit {
            did: &signer.did,
            cid: signed.head.cid,
            rev: signed.head.rev,
            time: Timestamp::from_microsecond(now.unix_micros().cast_signed()).map_err(Error::internal)?,
            previous: Some((head.rev, head.root)),
            ops: &ops,
            blocks: &blocks,
        };
        let event = Event::commit(signer.id, &commit);
        let is_first = head.cid == self.base.head.cid;
        if !is_first && changes.iter().any(|change| may_split_back(&request.ops[change.op], change.before)) {
            self.splits.push([self.tip.tree.clone(), tree.clone()]);
        }
        self.tip.head = signed.head;
        self.tip.tree = tree;
        Ok(Some(NewCommit { signed, event, changes }))
    }
}

/// Whether `op` can take keys out of a node, and so turn it back into what it was earlier in the chain. A delete can,
/// and so can a new key above the leaves, which splits the nodes below it. Any other write leaves its own record in
/// or under every node that it changes, so most commits need no closer look.
fn may_split_back(op: &Op, before: Option<Cid>) -> bool {
    op.record.is_none() || before.is_none() && mst::layer_of(&op.path) > 0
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

/// What `ops` add to `Chain::touched`.
fn marks(hasher: &impl BuildHasher, ops: &[Op]) -> impl Iterator<Item = u64> {
    let subjects = ops.iter().filter_map(Op::subject).map(|subject| hasher.hash_one(subject));
    ops.iter().map(|op| hasher.hash_one(op.path())).chain(subjects)
}
