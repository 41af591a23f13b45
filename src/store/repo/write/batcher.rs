//! Group commit: which of an owner's chains go to the database together, and when.
//!
//! A statement and its flush cost as much as several writes, so one large batch beats two small ones. There is no
//! timer: a batch is whatever arrived while the last was being stored. Only a backlog that is worth a statement by
//! itself goes out beside that, on another connection, so that bulk writes and a slow disk still get several backends.
//! A chain that is a backlog by itself has a lane apart, so that small ones neither wait for it nor travel with it.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    iter,
};

use tokio::sync::oneshot;

use super::{Services, batch, chain::Chain, verdict::Verdict};
use crate::base::{db::Pipeline, runtime};

const CHAINS_MAX: usize = 256;
const BYTES_MAX: usize = 2 << 20;
/// The events of about twenty single writes.
const BACKLOG_BYTES: usize = 64 << 10;
/// One can work while the other waits for the disk.
const BULK_CONNECTIONS_MAX: usize = 2;

type Reply = oneshot::Sender<(Chain, Verdict)>;

pub struct Batcher {
    small: Lane,
    bulk: Lane,
}

impl Batcher {
    /// `cores` is the number of cores whose writes it gathers.
    pub fn new(services: Services, cores: usize) -> Self {
        Self { small: Lane::new(services, cores), bulk: Lane::new(services, cores.min(BULK_CONNECTIONS_MAX)) }
    }

    /// The chain joins the next batch, and comes back with its verdict.
    pub fn submit(&'static self, chain: Chain) -> oneshot::Receiver<(Chain, Verdict)> {
        if chain.bytes < BACKLOG_BYTES { &self.small } else { &self.bulk }.submit(chain)
    }
}

struct Lane {
    services: Services,
    /// A repository has one chain here at most, so connections run out long before memory does.
    waiting: RefCell<VecDeque<(Chain, Reply)>>,
    waiting_bytes: Cell<usize>,
    /// The connections that are not storing a batch. Each is opened when it is first needed.
    idle: RefCell<Vec<Pipeline>>,
    connections: usize,
}

impl Lane {
    fn new(services: Services, connections: usize) -> Self {
        let idle = RefCell::new(iter::repeat_with(|| Pipeline::new(services.db)).take(connections).collect());
        Self { services, waiting: RefCell::default(), waiting_bytes: Cell::new(0), idle, connections }
    }

    fn submit(&'static self, chain: Chain) -> oneshot::Receiver<(Chain, Verdict)> {
        let (reply, flushed) = oneshot::channel();
        self.waiting_bytes.update(|bytes| bytes + chain.bytes);
        self.waiting.borrow_mut().push_back((chain, reply));
        if let Some(pipeline) = self.connection_if_due() {
            // It runs after the tasks that are ready now, so their chains make the same batch.
            runtime::spawn(self.work_off(pipeline));
        }
        flushed
    }

    fn connection_if_due(&self) -> Option<Pipeline> {
        let mut idle = self.idle.borrow_mut();
        let is_worth_it = idle.len() == self.connections || self.waiting_bytes.get() >= BACKLOG_BYTES;
        idle.pop_if(|_| is_worth_it && !self.waiting.borrow().is_empty())
    }

    async fn work_off(&self, first: Pipeline) {
        let mut next = Some(first);
        while let Some(pipeline) = next {
            let (chains, replies) = self.take();
            if !chains.is_empty() {
                let verdicts = batch::flush(self.services, &pipeline, &chains).await;
                iter::zip(replies, iter::zip(chains, verdicts)).for_each(|(reply, flushed)| drop(reply.send(flushed)));
            }
            self.idle.borrow_mut().push(pipeline);
            next = self.connection_if_due();
        }
    }

    /// The batch ends with the chain that fills it.
    fn take(&self) -> (Vec<Chain>, Vec<Reply>) {
        let (mut waiting, mut bytes) = (self.waiting.borrow_mut(), 0);
        let fitting = iter::from_fn(|| {
            let (chain, reply) = waiting.pop_front_if(|_| bytes < BYTES_MAX)?;
            bytes += chain.bytes;
            Some((chain, reply))
        });
        let batch = fitting.take(CHAINS_MAX).unzip();
        self.waiting_bytes.update(|waiting| waiting - bytes);
        batch
    }
}
