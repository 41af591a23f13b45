//! The database that a backup is restored into.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::{
    base::db::{Conn, Db, Functions, Tx, migrations, server},
    store::blob::awaited,
};

/// Refuses a database that holds anything which a restore would destroy. `conn` is the process's only connection.
pub(super) async fn check(conn: &Conn, schema: &str) -> Result<()> {
    let here: Option<String> = conn.query_one("SELECT current_schema()::text", &[]).await?.get(0);
    if here.as_deref() != Some(schema) {
        bail!("the backup is of the schema {schema}, which must come first in search_path");
    }
    let sql = "SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT relispartition
                   AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')";
    let rows = conn.query(sql, &[]).await?;
    let tables: Vec<&str> = rows.iter().map(|row| row.get(0)).collect();
    if !migrations::is_being_restored(conn).await? {
        if tables.contains(&"accounts") && conn.query_opt("SELECT FROM accounts LIMIT 1", &[]).await?.is_some() {
            bail!("the database holds accounts; restore into an empty one");
        }
        if let Some(table) = tables.iter().find(|table| !migrations::creates_table(table)) {
            bail!("the database has a table that is not Atoll's ({table}); restore into an empty one");
        }
    }
    server::require_alone(conn).await
}

/// From here until `release`, no node starts on the database, and another restore may start over.
pub(super) async fn claim(db: &Db) -> Result<()> {
    let tx = db.begin_within(Duration::from_secs(5), Duration::from_secs(600)).await?;
    Functions::drop_all(&tx).await?;
    tx.batch(include_str!("clear.sql")).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn release(tx: &Tx) -> Result<()> {
    Ok(tx.batch("DROP TABLE unfinished_restore").await?)
}

/// Whether an earlier restore has brought back the database, and not yet every blob.
pub(super) async fn awaits_blobs(conn: &Conn) -> Result<bool> {
    let has_table = conn.query_one("SELECT to_regclass('awaited_blobs') IS NOT NULL AS found", &[]).await?.get("found");
    Ok(has_table && !migrations::is_being_restored(conn).await? && awaited::count(conn).await? > 0)
}
