//! Keeps development defaults, such as short passwords and mail in the log, away from a real host's database.

use anyhow::{Result, bail};
use tokio_postgres::error::SqlState;

use super::Db;
use crate::base::config::Config;

/// It is asked before migrations too, when the column or its table may not be there.
pub async fn is_marked(db: &Db) -> Result<bool> {
    match db.query_opt("SELECT FROM host h WHERE to_jsonb(h) @> '{\"production\": true}'", &[]).await {
        Err(error) if error.sql_state() == Some(&SqlState::UNDEFINED_TABLE) => Ok(false),
        other => Ok(other?.is_some()),
    }
}

pub async fn set(db: &Db, production: bool) -> Result<()> {
    db.execute("UPDATE host SET production = $1", &[&production]).await?;
    Ok(())
}

/// For `serve` and `migrate`. A read-only node writes nothing.
pub async fn note_use(db: &Db, config: &Config) -> Result<()> {
    if config.is_dev() || config.operations.read_only || is_marked(db).await? {
        return Ok(());
    }
    set(db, true).await
}

pub async fn refuse_development(db: &Db, config: &Config) -> Result<()> {
    if config.is_dev() && is_marked(db).await? {
        bail!(
            "this is a production database, and `atoll dev` and --data-dir would apply development defaults to it. \
             Use `atoll serve` and other commands without --data-dir; ATOLL_DATA_DIRECTORY names their folder"
        );
    }
    Ok(())
}
