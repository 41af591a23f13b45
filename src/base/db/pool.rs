//! The shared pool, usable from any thread.

use std::{
    future::Future,
    ops::Deref,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError, QueueMode, Runtime};
use futures_util::TryStreamExt;
use tokio_postgres::{Row, Statement};

use super::{
    Functions, Params,
    connect::{CONNECT_TIMEOUT, Target},
    errors::{down, silent},
    pooler,
};
use crate::base::{
    config::server::DatabaseSettings,
    error::{Error, Result},
    fair::{Hold, Resource},
    metrics,
    runtime::forever,
    trace::Span,
};

/// Past the session's statement timeout, the server is taken to be frozen.
const FROZEN_AFTER: Duration = Duration::from_secs(10).saturating_add(MARGIN);
const MARGIN: Duration = Duration::from_secs(1);
const WAIT_MAX: Duration = Duration::from_secs(5);
const WAITING_MAX: usize = 50_000;

pub struct Db {
    pub functions: Functions,
    pub(super) target: Target,
    pool: Pool,
    has_own_sessions: tokio::sync::OnceCell<()>,
    /// One for each connection. Callers queue here, fairly, and so never in the pool.
    slots: &'static Resource,
}

impl Db {
    pub fn new(settings: &DatabaseSettings, read_only: bool, functions: Functions) -> Result<Self> {
        let target = Target::new(&settings.url, read_only, &functions)?;
        let session = target.session;
        let pool = Pool::builder(Manager::new(target.config.clone(), target.tls.clone()))
            .max_size(settings.pool_size)
            // The backend that worked last has the warmest caches.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(WAIT_MAX))
            .create_timeout(Some(target.patience()))
            .post_create(Hook::async_fn(move |client, _| {
                Box::pin(async move {
                    let started = tokio::time::timeout(CONNECT_TIMEOUT, client.batch_execute(session)).await;
                    started.map_err(|_| HookError::message("no answer in time"))?.map_err(HookError::Backend)
                })
            }))
            .build()
            .map_err(Error::internal)?;
        let slots = forever(Resource::new("database requests", settings.pool_size as u64, WAITING_MAX, WAIT_MAX));
        Ok(Self { functions, target, pool, has_own_sessions: Default::default(), slots })
    }

    /// Never ask for a second connection while holding one: a full pool would wait for itself.
    pub async fn conn(&self) -> Result<Conn> {
        self.has_own_sessions.get_or_try_init(|| Box::pin(pooler::refuse_shared_sessions(&self.target))).await?;
        let started = Instant::now();
        // It may well be the database that is slow, so no client is told that it is at fault.
        let slot = self.slots.take(1).await.map_err(|error| {
            metrics::pool_wait(started.elapsed());
            down().caused_by(error)
        })?;
        let object = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => down().caused_by(error),
            other => down().caused_by(other.to_string()),
        });
        metrics::pool_wait(started.elapsed());
        Ok(Conn {
            object: Some((object?, slot)),
            patience: FROZEN_AFTER,
            discard: AtomicBool::new(false),
            in_transaction: false,
        })
    }

    pub async fn begin(&self) -> Result<Tx> {
        self.begin_with("BEGIN", FROZEN_AFTER).await
    }

    /// A transaction with its own bounds on waiting for a lock and on each statement.
    pub async fn begin_within(&self, lock: Duration, statement: Duration) -> Result<Tx> {
        let (lock_ms, statement_ms) = (lock.as_millis(), statement.as_millis());
        let sql = format!("BEGIN; SET LOCAL lock_timeout = {lock_ms}; SET LOCAL statement_timeout = {statement_ms}");
        self.begin_with(&sql, statement + MARGIN).await
    }

    /// The transaction of a maintenance batch: one second for a lock, five for a statement.
    pub async fn begin_batch(&self) -> Result<Tx> {
        self.begin_within(Duration::from_secs(1), Duration::from_secs(5)).await
    }

    /// A read-only transaction whose statements all see one snapshot.
    pub async fn snapshot(&self, statement: Duration) -> Result<Tx> {
        let milliseconds = statement.as_millis();
        let sql =
            format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = {milliseconds}");
        self.begin_with(&sql, statement + MARGIN).await
    }

    async fn begin_with(&self, sql: &str, patience: Duration) -> Result<Tx> {
        let mut conn = self.conn().await?;
        conn.in_transaction = true;
        conn.batch(sql).await?;
        conn.patience = patience;
        Ok(Tx(conn))
    }

    pub async fn query(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        self.conn().await?.query(sql, params).await
    }

    pub async fn query_opt(&self, sql: &str, params: &Params<'_>) -> Result<Option<Row>> {
        self.conn().await?.query_opt(sql, params).await
    }

    pub async fn query_one(&self, sql: &str, params: &Params<'_>) -> Result<Row> {
        self.conn().await?.query_one(sql, params).await
    }

    pub async fn execute(&self, sql: &str, params: &Params<'_>) -> Result<u64> {
        self.conn().await?.execute(sql, params).await
    }
}

