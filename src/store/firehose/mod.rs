//! The event log and its subscribers.
//!
//! One reader per node follows the table into a ring. A subscriber is a cursor: into the ring, or behind it, the table.

pub mod adopt;
pub mod deletions;
mod event;
pub mod frame;
mod leftovers;
pub mod lineage;
pub mod owed;
mod quota;
pub mod retention;
mod ring;
mod subscription;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

pub use event::{Commit, Event, EventKind, Hosting, Op};
pub use quota::Occupancy;
use ring::{PAGE, Page, RUN_BYTES, Ring};
pub use subscription::Subscription;
use tokio::sync::{Notify, watch};

use crate::base::{
    config,
    db::{AccountId, Conn, Db, Pipeline, Tx},
    error::Result,
    fair::Resource,
    log, runtime,
};

/// The SQL functions of this module, each after those that it calls.
pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/kind_code.sql"),
    include_str!("functions/carries_content.sql"),
    include_str!("functions/current_timeline.sql"),
    include_str!("functions/current_lineage.sql"),
    include_str!("functions/lock_event_sequence.sql"),
    include_str!("functions/append_events.sql"),
    include_str!("functions/skip_events_before.sql"),
    include_str!("functions/advance_event_sequence.sql"),
    include_str!("functions/clock_sequence.sql"),
    include_str!("functions/newest_sequence.sql"),
    include_str!("functions/is_never_committed.sql"),
    include_str!("functions/note_lost_commits.sql"),
    include_str!("functions/note_lineage.sql"),
    include_str!("functions/note_relay_cursor.sql"),
];

/// How soon commits of other nodes and of commands are noticed. Asking costs less than a `NOTIFY` in every commit.
const POLL: Duration = Duration::from_millis(25);
/// Subscribers that may read the table at once, so that replay leaves the pool to others.
const REPLAYS: u64 = 3;
/// A subscriber that waits longer for its turn is told to come again.
const REPLAY_PATIENCE: Duration = Duration::from_secs(60);

pub struct Firehose {
    pub db: &'static Db,
    settings: &'static config::firehose::FirehoseSettings,
    /// `None` while nobody listens, as the table is not followed then.
    ring: watch::Sender<Option<Ring>>,
    news: Notify,
    quota: quota::Quota,
    replays: Resource,
    closing: AtomicBool,
}

impl Firehose {
    pub fn new(settings: &'static config::firehose::FirehoseSettings, db: &'static Db) -> Self {
        let ring = watch::Sender::new(None);
        // One client may have only a part of the queue, and the quota has already admitted each subscriber.
        let replays = Resource::new("replays", REPLAYS, 2 * settings.max_connections as usize, REPLAY_PATIENCE);
        Self { db, settings, ring, news: Notify::new(), quota: quota::Quota::default(), replays, closing: false.into() }
    }

    /// Tells the reader that events were committed.
    pub fn wake(&self) {
        if self.ring.receiver_count() > 0 {
            self.news.notify_one();
        }
    }

    /// Ends every subscription.
    pub fn close(&self) {
        self.closing.store(true, Relaxed);
        self.ring.send_modify(|_| {});
    }

    pub fn occupancy(&self) -> Occupancy {
        self.quota.occupancy(self.ring.borrow().as_ref().map_or(0, |ring| ring.head))
    }

    /// Returns whether more may be waiting.
    async fn read_on(&self, db: &Pipeline, backend: &mut (i32, String)) -> Result<bool> {
        let conn = db.get().await?;
        if *backend != conn.backend {
            // After a failover, the ring may hold events that the database has lost.
            backend.clone_from(&conn.backend);
            self.ring.send_modify(|ring| *ring = ring.as_ref().map(|ring| Ring::starting_at(ring.head)));
        }
        let head = self.ring.borrow().as_ref().map(|ring| ring.head);
        let Some(head) = head else {
            let newest = Position::from_row(&db.query(POSITION, &[]).await?[0]).stored;
            self.ring.send_replace(Some(Ring::starting_at(newest)));
            return Ok(true);
        };
        let page = Page::new(&db.query(PAGE, &[&head, &(RUN_BYTES as i64)]).await?)?;
        let more = page.is_full();
        self.ring.send_if_modified(|ring| {
            ring.as_mut().is_some_and(|ring| {
                ring.push(page, self.settings.buffer_bytes);
                ring.head != head
            })
        });
        Ok(more)
    }
}

/// The node's reader. It runs on one core, for ever.
pub async fn follow(firehose: &'static Firehose) {
    let (firehose, db) = (firehose, Pipeline::new(firehose.db));
    let mut backend = Default::default();
    loop {
        if firehose.ring.receiver_count() == 0 {
            firehose.ring.send_replace(None);
            firehose.news.notified().await;
            continue;
        }
        match runtime::isolate(firehose.read_on(&db, &mut backend)).await {
            Ok(true) => {}
            Ok(false) => drop(runtime::timeout(POLL, firehose.news.notified()).await),
            Err(error) => {
                log::sparingly("following the event log", &error);
                runtime::sleep(POLL * 10).await;
            }
        }
    }
}

/// Commits `tx` with `events` as its last act.
pub async fn commit(firehose: &Firehose, tx: Tx, events: &[Event]) -> Result<()> {
    if events.is_empty() {
        return tx.commit().await;
    }
    let accounts: Vec<_> = events.iter().map(|event| event.account).collect();
    let kinds: Vec<_> = events.iter().map(|event| event.kind as i16).collect();
    let bodies: Vec<_> = events.iter().map(|event| &event.body[..]).collect();
    tx.commit_after("SELECT append_events($1, $2, $3)", &[&accounts, &kinds, &bodies]).await?;
    firehose.wake();
    Ok(())
}

/// Deletes an account's past events. The same transaction must go on to announce the deletion.
pub async fn purge(tx: &Tx, account: AccountId) -> Result<()> {
    tx.execute("DELETE FROM events WHERE account_id = $1", &[&account]).await.map(drop)
}

const POSITION: &str =
    "SELECT floor, greatest(floor, (SELECT max(seq) FROM events)) AS stored, advanced_to FROM firehose WHERE only_row";

/// Where the log starts and ends.
#[derive(Clone, Copy)]
pub struct Position {
    /// The highest sequence number that retention has deleted.
    pub floor: i64,
    /// That of the newest event, even if it has been deleted.
    pub stored: i64,
    /// The highest cursor that is not in the future.
    pub newest: i64,
}

impl Position {
    fn from_row(row: &crate::base::db::Row) -> Self {
        Self {
            floor: row.get("floor"),
            stored: row.get("stored"),
            newest: row.get::<_, i64>("stored").max(row.get("advanced_to")),
        }
    }
}

pub async fn position(conn: &Conn) -> Result<Position> {
    Ok(Position::from_row(&conn.query_one(POSITION, &[]).await?))
}

/// How long ago the first event after `cursor` was written, if there is one.
pub async fn age_of_next(conn: &Conn, cursor: i64) -> Result<Option<Duration>> {
    let sql = "SELECT extract(epoch FROM now() - created_at)::int8 FROM events WHERE seq > $1 ORDER BY seq LIMIT 1";
    Ok(conn.query_opt(sql, &[&cursor]).await?.map(|row| Duration::from_secs(row.get::<_, i64>(0).max(0) as u64)))
}
