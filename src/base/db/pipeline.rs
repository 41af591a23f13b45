//! A connection that a core drives itself. Statements sent together travel together; keep slow ones off it.

use std::{
    cell::RefCell,
    future::Future,
    rc::Rc,
    time::{Duration, Instant},
};

use futures_util::future::{AbortHandle, abortable};
use tokio_postgres::{Client, Row, Statement, error::SqlState};

use super::{Db, Params, connect::CONNECT_TIMEOUT, errors::silent};
use crate::base::{
    error::{Error, Result},
    metrics, runtime,
    trace::Span,
};

/// Hot statements are planned once, maybe while their tables are empty, and must still be probes when they are full.
const HOT_SESSION: &str = "
    SET statement_timeout = '7s'; SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_memoize = off; SET enable_material = off;
    SELECT pg_backend_pid(), backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid();";
const REPLY_TIMEOUT: Duration = Duration::from_secs(8);
/// Callers within this time of a failed attempt share its error, so that an outage is not met with a queue of dials.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Connects when first used, and again after a failure.
pub struct Pipeline {
    db: &'static Db,
    current: RefCell<Option<Rc<Pipelined>>>,
    last_failure: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Pipeline {
    pub fn new(db: &'static Db) -> Self {
        Self { db, current: RefCell::default(), last_failure: tokio::sync::Mutex::default() }
    }

    pub async fn get(&self) -> Result<Rc<Pipelined>> {
        match self.open() {
            Some(open) => Ok(open),
            None => Box::pin(self.reconnect()).await,
        }
    }

    pub async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        let conn = self.get().await?;
        let statement = conn.prepare(sql).await?;
        conn.timed(conn.client.query(&statement, params)).await
    }

    fn open(&self) -> Option<Rc<Pipelined>> {
        self.current.borrow().clone().filter(|conn| !conn.driver.is_aborted() && !conn.client.is_closed())
    }

    async fn reconnect(&self) -> Result<Rc<Pipelined>> {
        let mut last_failure = self.last_failure.lock().await;
        if let Some(open) = self.open() {
            return Ok(open);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(at, _)| at.elapsed() < RETRY_PAUSE) {
            return Err(error.clone());
        }
        let conn = Pipelined::connect(self.db).await.map(Rc::new);
        *last_failure = conn.as_ref().err().map(|error| (Instant::now(), error.clone()));
        *self.current.borrow_mut() = conn.clone().ok();
        conn
    }
}

/// One live connection of a `Pipeline`.
pub struct Pipelined {
    pub client: Client,
    /// The backend's `pid` and, as text, its `backend_start`: together they name it in `pg_stat_activity`.
    pub backend: (i32, String),
    statements: RefCell<foldhash::HashMap<*const str, Statement>>,
    driver: AbortHandle,
}

impl Pipelined {
    async fn connect(db: &Db) -> Result<Self> {
        let (client, driver) = db.target.connect_on_core().await?;
        let (driver, handle) = abortable(driver);
        runtime::spawn(async move { driver.await.unwrap_or_default() });
        let mut conn = Self { client, backend: Default::default(), statements: RefCell::default(), driver: handle };
        let set_up = [db.target.session, HOT_SESSION].concat();
        let replies = runtime::timeout(CONNECT_TIMEOUT, conn.client.simple_query(&set_up)).await;
        let backend = replies.map_err(|_| silent())??.iter().rev().find_map(|reply| match reply {
            tokio_postgres::SimpleQueryMessage::Row(row) => Some((row.get(0)?.parse().ok()?, row.get(1)?.to_owned())),
            _ => None,
        });
        conn.backend = backend.ok_or_else(|| Error::internal("the backend is missing from pg_stat_activity"))?;
        Ok(conn)
    }

    pub async fn prepare(&self, sql: &'static str) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(&std::ptr::from_ref(sql)) {
            return Ok(statement.clone());
        }
        let statement = Box::pin(self.timed(self.client.prepare(sql))).await?;
        self.statements.borrow_mut().insert(sql, statement.clone());
        Ok(statement)
    }

    /// Counts `work` as one query, and closes the connection if the server goes silent or stops being the primary.
    pub async fn timed<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let (started, mut span) = (Instant::now(), Span::database("statement"));
        let result = runtime::timeout(REPLY_TIMEOUT, work).await.inspect_err(|_| self.close());
        span.fail_if(!matches!(result, Ok(Ok(_))));
        metrics::query(started.elapsed());
        result.map_err(|_| silent())?.map_err(|error| {
            if error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION) {
                self.close();
            }
            error.into()
        })
    }

    pub fn close(&self) {
        self.driver.abort();
    }
}

impl Drop for Pipelined {
    fn drop(&mut self) {
        self.close();
    }
}
