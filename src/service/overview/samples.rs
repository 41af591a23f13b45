//! The host's history, in one row for each hour. It is worked out in the background, so no request pays for it.

use std::time::Duration;

use codec::Tid;
use jiff::{SignedDuration, Timestamp};

use crate::base::{
    db::{Conn, Db, columns::stored},
    error::Result,
    metrics,
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const KEPT: SignedDuration = SignedDuration::from_hours(32 * 24);

/// What a node has done, as its metrics count it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    writes: u64,
    errors: u64,
    refusals: u64,
}

impl Traffic {
    pub fn so_far() -> Self {
        let answered = |class| metrics::total(|all| all.http_requests_total.with_label_values(&[class]).get());
        let writes = metrics::total(|all| all.commit_batch_size.get_sample_sum() as u64);
        Self { writes, errors: answered("5xx"), refusals: answered("4xx") }
    }

    /// Adds what has happened since `before` to this hour.
    pub async fn record(self, db: &Db, before: Self) -> Result<()> {
        if self == before {
            return Ok(());
        }
        let sql = "INSERT INTO hourly_samples AS s (hour, writes, errors, refusals)
            VALUES (date_trunc('hour', now(), 'UTC'), $1, $2, $3)
            ON CONFLICT (hour) DO UPDATE SET writes = s.writes + $1, errors = s.errors + $2, refusals = s.refusals + $3";
        let [writes, errors, refusals] =
            [self.writes - before.writes, self.errors - before.errors, self.refusals - before.refusals]
                .map(u64::cast_signed);
        db.execute(sql, &[&writes, &errors, &refusals]).await.map(drop)
    }
}

/// Counts the accounts and what they store, unless some node has done so within `pause`. It reads every account.
pub async fn take_census(db: &Db, pause: Duration) -> Result<()> {
    let fresh = "SELECT FROM hourly_samples WHERE counted_at > now() - make_interval(secs => $1) LIMIT 1";
    if db.query_opt(fresh, &[&pause.as_secs_f64()]).await?.is_some() {
        return Ok(());
    }
    // A sign-up stays counted when its account is deleted.
    let sign_ups = "INSERT INTO hourly_samples AS s (hour, sign_ups)
        SELECT date_bin('1 hour', created_at, 'epoch'), count(*) FROM accounts
        WHERE created_at > $1 AND NOT pending GROUP BY 1 ORDER BY 1
        ON CONFLICT (hour) DO UPDATE SET sign_ups = excluded.sign_ups WHERE excluded.sign_ups > s.sign_ups";
    db.execute(sign_ups, &[&(Timestamp::now() - KEPT + DAY)]).await?;
    let levels = "INSERT INTO hourly_samples (hour, counted_at, accounts, active_in_hour, active_in_day, stored_bytes)
        SELECT date_trunc('hour', now(), 'UTC'), now(), count(*), count(*) FILTER (WHERE rev > $1),
            count(*) FILTER (WHERE rev > $2),
            coalesce(sum(used_bytes), 0) + (SELECT coalesce(sum(bytes), 0) FROM blob_usage)
        FROM repos
        ON CONFLICT (hour) DO UPDATE SET counted_at = excluded.counted_at, accounts = excluded.accounts,
            active_in_hour = excluded.active_in_hour, active_in_day = excluded.active_in_day,
            stored_bytes = excluded.stored_bytes";
    let [hour, day] = [HOUR, DAY].map(|span| stored(Tid::new((Timestamp::now() - span).as_microsecond() as u64, 0)));
    db.execute(levels, &[&hour, &day]).await.map(drop)
}

/// Sets the gauges from the newest census, whichever node took it.
pub async fn export_census(db: &Db) -> Result<()> {
    let sql =
        "SELECT accounts, stored_bytes FROM hourly_samples WHERE counted_at IS NOT NULL ORDER BY hour DESC LIMIT 1";
    if let Some(row) = db.query_opt(sql, &[]).await? {
        metrics::gauges().accounts.set(row.get("accounts"));
        metrics::gauges().stored_bytes.set(row.get("stored_bytes"));
    }
    Ok(())
}

pub async fn expire(db: &Db) -> Result<u64> {
    db.execute("DELETE FROM hourly_samples WHERE hour < $1", &[&(Timestamp::now() - KEPT)]).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Span {
    /// By the hour.
    Day,
    /// By the day.
    Month,
}

/// One hour or day. Its levels are those of its last census, if it had one.
pub struct Sample {
    pub start: Timestamp,
    pub sign_ups: i64,
    pub writes: i64,
    pub errors: i64,
    pub refusals: i64,
    pub accounts: Option<i64>,
    /// The accounts that wrote in the hour or day before the census.
    pub active: Option<i64>,
    pub stored_bytes: Option<i64>,
}

/// The oldest first, up to the hour or day that is under way.
pub async fn read(conn: &Conn, span: Span) -> Result<Vec<Sample>> {
    let sql = "SELECT start, sums.*, census.*
        FROM make_interval(hours => $1) step, generate_series($2::int - 1, 0, -1) back,
        LATERAL (SELECT date_bin(step, now(), 'epoch') - back * step AS start) s,
        LATERAL (
            SELECT coalesce(sum(sign_ups), 0)::int8 AS sign_ups, coalesce(sum(writes), 0)::int8 AS writes,
                coalesce(sum(errors), 0)::int8 AS errors, coalesce(sum(refusals), 0)::int8 AS refusals
            FROM hourly_samples WHERE hour >= start AND hour < start + step
        ) sums
        LEFT JOIN LATERAL (
            SELECT accounts, CASE $1 WHEN 1 THEN active_in_hour ELSE active_in_day END AS active, stored_bytes
            FROM hourly_samples WHERE hour >= start AND hour < start + step AND counted_at IS NOT NULL
            ORDER BY hour DESC LIMIT 1
        ) census ON true
        ORDER BY start";
    let (hours, steps): (i32, i32) = if span == Span::Day { (1, 24) } else { (24, 30) };
    let rows = conn.query(sql, &[&hours, &steps]).await?;
    let samples = rows.iter().map(|row| Sample {
        start: row.get("start"),
        sign_ups: row.get("sign_ups"),
        writes: row.get("writes"),
        errors: row.get("errors"),
        refusals: row.get("refusals"),
        accounts: row.get("accounts"),
        active: row.get("active"),
        stored_bytes: row.get("stored_bytes"),
    });
    Ok(samples.collect())
}
