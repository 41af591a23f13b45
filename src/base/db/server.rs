//! What the PostgreSQL server's own configuration allows, and who else uses it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::{Conn, Db};
use crate::base::config::Config;

/// How long the sessions of a node that has just stopped may linger.
const LINGER: Duration = Duration::from_secs(3);
/// One for reads, one for writes, and a share of those for bulk writes and for writes that wait for a lock.
const CONNECTIONS_PER_CORE: usize = 3;

/// The most connections that one node opens: its pool, its cores' own, and the firehose's. With one or two cores,
/// their shares come to one more.
pub fn connections_needed(config: &Config) -> usize {
    config.database.pool_size + CONNECTIONS_PER_CORE * config.server.thread_count() + 2
}

/// The lowest of the server's, the role's and the database's limits.
pub async fn connection_limit(db: &Db) -> Result<usize> {
    let sql = "SELECT least(
                   current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
                   (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user),
                   (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))";
    Ok(db.query_one(sql, &[]).await?.get::<_, i32>(0).try_into().unwrap_or(0))
}

pub async fn major_version(conn: &Conn) -> Result<u32> {
    let row = conn.query_one("SELECT current_setting('server_version_num')::int / 10000", &[]).await?;
    Ok(row.get::<_, i32>(0).unsigned_abs())
}

/// Those that are off, of the settings that a session cannot turn on for itself. Neon needs neither of the
/// first two, as its storage nodes flush each commit.
pub async fn safeguards_off(db: &Db) -> Result<Vec<String>> {
    let sql =
        "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes', 'autovacuum') AND setting = 'off'
               AND (name = 'autovacuum' OR coalesce(current_setting('neon.timeline_id', true), '') = '')";
    Ok(db.query(sql, &[]).await?.iter().map(|row| row.get(0)).collect())
}

/// Refuses a database to which a node or another command is connected. `conn` is the process's only connection.
pub async fn require_alone(conn: &Conn) -> Result<()> {
    let sql = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
               AND application_name = current_setting('application_name') AND backend_type = 'client backend' LIMIT 1";
    let started = Instant::now();
    while conn.query_opt(sql, &[]).await?.is_some() {
        if started.elapsed() > LINGER {
            bail!("a node or another command is using the database; stop it first");
        }
        tokio::time::sleep(LINGER / 30).await;
        // A transaction would otherwise keep its first view of the sessions.
        conn.batch("SELECT pg_stat_clear_snapshot()").await?;
    }
    Ok(())
}
