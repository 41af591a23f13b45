//! Two nodes write one repository, against tables in memory that may give any verdict at any time.

mod tables;

use std::{
    rc::Rc,
    sync::LazyLock,
    time::{Duration, Instant},
};

use codec::{Cid, Nsid, Tid, cbor};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use protocol::crypto::{Curve, SigningKey};
use tables::{Records, Tables};
use tokio::sync::oneshot;

use super::{
    Committed, Now, Op, Record, Request, Write,
    chain::Chain,
    verdict::Verdict,
    warm::{Signer, Warm},
    writer::{Step, Writer},
};
use crate::base::{
    db::{AccountId, SessionId},
    error::{Error, Kind, Result},
};

const COLLECTION: &str = "app.bsky.graph.follow";
/// The layer of each key, in key order. High keys lie side by side, so that one can take the gap that another left.
const LAYERS: [u8; 10] = [0, 1, 1, 2, 0, 2, 1, 2, 0, 1];
const REFUSED: &str = "refused";
const UNKNOWN: &str = "it may have been stored";

static PATHS: LazyLock<[String; LAYERS.len()]> = LazyLock::new(|| {
    std::array::from_fn(|key| {
        (0..).map(|n| format!("{COLLECTION}/{key}-{n}")).find(|path| mst::layer_of(path) == LAYERS[key]).unwrap()
    })
});

/// An operation, on the key of this index.
#[derive(Clone, Copy, Debug)]
enum Intent {
    Create(usize),
    Put(usize),
    Delete(usize),
    /// A create that replaces the older follows of the one subject.
    Follow(usize),
}

/// What the database does with a step.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Luck {
    Fine,
    Stale,
    Locked,
    Refused,
    Down,
    /// The connection breaks after the commit, and nobody can find out.
    DownAfterCommit,
}

#[derive(Clone, Debug)]
enum Action {
    Arrive(Vec<Intent>),
    SignAhead,
    FinishStep(Luck),
    Wait { seconds: u64 },
}

struct Sent {
    node: usize,
    intents: Vec<Intent>,
    answer: oneshot::Receiver<Result<Option<Committed>>>,
    /// Once its chain is stored: what it must be told.
    due: Option<Result<Option<Cid>, Kind>>,
    was_refused_alone: bool,
}

struct Node {
    writer: Writer,
    /// `None` until the writer is started.
    step: Option<Step>,
}

struct World {
    signer: Rc<Signer>,
    tables: Tables,
    /// The records as a plain map has them, if it takes each stored write in turn.
    model: Records,
    /// The CID that each write gives a follow.
    follows: Vec<Cid>,
    nodes: [Node; 2],
    lock_holder: Option<usize>,
    /// A write's index here is also its session's id, by which it is known in a chain.
    sent: Vec<Sent>,
    now: Now,
}

fn record(write: usize, follows: bool) -> Record {
    let mut block = Vec::new();
    let mut fields = cbor::Writer::new(&mut block);
    fields.map(1 + usize::from(follows)).text("write").int(write as i64);
    if follows {
        fields.text("subject").text("did:web:bob.test");
    }
    Record::new(&COLLECTION.parse().unwrap(), block).unwrap()
}

impl Intent {
    fn op(self, write: usize) -> Op {
        let collection: Nsid = COLLECTION.parse().unwrap();
        let rkey = |key: usize| PATHS[key][COLLECTION.len() + 1..].parse().unwrap();
        match self {
            Self::Create(key) => Op::create(&collection, &rkey(key), record(write, false)),
            Self::Put(key) => Op::set(&collection, &rkey(key), Some(record(write, false))),
            Self::Delete(key) => Op::set(&collection, &rkey(key), None),
            Self::Follow(key) => Op::create(&collection, &rkey(key), record(write, true)).superseding(),
        }
    }

