//! One subscriber's cursor. Replay and live delivery are the same loop.

use std::{net::IpAddr, sync::atomic::Ordering::Relaxed, time::Duration};

use bytes::Bytes;
use tokio::sync::watch;

use super::{Firehose, PAGE, Page, RUN_BYTES, Ring, frame, position, quota::Seat};
use crate::base::{
    error::{Error, Result},
    fair::{Client, memory},
    runtime,
};

/// How long a subscriber pauses when there is no memory for its next event.
const CROWDED_PAUSE: Duration = Duration::from_secs(1);

pub struct Subscription {
    firehose: &'static Firehose,
    ring: watch::Receiver<Option<Ring>>,
    seat: Seat,
    client: Client,
    cursor: i64,
    /// The ring may hold withdrawn frames until it has caught up with the log as it was at the handshake.
    trusted_from: i64,
    outdated: bool,
    /// The cursor before the last messages, if those are parts of the ring.
    lent_after: Option<i64>,
}

impl Subscription {
    /// `None` if the cursor is in the future. Without a cursor, every event committed after this call is delivered.
    pub async fn open(
        firehose: &'static Firehose,
        cursor: Option<i64>,
        network: IpAddr,
        exempt: bool,
    ) -> Result<Option<Self>> {
        let seat = firehose.quota.reserve(firehose.settings, network, exempt)?;
        let conn = firehose.db.conn().await?;
        let log = position(&conn).await?;
        let start = match cursor {
            None => log.stored,
            Some(cursor) if cursor > log.newest => return Ok(None),
            Some(cursor) => {
                let sql = "SELECT skip_events_before($1, now() - $2::float8 * interval '1s')";
                conn.query_one(sql, &[&cursor.max(log.floor), &firehose.settings.replay.as_secs_f64()]).await?.get(0)
            }
        };
        let outdated = cursor.is_some_and(|cursor| cursor > 0 && cursor < start);
        let ring = firehose.ring.subscribe();
        firehose.wake();
        let client = Client::current();
        Ok(Some(Self {
            firehose,
            ring,
            seat,
            client,
            cursor: start,
            trusted_from: log.stored,
            outdated,
            lent_after: None,
        }))
    }

    /// Sequence numbers that exist and have not been handed out.
    pub fn lag(&self) -> i64 {
        self.ring.borrow().as_ref().map_or(0, |ring| ring.head - self.cursor)
    }

    /// Whether the node needs the memory of the last messages back.
    pub fn is_recalled(&self) -> bool {
        self.lent_after.zip(self.ring.borrow().as_ref()).is_some_and(|(seq, ring)| seq < ring.leftovers.recalled_to)
    }

    pub fn is_closing(&self) -> bool {
        self.firehose.closing.load(Relaxed)
    }

    /// Waits for messages and adds them to `out`. Returns false when the server is stopping. Safe to cancel.
    pub async fn next(&mut self, out: &mut Vec<Bytes>) -> Result<bool> {
        self.seat.subscriber.connected.store(true, Relaxed);
        self.seat.subscriber.cursor.store(self.cursor, Relaxed);
        self.lent_after = None;
        if std::mem::take(&mut self.outdated) {
            out.push(frame::outdated_cursor());
            return Ok(true);
        }
        let closing = &self.firehose.closing;
        let wanted = self.trusted_from.max(self.cursor + 1);
        let base = {
            let has_news =
                |ring: &Option<Ring>| closing.load(Relaxed) || ring.as_ref().is_some_and(|ring| ring.head >= wanted);
            let ring = self.ring.wait_for(has_news).await.map_err(Error::internal)?;
            let Some(ring) = ring.as_ref().filter(|_| !closing.load(Relaxed)) else { return Ok(false) };
            if self.cursor >= ring.base {
                self.lent_after = Some(self.cursor);
                self.cursor = ring.read(self.cursor, |messages| out.push(messages));
                return Ok(true);
            }
            ring.base
        };
        Box::pin(self.client.scope(self.replay(base, out))).await.map(|()| true)
    }

    /// Takes a page from the table, all of whose events up to `base` are committed.
    async fn replay(&mut self, base: i64, out: &mut Vec<Bytes>) -> Result<()> {
        let turn = self.firehose.replays.take(1).await?;
        let (bytes, room) = memory::piece(RUN_BYTES as u64);
        // A page ends with the event that takes it past its limit.
        let (db, cursor, limit) = (self.firehose.db, self.cursor, (bytes * 3 / 4) as i64);
        // The connection yields a few kilobytes at a time. This runs beside it, so that the core is woken only once.
        let reading = async move {
            let page = Page::new(&db.query(PAGE, &[&cursor, &limit]).await?);
            drop(turn);
            page.map(|page| (page, room))
        };
        let (page, mut room) = tokio::spawn(self.client.scope(reading)).await.map_err(Error::internal)??;
        let size = page.run.bytes.len() as u64;
        room.shrink_to(size);
        if memory::fit(&mut room, size).is_err() {
            drop((page, room));
            runtime::sleep(CROWDED_PAUSE).await;
            return Ok(());
        }
        if page.floor > self.cursor {
            out.push(frame::outdated_cursor());
        }
        self.cursor = page.run.last().unwrap_or(base.max(page.floor));
        out.push(memory::attach(page.run.bytes, room));
        Ok(())
    }
}
