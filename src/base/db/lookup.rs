//! Hot reads. Those of one kind that wait together on a core go out as one statement.

use std::{any::Any, cell::RefCell, iter, marker::PhantomData, time::Duration};

use smallvec::SmallVec;
use tokio::sync::oneshot;
use tokio_postgres::{Row, types::ToSql};

use super::{Db, Params, Pipeline};
use crate::base::{
    error::{Error, Kind, Result},
    runtime::{self, Asker, Batches},
    trace::Span,
};

const BATCH_MAX: usize = 256;
const BATCH_BYTES_MAX: usize = 16 << 20;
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
    batch_max: usize,
    key: PhantomData<fn(K)>,
}

impl<K> Lookup<K> {
    pub const fn new(sql: &'static str) -> Self {
        Self { sql, batch_max: BATCH_MAX, key: PhantomData }
    }

    /// For a statement that may return as much as `bytes` for one key. Fewer keys then go out together.
    pub const fn of_up_to(bytes: usize, sql: &'static str) -> Self {
        let fitting = BATCH_BYTES_MAX.div_ceil(bytes);
        Self { batch_max: if fitting < BATCH_MAX { fitting } else { BATCH_MAX }, ..Self::new(sql) }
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
    /// The `Asker` of each statement that has been used.
    queues: RefCell<foldhash::HashMap<*const str, Box<dyn Any>>>,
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
        let _span = Span::database("probe");
        let rows = self.ask(lookup, key);
        let rows = rows.ok_or_else(|| Error::unavailable("The server is overloaded; try again shortly"))?;
        rows.await.map_err(Error::internal)?
    }

    fn ask<K: LookupKey>(&'static self, lookup: &Lookup<K>, key: K) -> Option<oneshot::Receiver<Result<Rows>>> {
        let sql = lookup.sql;
        let mut queues = self.queues.borrow_mut();
        let queue = queues.entry(sql).or_insert_with(|| {
            let (asker, batches) = runtime::batches(WAITING_MAX, lookup.batch_max);
            runtime::spawn(self.serve::<K>(sql, batches));
            Box::new(asker)
        });
        queue.downcast_ref::<Asker<K, Result<Rows>>>().expect("a statement has one key type").ask(key)
    }

    async fn serve<K: LookupKey>(&self, sql: &'static str, mut batches: Batches<K, Result<Rows>>) {
        while let Some((keys, mut replies)) = batches.next().await {
            match runtime::isolate(self.answer(sql, &keys)).await {
                Ok(answers) => replies.send(answers.into_iter().map(Ok)),
                Err(error) if error.kind() == Kind::ServiceUnavailable => {
                    replies.send(iter::repeat_with(|| Err(error.clone())));
                }
                // One key may be at fault, and its neighbours must not pay for it.
                Err(_) => {
                    for key in keys.chunks(1) {
                        let answers = Box::pin(runtime::isolate(self.answer(sql, key))).await;
                        replies.send_first(1, [answers.map(|mut answers| answers.remove(0))]);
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
