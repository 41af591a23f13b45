use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use super::{Allowance, Charge, Room, shared::SharedCounters};
use crate::base::{
    config::limits::LimitSettings,
    db::Db,
    error::{Error, Result},
    log,
};

/// Nodes learn of each other's buckets by counting, so that none takes a lock that all need.
const RECOUNT: Duration = Duration::from_secs(10);
const RECOUNT_WHEN_FULL: Duration = Duration::from_secs(1);

pub(super) struct Postgres {
    db: &'static Db,
    digest_bytes: i32,
    max_buckets: i64,
    free: i64,
    counted_at: Option<Instant>,
    /// A count under way, and how many buckets were free when it began.
    counting: Option<(JoinHandle<Result<i64>>, i64)>,
}

impl Postgres {
    pub fn new(db: &'static Db, settings: &LimitSettings, room: Room) -> Self {
        let digest_bytes = room.digest_bytes() as i32;
        let max_buckets = settings.max_buckets as i64;
        Self { db, digest_bytes, max_buckets, free: 0, counted_at: None, counting: None }
    }

    /// Counting reads the whole table, so checks wait for it only when they know of no room.
    async fn reclaim(&mut self) -> Result<()> {
        let db = self.db;
        let digest_bytes = self.digest_bytes;
        let is_full = self.free <= 0;
        let pause = if is_full { RECOUNT_WHEN_FULL } else { RECOUNT };
        if self.counting.is_none() && self.counted_at.is_none_or(|at| at.elapsed() >= pause) {
            self.counted_at = Some(Instant::now());
            let count =
                async move { Ok(db.query_one("SELECT reclaim_rate_buckets($1)", &[&digest_bytes]).await?.get(0)) };
            self.counting = Some((tokio::spawn(count), self.free));
        }
        let Some((count, free_then)) = self.counting.as_mut().filter(|(count, _)| is_full || count.is_finished())
        else {
            return Ok(());
        };
        let open = count.await.map_err(Error::internal).flatten();
        let opened_since = *free_then - self.free;
        self.counting = None;
        match open {
            Ok(open) => self.free = self.max_buckets - open - opened_since,
            Err(error) if is_full => return Err(error),
            Err(error) => log::sparingly("counting rate buckets", &error),
        }
        Ok(())
    }
}

impl SharedCounters for Postgres {
    async fn charge(&mut self, charges: &[Charge]) -> Result<Vec<Allowance>> {
        self.reclaim().await?;
        let digests: Vec<_> = charges.iter().map(|charge| charge.key.digest()).collect();
        let column = |part: fn(&Charge) -> i64| charges.iter().map(part).collect::<Vec<_>>();
        let costs = column(|charge| charge.cost);
        let limits = column(|charge| charge.limit.into());
        let windows = column(|charge| charge.key.bucket.window_seconds().into());
        let sql =
            "SELECT allowed, spent, resets_in, opened FROM charge_rate_buckets($1, $2, $3, $4, $5) ORDER BY place";
        let rows = self.db.query(sql, &[&digests, &costs, &limits, &windows, &self.free]).await?;
        self.free -= rows.iter().filter(|row| row.get("opened")).count() as i64;
        Ok(rows
            .iter()
            .map(|row| Allowance::stored(row.get("allowed"), row.get("spent"), row.get("resets_in")))
            .collect())
    }
}
