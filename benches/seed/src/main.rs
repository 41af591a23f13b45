//! `atoll-seed DIR ACCOUNTS RECORDS [interleave]` fills an empty development instance that is not running.
//! `atoll-seed DIR` prints each of its accounts with an access token, as a line of JSON.
//!
//! Rows are copied straight into their tables, since even a transaction for each account would take many minutes.

mod host;
#[path = "../../load/src/records.rs"]
#[expect(dead_code, reason = "the load generator uses the rest")]
mod records;
mod repository;
mod rows;

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Result, bail};
use atoll::{
    app::App,
    base::runtime,
    cli::environment::Sources,
    dev::{Instance, Role},
};
use protocol::crypto::jwt::Type;
use serde_json::json;

/// A seeding that is cut short is thrown away, so it needs no durability. At this level of logging, a table that is
/// emptied and filled in one transaction is written only once.
const HASTY: &[&str] = &[
    "fsync=off",
    "full_page_writes=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_wal_size=1GB",
    "autovacuum=off",
    "maintenance_work_mem=1GB",
];

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str)).as_slice() {
        [dir] => on_instance(dir, print_accounts),
        [dir, accounts, records, rest @ ..] if matches!(rest, [] | ["interleave"]) => {
            let sizes = host::sizes(accounts.parse()?, records.parse()?)?;
            let _cluster = Instance::open(Path::new(dir), Role::Command)?.postgres_with(HASTY)?;
            on_instance(dir, async |app| Ok(host::fill(app, &sizes, !rest.is_empty()).await?))
        }
        _ => bail!("usage: atoll-seed DIR [ACCOUNTS RECORDS [interleave]]"),
    }
}

fn on_instance(dir: &str, work: impl AsyncFnOnce(&'static App) -> Result<()>) -> Result<()> {
    runtime::background()?.block_on(async {
        let node = Sources { data_dir: Some(dir.into()), env_file: None }.open(Role::Command)?;
        node.check().await?;
        work(node.app).await
    })
}

async fn print_accounts(app: &'static App) -> Result<()> {
    let sql = "SELECT did, handle, signing_key, record_count, (SELECT max(id) FROM sessions WHERE account_id = a.id)
               FROM accounts a JOIN repos USING (id) ORDER BY id";
    let rows = app.db.snapshot(rows::PATIENCE).await?.query(sql, &[]).await?;
    let (mut out, now) = (BufWriter::new(std::io::stdout()), runtime::unix_seconds());
    for (n, row) in rows.iter().enumerate() {
        let (did, session): (codec::Did, i64) = (row.get::<_, &str>("did").parse()?, row.get("max"));
        let claims = json!({
            "scope": "com.atproto.access", "sub": did, "aud": app.config.server.did, "sid": session,
            "iat": now, "exp": now + 24 * 3600,
        });
        let auth = format!("authorization: Bearer {}\r\n", app.accounts.tokens.sign(Type::Access, &claims));
        // Only the first accounts need a DID document.
        let key = (n < host::SET_SIZES).then(|| app.vault.open_key(row.get("signing_key"), &did)).transpose();
        let (key, handle) = (key?.map(|key| key.public()), row.get::<_, &str>("handle"));
        let posts = repository::count(records::POST, row.get::<_, i64>("record_count").try_into()?);
        writeln!(out, "{}", json!({ "did": did, "handle": handle, "key": key, "posts": posts, "auth": auth }))?;
    }
    Ok(out.flush()?)
}
