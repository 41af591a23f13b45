use std::time::{Duration, Instant};

use super::{Charge, Verdict, shared::Store};
use crate::{config::limits::Limits, db::Db, error::Result};

/// Nodes learn of each other's buckets by counting, so that none takes a lock that all need.
const RECOUNT: Duration = Duration::from_secs(10);
const RECOUNT_WHEN_FULL: Duration = Duration::from_secs(1);

pub(super) struct Postgres {
    db: &'static Db,
    max_buckets: i64,
    room: i64,
    counted_at: Option<Instant>,
}

impl Postgres {
    pub fn new(db: &'static Db, settings: &Limits) -> Self {
        Self { db, max_buckets: settings.max_buckets as i64, room: 0, counted_at: None }
    }

    async fn reclaim(&mut self) -> Result<()> {
        let pause = if self.room > 0 { RECOUNT } else { RECOUNT_WHEN_FULL };
        if self.counted_at.is_none_or(|at| at.elapsed() >= pause) {
            self.counted_at = Some(Instant::now());
            self.room =
                self.max_buckets - self.db.query_one("SELECT reclaim_rate_buckets()", &[]).await?.get::<_, i64>(0);
        }
        Ok(())
    }
}

impl Store for Postgres {
    async fn charge(&mut self, charges: &[Charge]) -> Result<Vec<Verdict>> {
        self.reclaim().await?;
        let digests: Vec<_> = charges.iter().map(|charge| charge.key.digest().to_vec()).collect();
        let column = |part: fn(&Charge) -> i64| charges.iter().map(part).collect::<Vec<_>>();
        let (costs, limits) = (column(|charge| charge.cost), column(|charge| charge.limit.into()));
        let windows = column(|charge| charge.key.bucket.window_seconds().into());
        let sql =
            "SELECT allowed, spent, resets_in, opened FROM charge_rate_buckets($1, $2, $3, $4, $5) ORDER BY place";
        let rows = self.db.query(sql, &[&digests, &costs, &limits, &windows, &self.room]).await?;
        self.room -= rows.iter().filter(|row| row.get(3)).count() as i64;
        Ok(rows.iter().map(|row| Verdict::stored(row.get(0), row.get(1), row.get(2))).collect())
    }
}
