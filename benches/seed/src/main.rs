//! `atoll-seed DIR` fills an empty development instance with 100,000 accounts and 10,000,000 records. Whether or not it
//! was empty, it then prints each seeded account with an access token, as a line of JSON.
//!
//! Accounts are stored as a takeover stores them, since a sign-up for each would spend an hour on hashing passwords.

mod host;
#[path = "../../load/src/records.rs"]
#[expect(dead_code, reason = "the load generator uses the rest")]
mod records;
mod repository;

use std::io::{BufWriter, Write};

use anyhow::{Context, Result, bail};
use atoll::{app::App, base::runtime, cli::environment::Sources, dev::Role};
use protocol::crypto::jwt::Type;
use serde_json::json;

fn main() -> Result<()> {
    let dir = std::env::args_os().nth(1).context("name the folder of a development instance")?;
    runtime::background()?.block_on(async {
        let node = Sources { data_dir: Some(dir.into()), env_file: None }.open(Role::Command)?;
        node.check().await?;
        let sizes = host::sizes();
        if node.app.db.query_opt("SELECT FROM accounts LIMIT 1", &[]).await?.is_none() {
            host::fill(node.app, &sizes).await?;
        }
        print_accounts(node.app, &sizes).await
    })
}

async fn print_accounts(app: &App, sizes: &[usize]) -> Result<()> {
    let sql = "SELECT did, handle, signing_key, (SELECT max(id) FROM sessions WHERE account_id = a.id)
               FROM unnest($1::text[]) WITH ORDINALITY k (handle, n) JOIN accounts a USING (handle) ORDER BY n";
    let rows = app.db.query(sql, &[&Vec::from_iter((0..sizes.len()).map(host::handle))]).await?;
    if rows.len() != sizes.len() {
        bail!("the instance has other accounts than the seeded ones");
    }
    let (mut out, now) = (BufWriter::new(std::io::stdout()), runtime::unix_seconds());
    for (n, (row, &size)) in rows.iter().zip(sizes).enumerate() {
        let (did, session): (codec::Did, i64) = (row.get::<_, &str>(0).parse()?, row.get(3));
        let claims = json!({
            "scope": "com.atproto.access", "sub": did, "aud": app.config.server.did, "sid": session,
            "iat": now, "exp": now + 24 * 3600,
        });
        let auth = format!("authorization: Bearer {}\r\n", app.accounts.tokens.sign(Type::Access, &claims));
        // Only the first accounts need a DID document.
        let key = (n < host::SET_SIZES).then(|| app.vault.open_key(row.get(2), &did)).transpose();
        let key = key?.map(|key| key.public());
        let (handle, posts) = (row.get::<_, &str>(1), repository::count(records::POST, size));
        writeln!(out, "{}", json!({ "did": did, "handle": handle, "key": key, "posts": posts, "auth": auth }))?;
    }
    Ok(out.flush()?)
}
