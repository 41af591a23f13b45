//! The schema's history, embedded in the binary.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use data_encoding::HEXLOWER;
use protocol::crypto;
use tokio_postgres::error::SqlState;

use super::{AdvisoryLock, Conn, Db};
use crate::base::error;

const OLDEST_POSTGRES: i32 = 150_000;
/// A migration that starts with this line removes something that earlier releases use, so they refuse to run on it.
const CONTRACTS: &str = "-- contracts";

macro_rules! migrations {
    ($($name:literal,)+) => { &[$(($name, include_str!(concat!("../../../migrations/", $name, ".sql")))),+] };
}

/// A migration's version is its place in this list, from 1.
const MIGRATIONS: &[(&str, &str)] = migrations![
    "0001_host",
    "0002_accounts",
    "0003_repositories",
    "0004_firehose",
    "0005_blobs",
    "0006_identity",
    "0007_mail",
    "0008_moderation",
    "0009_oauth",
    "0010_second_factors",
    "0011_rate_limits",
    "0012_function_sets",
    "0013_crash_recovery",
    "0014_production_mark",
    "0015_upkeep",
    "0016_blob_store_owners",
    "0017_newest_first",
    "0018_certificates",
    "0019_relay_refusals",
    "0020_form_results",
    "0021_staff",
    "0022_account_refusals",
    "0023_abuse_control",
    "0024_security_mail",
    "0025_moves",
    "0026_console",
    "0027_backups",
    "0028_takeover",
    "0029_blob_releasers",
    "0030_compressed_events",
];

pub const LATEST: i32 = MIGRATIONS.len() as i32;
const HOUR: Duration = Duration::from_secs(3600);

/// Applies the migrations that are missing and installs the SQL functions, all or nothing. Returns the names of the
/// migrations. Concurrent runs take turns.
pub async fn migrate(db: &Db) -> Result<Vec<&'static str>> {
    let (deadline, mut pause) = (Instant::now() + HOUR, Duration::from_secs(1));
    loop {
        match try_to_migrate(db).await {
            Err(error) if sql_state(&error) == Some(&SqlState::LOCK_NOT_AVAILABLE) && Instant::now() < deadline => {
                tracing::warn!("a table is in use, as during a backup; trying to migrate again in {pause:?}");
                tokio::time::sleep(pause).await;
                pause = (2 * pause).min(Duration::from_secs(60));
            }
            outcome => return outcome,
        }
    }
}

fn sql_state(error: &anyhow::Error) -> Option<&SqlState> {
    error.downcast_ref().and_then(error::Error::sql_state)
}

async fn try_to_migrate(db: &Db) -> Result<Vec<&'static str>> {
    let tx = db.begin_within(HOUR, HOUR).await?;
    // This session began before its functions were there, so it may not have noted the lineage.
    tx.discard();
    // A migration outlives every set of functions, so it must not see one.
    tx.batch("RESET search_path").await?;
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&(AdvisoryLock::Migrations as i64)]).await?;
    // While this waits for a table, so do all the nodes behind it. Autovacuum gives way after one second.
    tx.batch("SET LOCAL lock_timeout = '2s'").await?;
    tx.batch(
        "CREATE TABLE IF NOT EXISTS schema_migrations (
            version int PRIMARY KEY, name text NOT NULL, contracts bool NOT NULL,
            applied_at timestamptz NOT NULL DEFAULT now())",
    )
    .await?;
    let mut applied = Vec::new();
    for (version, &(name, sql)) in (1..=LATEST).zip(MIGRATIONS).skip(history(&tx).await?.version as usize) {
        let runnable = adapt(&tx, sql).await?;
        tx.batch(&runnable).await.map_err(|error| anyhow!(error).context(format!("migration {name} failed")))?;
        let record = "INSERT INTO schema_migrations (version, name, contracts) VALUES ($1, $2, $3)";
        tx.execute(record, &[&version, &name, &sql.starts_with(CONTRACTS)]).await?;
        applied.push(name);
    }
    let record =
        "UPDATE schema_migrations SET checksum = ($1::text[])[version] WHERE checksum IS NULL AND version <= $2";
    tx.execute(record, &[&checksums(), &LATEST]).await?;
    db.functions.install(&tx, &history(&tx).await?).await?;
    tx.commit().await?;
    Ok(applied)
}

