//! PostgreSQL as people really run it: its URLs, its TLS, and the services and poolers built on it.

mod services;
mod tls;
mod urls;

use std::process::Command;

use crate::harness::*;

/// Runs a query with the `psql` of the server that `sql` is on.
fn psql(sql: &Sql, url: &str, query: &str) -> Output {
    let programs: String = sql.value("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]);
    let (mut command, home) = (Command::new(format!("{programs}/psql")), scratch());
    command.env_clear().env("HOME", home.path()).args(["-XwAt", "--dbname", url, "--command", query]);
    run(command, "")
}

#[track_caller]
fn back_up(pds: &Pds, folder: &std::path::Path) -> Value {
    pds.cli(&["backup", "create", folder.join("backup").to_str().unwrap()]).ok()
}