    fn apply(self, write: usize, records: &mut Records) -> Result<(), Kind> {
        let (Self::Create(key) | Self::Put(key) | Self::Delete(key) | Self::Follow(key)) = self;
        let path = PATHS[key].clone();
        match self {
            Self::Create(_) | Self::Follow(_) if records.contains_key(&path) => return Err(Kind::InvalidRequest),
            Self::Delete(_) => records.remove(&path),
            _ => records.insert(path, record(write, matches!(self, Self::Follow(_))).cid()),
        };
        Ok(())
    }
}

impl World {
    fn new(present: [bool; LAYERS.len()]) -> Self {
        let key = SigningKey::from_secret(Curve::K256, &[7; 32]).unwrap();
        let signer = Rc::new(Signer {
            id: AccountId(1),
            did: "did:web:alice.test".parse().unwrap(),
            sealed_key: Vec::new(),
            key,
        });
        let paths = PATHS.iter().zip(present).filter(|(_, present)| *present);
        let model: Records = paths.map(|(path, _)| (path.clone(), Cid::of_cbor(path.as_bytes()))).collect();
        let now = Now { instant: Instant::now(), tid: Tid::new(1 << 50, 0) };
        Self {
            signer,
            tables: Tables::new(&model, now.tid),
            model,
            follows: Vec::new(),
            nodes: [(); 2].map(|()| Node { writer: Writer::new(None), step: None }),
            lock_holder: None,
            sent: Vec::new(),
            now,
        }
    }

    fn act(&mut self, node: usize, action: Action) {
        match action {
            Action::Arrive(intents) => self.arrive(node, intents),
            Action::SignAhead => self.nodes[node].writer.sign_ahead(self.now),
            Action::FinishStep(luck) => self.finish_step(node, luck),
            // The time of day stands still, so revisions have to rise by themselves.
            Action::Wait { seconds } => self.now.instant += Duration::from_secs(seconds),
        }
    }

    fn arrive(&mut self, node: usize, intents: Vec<Intent>) {
        let id = self.sent.len();
        let ops = intents.iter().map(|intent| intent.op(id)).collect();
        self.follows.push(record(id, true).cid());
        let request =
            Request { did: self.signer.did.clone(), session_id: Some(SessionId(id as i64)), swap_commit: None, ops };
        let (reply, answer) = oneshot::channel();
        self.sent.push(Sent { node, intents, answer, due: None, was_refused_alone: false });

        let Node { writer, step } = &mut self.nodes[node];
        if let Some(Step::Done(warm)) = step.take_if(|step| matches!(step, Step::Done(_))) {
            *writer = Writer::new(warm);
        }
        let deadline = self.now.instant + Duration::from_secs(10);
        writer.push(Write {
            request,
            reply,
            bytes: 1,
            room: crate::base::fair::memory::nothing(),
            deadline,
            alone: false,
        });
    }

    /// Does what `Driver::run` does with one step.
    fn finish_step(&mut self, node: usize, luck: Luck) {
        let now = self.now;
        let next = match self.nodes[node].step.take() {
            Some(Step::Flush(chain)) => {
                let verdict = self.flush(node, &chain, luck);
                self.nodes[node].writer.on_verdict(chain, verdict, now)
            }
            step => {
                let writer = &mut self.nodes[node].writer;
                match step {
                    None | Some(Step::Pause(_)) => writer.start(now),
                    Some(step @ (Step::Done(_) | Step::Flush(_))) => step,
                    _ if luck == Luck::Down => writer.on_error(&Error::unavailable("down"), now),
                    Some(Step::Lock(_)) => writer.on_lock(self.lock_holder.is_none() && luck != Luck::Locked),
                    Some(Step::Read(_, Some(cached))) if cached.head.cid == self.tables.head.cid => {
                        writer.on_read(cached, now)
                    }
                    Some(Step::Read(path, _)) => {
                        let blocks = self.tables.around(&path, u8::MAX).collect();
                        writer.on_read(Warm::new(self.signer.clone(), self.tables.head, &path, &blocks).unwrap(), now)
                    }
                    Some(Step::Load(warm, _)) if warm.head.cid != self.tables.head.cid => writer.on_moved(now),
                    Some(Step::Load(mut warm, lacking)) => {
                        let blocks = lacking.iter().flat_map(|node| self.tables.around(&node.path, node.layer));
                        warm.add(&lacking, &blocks.collect()).unwrap();
                        writer.on_loaded(warm, now)
                    }
                }
            }
        };
        self.nodes[node].step = Some(next);
        self.lock_holder = self.nodes.iter().position(|node| node.writer.holds_lock());
    }

