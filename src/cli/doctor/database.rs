use anyhow::Result;

use super::Diagnosis;
use crate::{
    app::App,
    base::db::{key_check, migrations, production, server},
    recovery::backup::{Programs, Versions},
};

const CHECK_DATABASE: &str = "Check that PostgreSQL 15 or later is running, and that DATABASE_URL names a UTF8 database \
                              in it which this user owns.";

pub async fn reach(app: &App) -> Diagnosis {
    if let Err(error) = app.db.conn().await {
        return Diagnosis::failed(error, CHECK_DATABASE);
    }
    if let Err(error) = production::refuse_development(app.db, app.config).await {
        return Diagnosis::failed(error, "Leave out --data-dir.");
    }
    let detail = format!("It has schema version {}.", migrations::LATEST);
    Diagnosis::of(migrations::check(app.db).await, detail, "Run `atoll migrate`, with the release that serves.")
}

pub async fn connections(app: &App) -> Diagnosis {
    let (needed, allowed) = match server::connection_limit(app.db).await {
        Ok(allowed) => (server::connections_needed(app.config), allowed),
        Err(error) => return Diagnosis::failed(error, CHECK_DATABASE),
    };
    let figures = format!("Each node may open {needed} connections, and PostgreSQL allows {allowed}.");
    let fix = "Raise max_connections, or the limit of the role or database, or lower POOL_SIZE or ATOLL_THREADS.";
    if needed <= allowed { Diagnosis::ok(figures) } else { Diagnosis::failed(figures, fix) }
}

pub async fn durability(app: &App) -> Diagnosis {
    let off = match server::safeguards_off(app.db).await {
        Ok(off) => off,
        Err(error) => return Diagnosis::failed(error, CHECK_DATABASE),
    };
    let fix = format!("Turn on {} in postgresql.conf, and reload it.", off.join(" and "));
    let is_off = |name: &str| off.iter().any(|off| off == name);
    if is_off("fsync") {
        Diagnosis::failed("fsync is off, so a power cut can lose acknowledged writes.", fix)
    } else if is_off("full_page_writes") {
        Diagnosis::warning("full_page_writes is off, which is safe only where the file system never tears a page.", fix)
    } else if is_off("autovacuum") {
        Diagnosis::warning("autovacuum is off, so tables will swell.", fix)
    } else {
        Diagnosis::ok("Commits are flushed before they are acknowledged.")
    }
}

pub async fn keys(app: &App) -> Diagnosis {
    let fix = "Restore ATOLL_KEY_ENCRYPTION_KEY from the backup of this host's settings.";
    Diagnosis::of(key_check::verify(app.db, app.vault).await, "The key-encryption key fits the database.", fix)
}

/// Only a warning, as the host may be backed up from another machine or by other means.
pub async fn backups(app: &App) -> Diagnosis {
    let find = async || -> Result<String> {
        let programs = Programs::of(app.config, &app.db.conn().await?).await?;
        let server = programs.server;
        let dumper = programs.dumper()?;
        let loader = programs.loader(Versions { server, pg_dump: dumper.version })?;
        Ok(format!("pg_dump {} and pg_restore {} suit PostgreSQL {server}.", dumper.version, loader.version))
    };
    let fix = "Install the client programs of the server's major version. `atoll backup` needs them.";
    find().await.map_or_else(|problem| Diagnosis::warning(problem, fix), Diagnosis::ok)
}