/// A pooled connection. Each statement is prepared once per connection.
pub struct Conn {
    object: Option<(Object, Hold)>,
    patience: Duration,
    discard: AtomicBool,
    in_transaction: bool,
}

impl Conn {
    /// The client itself, for `COPY` and row streams.
    pub fn raw(&self) -> &deadpool_postgres::ClientWrapper {
        &self.object.as_ref().expect("held until drop").0
    }

    /// Closes the connection on drop instead of reusing it, which also ends its session-level locks and settings.
    pub fn discard(&self) {
        self.discard.store(true, Relaxed);
    }

    pub async fn query(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        let statement = self.prepare(sql).await?;
        self.timed(self.raw().query(&statement, params)).await
    }

    pub async fn query_opt(&self, sql: &str, params: &Params<'_>) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.into_iter().next())
    }

    pub async fn query_one(&self, sql: &str, params: &Params<'_>) -> Result<Row> {
        self.query_opt(sql, params).await?.ok_or_else(|| Error::internal("a statement returned no row"))
    }

    /// Hands over each row as it arrives, for a result that may not fit in memory.
    pub async fn each(&self, sql: &str, params: &Params<'_>, mut each: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let statement = self.prepare(sql).await?;
        let mut rows = pin!(self.timed(self.raw().query_raw(&statement, params.iter().copied())).await?);
        while let Some(row) = self.patiently(rows.try_next()).await? {
            each(&row).inspect_err(|_| self.discard())?;
        }
        Ok(())
    }

    /// Returns the number of rows affected.
    pub async fn execute(&self, sql: &str, params: &Params<'_>) -> Result<u64> {
        let statement = self.prepare(sql).await?;
        self.timed(self.raw().execute(&statement, params)).await
    }

    /// Several statements without parameters, in one round trip.
    pub async fn batch(&self, sql: &str) -> Result<()> {
        self.timed(self.raw().batch_execute(sql)).await
    }

    async fn prepare(&self, sql: &str) -> Result<Statement> {
        self.patiently(self.raw().prepare_cached(sql)).await
    }

    async fn timed<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let (started, mut span) = (Instant::now(), Span::database("statement"));
        let result = self.patiently(work).await;
        span.fail_if(result.is_err());
        metrics::query(started.elapsed());
        result
    }

    async fn patiently<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let result = tokio::time::timeout(self.patience, work).await.inspect_err(|_| self.discard());
        let result = result.map_err(|_| silent())?.map_err(Error::from);
        // A demoted primary still answers; the next connection looks for the new one.
        result.inspect_err(|error| {
            if error.sql_state() == Some(&tokio_postgres::error::SqlState::READ_ONLY_SQL_TRANSACTION) {
                self.discard();
            }
        })
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        let Some((object, slot)) = self.object.take() else { return };
        if *self.discard.get_mut() {
            drop(Object::take(object));
        } else if self.in_transaction {
            tokio::spawn(async move {
                match tokio::time::timeout(MARGIN, object.batch_execute("ROLLBACK")).await {
                    Ok(Ok(())) => drop(object),
                    _ => drop(Object::take(object)),
                }
                drop(slot);
            });
        } else {
            // Before the slot, so that whoever gets that finds this connection.
            drop(object);
        }
    }
}

/// A transaction. Dropping it rolls it back.
pub struct Tx(Conn);

impl Tx {
    pub async fn commit(mut self) -> Result<()> {
        self.batch("COMMIT").await?;
        self.0.in_transaction = false;
        Ok(())
    }

    /// Sends one last statement together with the commit, so that the locks it takes never wait for this process.
    pub async fn commit_after(mut self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        let statement = self.prepare(sql).await?;
        let both =
            futures_util::future::try_join(self.raw().query(&statement, params), self.raw().batch_execute("COMMIT"));
        let (rows, ()) = self.timed(both).await?;
        self.0.in_transaction = false;
        Ok(rows)
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.0
    }
}