    fn flush(&mut self, node: usize, chain: &Chain, luck: Luck) -> Verdict {
        let ids: Vec<_> = chain.links.iter().map(|(write, _)| write.request.session_id.unwrap().0 as usize).collect();
        match luck {
            Luck::Stale => return Verdict::Stale,
            Luck::Locked => return Verdict::Locked,
            Luck::Down => return Verdict::Failed(Error::unavailable("down")),
            Luck::Refused => {
                self.sent[ids[0]].was_refused_alone |= ids.len() == 1;
                return Verdict::Refused(Kind::RepoQuotaExceeded.because(REFUSED));
            }
            _ if self.lock_holder.is_some_and(|holder| holder != node) => return Verdict::Locked,
            Luck::Fine | Luck::DownAfterCommit => {}
        }
        let verdict = self.tables.write(chain);
        if !matches!(verdict, Verdict::Stored) {
            return verdict;
        }
        for (id, (write, result)) in ids.into_iter().zip(&chain.links) {
            assert!(self.sent[id].due.is_none(), "write {id} was applied twice");
            let was_overtaken = self.sent[id..].iter().any(|later| later.node == node && later.due.is_some());
            assert!(!was_overtaken, "write {id} was applied after a later one");

            let mut after = self.model.clone();
            let applied = self.sent[id].intents.iter().try_for_each(|intent| intent.apply(id, &mut after));
            // The deletes that the writer added may remove nothing but older follows.
            for op in &write.request.ops[self.sent[id].intents.len()..] {
                if self.model.get(op.path()).is_some_and(|cid| self.follows.contains(cid)) {
                    after.remove(op.path());
                }
            }
            let head = result.as_ref().ok().and_then(Option::as_ref).map(|commit| commit.signed.head);
            assert_eq!(
                head.is_some(),
                applied.is_ok() && after != self.model,
                "write {id} commits if it changes anything"
            );
            if let Some(head) = head {
                self.tables.remember(head, &after);
                self.model = after;
            }
            self.sent[id].due = Some(applied.map(|()| head.map(|head| head.cid)));
        }
        self.tables.check(&self.model);
        if luck == Luck::Fine { Verdict::Stored } else { Verdict::Failed(Error::unavailable(UNKNOWN)) }
    }

    /// Once the database behaves, every write has its answer within a few steps, and the answer is true.
    fn settle(mut self) {
        for _ in 0..20 * (self.sent.len() + 1) {
            self.finish_step(0, Luck::Fine);
            self.finish_step(1, Luck::Fine);
        }
        assert!(self.nodes.iter().all(|node| matches!(node.step, Some(Step::Done(_)))), "a writer never finished");
        for (id, mut sent) in self.sent.into_iter().enumerate() {
            match (sent.answer.try_recv().unwrap_or_else(|_| panic!("write {id} has no answer")), sent.due) {
                (Err(error), _) if error.message() == UNKNOWN => {}
                (answer, Some(due)) => {
                    let answer = answer.map(|commit| commit.map(|commit| commit.cid)).map_err(|error| error.kind());
                    assert_eq!(answer, due, "the answer to write {id}");
                }
                (Err(error), None) if error.message() == REFUSED => {
                    assert!(sent.was_refused_alone, "write {id} was refused for another's fault");
                }
                (Err(error), None) if error.kind() == Kind::ServiceUnavailable => {}
                (_, None) => panic!("write {id} got an answer that the database never confirmed"),
            }
        }
    }
}