/// Migration 4 asks for the timeline, and can no longer be edited. A server that hides it gets an empty lineage instead.
async fn adapt(tx: &Conn, sql: &str) -> Result<String> {
    const ASKS: &str = "DEFAULT current_lineage()";
    if sql.contains(ASKS) && tx.batch("SAVEPOINT timeline; SELECT pg_walfile_name(pg_current_wal_lsn())").await.is_err()
    {
        tx.batch("ROLLBACK TO timeline").await?;
        return Ok(sql.replace(ASKS, "DEFAULT ''"));
    }
    Ok(sql.to_owned())
}

/// Refuses a schema that this binary cannot run on.
pub async fn check(db: &Db) -> Result<()> {
    let conn = db.conn().await?;
    if is_being_restored(&conn).await? {
        bail!("a restore into this database is unfinished: repeat `atoll backup restore`");
    }
    let version = match history(&conn).await {
        Err(error) if sql_state(&error) == Some(&SqlState::UNDEFINED_TABLE) => 0,
        other => other?.version,
    };
    if version < LATEST {
        let problem = format!("the database has schema version {version} and needs {LATEST}: run `atoll migrate`");
        bail!(problem);
    }
    db.functions.check(&conn).await
}

pub async fn is_being_restored(conn: &Conn) -> Result<bool> {
    Ok(conn.query_one("SELECT to_regclass('unfinished_restore') IS NOT NULL", &[]).await?.get(0))
}

/// Whether a table of this name is Atoll's.
pub fn creates_table(name: &str) -> bool {
    name == "schema_migrations" || MIGRATIONS.iter().any(|(_, sql)| sql.contains(&format!("TABLE {name} (")))
}

/// How far the database has been migrated, perhaps by a later release.
pub(super) struct History {
    pub version: i32,
    /// The last migration that contracted. A release that does not know it cannot run.
    pub needed: i32,
}

/// Refuses a server or a history that this release can neither run on nor migrate.
async fn history(conn: &Conn) -> Result<History> {
    let sql = "SELECT coalesce(max(version), 0) AS version,
                      coalesce(max(version) FILTER (WHERE contracts), 0) AS needed,
                      current_setting('server_version_num')::int AS postgres,
                      current_setting('server_encoding') AS encoding
               FROM schema_migrations";
    let row = conn.query_one(sql, &[]).await?;
    let needed: i32 = row.get("needed");
    if row.get::<_, i32>("postgres") < OLDEST_POSTGRES || row.get::<_, &str>("encoding") != "UTF8" {
        bail!("Atoll needs PostgreSQL 15 or later, and a database with the UTF8 encoding");
    }
    if needed > LATEST {
        bail!(
            "this release knows schema version {LATEST}, and the database needs one that knows {needed}: upgrade Atoll"
        );
    }
    refuse_changed(conn).await?;
    Ok(History { version: row.get("version"), needed })
}

async fn refuse_changed(conn: &Conn) -> Result<()> {
    // The column is read through JSON because a database of 0.1.0 has yet to get it.
    let sql = "SELECT name FROM schema_migrations m WHERE to_jsonb(m) ->> 'checksum' <> ($1::text[])[version]
               ORDER BY version LIMIT 1";
    let Some(changed) = conn.query_opt(sql, &[&checksums()]).await? else { return Ok(()) };
    Err(anyhow!(
        "migration {} has changed since it was applied to this database: run the build that applied it, or a later \
         release",
        changed.get::<_, &str>("name")
    ))
}

fn checksums() -> Vec<String> {
    MIGRATIONS.iter().map(|(_, sql)| HEXLOWER.encode(&crypto::sha256(sql.as_bytes()))).collect()
}
