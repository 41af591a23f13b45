//! The host of very many accounts and records. Seeding it takes minutes, so it is kept for later runs.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::Result;
use crate::data::Account;
use crate::disk::remove;
use crate::http::{Host, JSON, text};
use crate::instance::{Instance, output};
use crate::process::free_port;
use crate::servers::{Program, Server, Settings};
use crate::stand_in::StandIn;

pub const ROOM: (&str, &str) = ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", "10000000");
pub const SETTINGS: Settings = &[ROOM];
/// Holds the port, which is part of the host's identity, and the schema's hash. It is written last.
const MANIFEST: &str = "seeded.json";

/// The least that a worker can be told to keep is an hour, so here history is born older than that.
const AGE_HISTORY: &str = "
    ALTER TABLE events ALTER created_at SET DEFAULT clock_timestamp() - interval '2 hours';
    ALTER TABLE commits ALTER created_at SET DEFAULT now() - interval '2 hours'";

#[derive(clap::Args)]
pub struct Shape {
    /// The large host's number of accounts.
    #[arg(long, requires = "large", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(20_000..))]
    accounts: u32,
    /// Its number of records: at least 1,164,000, and one more for each account.
    #[arg(long, requires = "large", default_value_t = 10_000_000)]
    records: u32,
    /// Scatter each repository's records and tree nodes over their tables, as years of writes would.
    #[arg(long, requires = "large")]
    interleave: bool,
    /// Limit PostgreSQL's `shared_buffers` on the large host.
    #[arg(long, requires = "large", value_name = "MB", value_parser = clap::value_parser!(u32).range(16..))]
    pub shared_buffers: Option<u32>,
}

impl Shape {
    /// What the seeder is told.
    fn arguments(&self) -> Vec<String> {
        let numbers = [self.accounts, self.records].map(|number| number.to_string());
        numbers.into_iter().chain(self.interleave.then(|| "interleave".to_owned())).collect()
    }
}

/// The folder of the seeded host, and its port. It is made anew if the binary's schema has changed.
pub async fn seeded(
    program: &Program,
    seeder: &Path,
    shape: &Shape,
    cache: &Path,
    stand_in: &StandIn,
) -> Result<(PathBuf, u16)> {
    let seed = cache.join(format!("seed-large-{}", shape.arguments().join("-")));
    let (empty, port) = (cache.join("empty"), free_port()?);
    remove(&empty)?;
    let schema = schema_hash(instance(&program.start(&empty, port, stand_in, SETTINGS).await?)?).await?;
    remove(&empty)?;
    let kept = fs::read(seed.join(MANIFEST)).ok().and_then(|text| serde_json::from_slice::<(u16, u64)>(&text).ok());
    if let Some((port, _)) = kept.filter(|&(_, kept)| kept == schema) {
        return Ok((seed, port));
    }
    eprintln!("seeding the large host once, in {}", seed.display());
    remove(&seed)?;
    let server = program.start(&seed, port, stand_in, SETTINGS).await?;
    instance(&server)?.sql(AGE_HISTORY).await?;
    let mut fill = seeder_on(&server, seeder)?;
    fill.args(shape.arguments());
    // The seeder starts PostgreSQL itself, with parameters for bulk loading.
    drop(server);
    output(fill).await?;
    let server = program.start(&seed, port, stand_in, SETTINGS).await?;
    instance(&server)?.sql("VACUUM ANALYZE").await?;
    drop(server);
    fs::write(seed.join(MANIFEST), serde_json::to_vec(&(port, schema))?)?;
    Ok((seed, port))
}

/// The small accounts, the largest, one of a tenth of its size, and then the crowd.
pub async fn accounts(server: &Server, seeder: &Path, stand_in: &StandIn) -> Result<Vec<Account>> {
    let (directory, mut accounts) = (Host(stand_in.url.replace("http://", "")), Vec::new());
    for line in output(seeder_on(server, seeder)?).await?.lines() {
        let account: Value = serde_json::from_str(line)?;
        if !account["key"].is_null() {
            let operation = json!({
                "alsoKnownAs": [format!("at://{}", text(&account, "handle")?)],
                "verificationMethods": { "atproto": account["key"] },
                "services": { "atproto_pds": { "type": "AtprotoPersonalDataServer", "endpoint": server.host.url() } },
            });
            let path = format!("/{}", text(&account, "did")?);
            directory.fetch(&directory.post(&path, "", JSON, operation.to_string().as_bytes())).await?;
        }
        accounts.push(serde_json::from_value(account)?);
    }
    Ok(accounts)
}

/// How large the database is, and how much of it PostgreSQL can hold.
pub async fn describe(server: &Server) -> Result<String> {
    let sql = "SELECT format('the database has %s, and shared_buffers is %s',
                   pg_size_pretty(pg_database_size(current_database())), current_setting('shared_buffers'))";
    instance(server)?.sql(sql).await
}

fn seeder_on(server: &Server, seeder: &Path) -> Result<Command> {
    let mut command = instance(server)?.beside(seeder);
    command.arg(&instance(server)?.dir).stderr(std::io::stderr());
    Ok(command)
}

fn instance(server: &Server) -> Result<&Instance> {
    Ok(server.instance.as_ref().ok_or("only Atoll can be seeded in bulk")?)
}

async fn schema_hash(instance: &Instance) -> Result<u64> {
    let (dump, mut hasher) = (output(instance.client("pg_dump", &["--schema-only"])).await?, DefaultHasher::new());
    // Lines that start with a backslash hold a random key.
    dump.lines().filter(|line| !line.starts_with('\\')).for_each(|line| line.hash(&mut hasher));
    Ok(hasher.finish())
}