fn action() -> impl Strategy<Value = Action> {
    let key = || 0..LAYERS.len();
    let intent = prop_oneof![
        1 => key().prop_map(Intent::Create),
        3 => key().prop_map(Intent::Put),
        4 => key().prop_map(Intent::Delete),
    ];
    let mishap = prop::sample::select(&[Luck::Stale, Luck::Locked, Luck::Refused, Luck::Down, Luck::DownAfterCommit]);
    prop_oneof![
        12 => intent.clone().prop_map(|intent| Action::Arrive(vec![intent])),
        2 => vec(intent, 0..4).prop_map(Action::Arrive),
        2 => key().prop_map(|key| Action::Arrive(vec![Intent::Follow(key)])),
        4 => Just(Action::SignAhead),
        14 => Just(Action::FinishStep(Luck::Fine)),
        4 => mishap.prop_map(Action::FinishStep),
        1 => (0..8_u64).prop_map(|seconds| Action::Wait { seconds }),
    ]
}

#[test]
fn a_node_that_goes_and_comes_back_within_a_chain_is_exported_since_the_commit_in_between() {
    use Intent::{Create, Delete};
    for (keys, intents) in
        [(&[0][..], [Create(4), Create(1)]), (&[0, 1, 4], [Delete(1), Create(2)]), (&[1, 3, 4], [Delete(3), Delete(4)])]
    {
        let mut world = World::new(std::array::from_fn(|key| keys.contains(&key)));
        intents.into_iter().for_each(|intent| world.arrive(0, vec![intent]));
        world.settle();
    }
}

/// Has each of `nodes` take some `writes` at once. Counts the chains that they sign, and the steps that read or lock.
fn round(world: &mut World, nodes: &[usize], writes: usize) -> (usize, usize) {
    let mut chains = 0;
    let mut precautions = 0;
    for &node in nodes {
        (0..writes).for_each(|key| world.arrive(node, vec![Intent::Put(key)]));
    }
    for &node in nodes.iter().cycle().take(40) {
        chains += usize::from(matches!(world.nodes[node].step, Some(Step::Flush(_))));
        precautions += usize::from(matches!(world.nodes[node].step, Some(Step::Read(..) | Step::Lock(_))));
        world.finish_step(node, Luck::Fine);
    }
    (chains, precautions)
}

#[test]
fn rival_nodes_sign_little_in_vain_and_trust_their_caches_again_once_alone() {
    let mut world = World::new([true; LAYERS.len()]);
    let in_turn: usize = (0..100).map(|n| round(&mut world, &[n % 2], 1).0).sum();
    assert!(in_turn <= 102, "{in_turn} chains for 100 writes in turn");
    let pairs: usize = (0..100).map(|_| round(&mut world, &[0, 1], 1).0).sum();
    assert!(pairs <= 300, "{pairs} chains for 200 writes in pairs");
    let bursts: usize = (0..100).map(|_| round(&mut world, &[0, 1], 8).0).sum();
    assert!(bursts <= 220, "{bursts} chains for 200 bursts in pairs");
    (0..30).for_each(|_| _ = round(&mut world, &[0], 1));
    assert_eq!(round(&mut world, &[0], 1), (1, 0));
    world.settle();
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_the_verdicts_each_write_is_answered_once_and_applied_at_most_once_in_order(
        present: [bool; LAYERS.len()],
        actions in vec((prop::bool::weighted(0.25), action()), 0..80),
    ) {
        let mut world = World::new(present);
        actions.into_iter().for_each(|(on_second_node, action)| world.act(on_second_node.into(), action));
        world.settle();
    }
}
