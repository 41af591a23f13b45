//! Hot reads. Those of one kind that wait together on a core go out as one statement.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    marker::PhantomData,
    rc::Rc,
    time::Duration,
};

use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio_postgres::{Row, types::ToSql};

use super::{Db, Params, Pipeline};
use crate::{
    error::{Error, Kind, Result},
    runtime,
};

const BATCH_MAX: usize = 256;
const WAITING_MAX: usize = 20_000;

pub type Rows = SmallVec<[Row; 1]>;

/// A statement that answers many keys at once. Declare it as a `static`.
///
/// Each part of the key arrives as an array parameter, and the first column of each row is the ordinal of the key
/// that it answers: `SELECT k.n, ... FROM unnest($1::text[], $2::int8[]) WITH ORDINALITY k(a, b, n), LATERAL ...`.
///
/// Reach each table through `LATERAL (SELECT ... OFFSET 0)`. A plain join that was planned while its table was small
/// goes on reading all of it once it is large.
pub struct Lookup<K> {
    sql: &'static str,
    key: PhantomData<fn(K)>,
}

impl<K> Lookup<K> {
    pub const fn new(sql: &'static str) -> Self {
        Self { sql, key: PhantomData }
    }
}

/// A tuple of owned SQL values.
pub trait LookupKey: Sized + 'static {
    fn columns(keys: &[Self]) -> Vec<Box<dyn ToSql + Sync + '_>>;
}

macro_rules! lookup_keys {
    ($(($($part:ident $index:tt),+))+) => {$(
        impl<$($part: ToSql + Sync + 'static),+> LookupKey for ($($part,)+) {
            fn columns(keys: &[Self]) -> Vec<Box<dyn ToSql + Sync + '_>> {
                vec![$(Box::new(keys.iter().map(|key| &key.$index).collect::<Vec<_>>())),+]
            }
        }
    )+};
}

lookup_keys! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// A core's connection for reads.
pub struct Reads {
    pipeline: Pipeline,
    queues: RefCell<foldhash::HashMap<*const str, Rc<dyn Any>>>,
}

struct Queue<K> {
    waiting: RefCell<Vec<(K, oneshot::Sender<Result<Rows>>)>>,
    draining: Cell<bool>,
}

impl Reads {
    pub fn new(db: &'static Db) -> Self {
        Self { pipeline: Pipeline::new(db), queues: RefCell::default() }
    }

    /// One statement by itself, pipelined with whatever else the core is asking.
    pub async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        self.pipeline.query(sql, params).await
    }

    /// The bounded readiness query. It does not wait for the pool, so a busy node still answers.
    pub async fn ping(&'static self) -> Result<()> {
        static PING: Lookup<(bool,)> = Lookup::new("SELECT n FROM unnest($1::bool[]) WITH ORDINALITY k (key, n)");
        let answer = runtime::timeout(Duration::from_secs(3), self.lookup(&PING, (true,))).await;
        answer.map_err(|_| super::errors::silent())?.map(drop)
    }

    /// The rows for `key`. It joins only a statement not yet sent, so it sees every commit made before the call.
    pub async fn lookup<K: LookupKey>(&'static self, lookup: &'static Lookup<K>, key: K) -> Result<Rows> {
        let queue = self.queue::<K>(lookup.sql);
        if queue.waiting.borrow().len() >= WAITING_MAX {
            return Err(Error::unavailable("The server is overloaded; try again shortly"));
        }
        let (reply, rows) = oneshot::channel();
        queue.waiting.borrow_mut().push((key, reply));
        if !queue.draining.replace(true) {
            // A new task runs after the requests that are already runnable, so they make this batch too.
            runtime::spawn(self.drain(lookup.sql, queue));
        }
        rows.await.map_err(Error::internal)?
    }

    fn queue<K: 'static>(&self, sql: &'static str) -> Rc<Queue<K>> {
        let new = || Rc::new(Queue::<K> { waiting: RefCell::default(), draining: Cell::new(false) }) as Rc<dyn Any>;
        let queue = self.queues.borrow_mut().entry(sql).or_insert_with(new).clone();
        queue.downcast().expect("a statement has one key type")
    }

    async fn drain<K: LookupKey>(&self, sql: &'static str, queue: Rc<Queue<K>>) {
        loop {
            let count = queue.waiting.borrow().len().min(BATCH_MAX);
            if count == 0 {
                return queue.draining.set(false);
            }
            let (keys, replies): (Vec<_>, Vec<_>) = queue.waiting.borrow_mut().drain(..count).unzip();
            match runtime::isolate(self.answer(sql, &keys)).await {
                Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, rows)| drop(reply.send(Ok(rows)))),
                Err(error) if error.kind() == Kind::ServiceUnavailable => {
                    replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone()))));
                }
                // One key may be at fault, and its neighbours must not pay for it.
                Err(_) => {
                    for (key, reply) in keys.chunks(1).zip(replies) {
                        let answers = Box::pin(runtime::isolate(self.answer(sql, key))).await;
                        drop(reply.send(answers.map(|mut answers| answers.remove(0))));
                    }
                }
            }
        }
    }

    async fn answer<K: LookupKey>(&self, sql: &'static str, keys: &[K]) -> Result<Vec<Rows>> {
        let columns = K::columns(keys);
        let params: SmallVec<[_; 6]> = columns.iter().map(|column| &**column).collect();
        let mut answers: Vec<Rows> = keys.iter().map(|_| Rows::new()).collect();
        for row in self.pipeline.query(sql, &params).await? {
            answers[row.try_get::<_, i64>(0)? as usize - 1].push(row);
        }
        Ok(answers)
    }
}
