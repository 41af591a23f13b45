//! The schema's history, embedded in the binary.

use std::time::Duration;

use tokio_postgres::error::SqlState;

use super::{AdvisoryLock, Conn, Db};
use crate::error::{Error, Result};

const OLDEST_POSTGRES: i32 = 150_000;
/// A migration that starts with this line removes something that earlier releases use, so they refuse to run on it.
const CONTRACTS: &str = "-- contracts";

macro_rules! migrations {
    ($($name:literal,)+) => { &[$(($name, include_str!(concat!("../../migrations/", $name, ".sql")))),+] };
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
];

pub const LATEST: i32 = MIGRATIONS.len() as i32;

/// Applies what is missing, all or nothing, and returns the names. Concurrent runs take turns.
pub async fn migrate(db: &Db) -> Result<Vec<&'static str>> {
    let hour = Duration::from_secs(3600);
    let tx = db.begin_within(hour, hour).await?;
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&(AdvisoryLock::Migrations as i64)]).await?;
    tx.batch(
        "CREATE TABLE IF NOT EXISTS schema_migrations (
            version int PRIMARY KEY, name text NOT NULL, contracts bool NOT NULL,
            applied_at timestamptz NOT NULL DEFAULT now())",
    )
    .await?;
    let mut applied = Vec::new();
    for (version, &(name, sql)) in (1..=LATEST).zip(MIGRATIONS).skip(version(&tx).await? as usize) {
        tx.batch(sql).await.map_err(|error| Error::invalid(format!("migration {name} failed")).caused_by(error))?;
        let record = "INSERT INTO schema_migrations (version, name, contracts) VALUES ($1, $2, $3)";
        tx.execute(record, &[&version, &name, &sql.starts_with(CONTRACTS)]).await?;
        applied.push(name);
    }
    tx.commit().await.map(|()| applied)
}

/// Refuses a schema that this binary cannot run on.
pub async fn check(db: &Db) -> Result<()> {
    if is_being_restored(&db.conn().await?).await? {
        return Err(Error::invalid("a restore into this database is unfinished: repeat `atoll backup restore`"));
    }
    let version = match version(&db.conn().await?).await {
        Err(error) if error.sql_state() == Some(&SqlState::UNDEFINED_TABLE) => 0,
        other => other?,
    };
    if version < LATEST {
        let problem = format!("the database has schema version {version} and needs {LATEST}: run `atoll migrate`");
        return Err(Error::invalid(problem));
    }
    Ok(())
}

pub async fn is_being_restored(conn: &Conn) -> Result<bool> {
    Ok(conn.query_one("SELECT to_regclass('unfinished_restore') IS NOT NULL", &[]).await?.get(0))
}

/// Whether a table of this name is Atoll's.
pub fn creates_table(name: &str) -> bool {
    name == "schema_migrations" || MIGRATIONS.iter().any(|(_, sql)| sql.contains(&format!("TABLE {name} (")))
}

async fn version(conn: &Conn) -> Result<i32> {
    let sql = "SELECT coalesce(max(version), 0), coalesce(max(version) FILTER (WHERE contracts), 0),
                      current_setting('server_version_num')::int, current_setting('server_encoding')
               FROM schema_migrations";
    let row = conn.query_one(sql, &[]).await?;
    let needed: i32 = row.get(1);
    if row.get::<_, i32>(2) < OLDEST_POSTGRES || row.get::<_, &str>(3) != "UTF8" {
        return Err(Error::invalid("Atoll needs PostgreSQL 15 or later, and a database with the UTF8 encoding"));
    }
    if needed > LATEST {
        return Err(Error::invalid(format!(
            "this release knows schema version {LATEST}, and the database needs one that knows {needed}: upgrade Atoll"
        )));
    }
    Ok(row.get(0))
}
