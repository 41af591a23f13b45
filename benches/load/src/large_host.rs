//! The host of 100,000 accounts and 10,000,000 records. Seeding it takes minutes, so it is kept for later runs.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Result;
use crate::data::Account;
use crate::disk::remove;
use crate::http::{Host, JSON, text};
use crate::instance::{Instance, output};
use crate::servers::{Program, Server, Settings, free_port};
use crate::stand_in::StandIn;

pub const ROOM: (&str, &str) = ("ATOLL_REPO_MAX_ACCOUNT_BLOCKS", "10000000");
pub const SETTINGS: Settings = &[ROOM];
/// Holds the port, which is part of the host's identity, and the schema's hash. It is written last.
const MANIFEST: &str = "seeded.json";

/// The least that a worker can be told to keep is an hour, so here history is born older than that.
const AGE_HISTORY: &str = "
    ALTER TABLE events ALTER created_at SET DEFAULT clock_timestamp() - interval '2 hours';
    ALTER TABLE commits ALTER created_at SET DEFAULT now() - interval '2 hours'";

/// The folder of the seeded host, and its port. It is made anew if the binary's schema has changed.
pub async fn seeded(program: &Program, seeder: &Path, cache: &Path, stand_in: &StandIn) -> Result<(PathBuf, u16)> {
    let (seed, empty, port) = (cache.join("seed-large"), cache.join("empty"), free_port()?);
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
    accounts(&server, seeder, stand_in).await?;
    instance(&server)?.sql("VACUUM ANALYZE").await?;
    drop(server);
    fs::write(seed.join(MANIFEST), serde_json::to_vec(&(port, schema))?)?;
    Ok((seed, port))
}

/// The small accounts, the largest, one of a tenth of its size, and then the crowd. An empty host is seeded first.
pub async fn accounts(server: &Server, seeder: &Path, stand_in: &StandIn) -> Result<Vec<Account>> {
    let mut command = instance(server)?.beside(seeder);
    command.arg(&instance(server)?.dir).stderr(std::io::stderr());
    let (directory, mut accounts) = (Host(stand_in.url.replace("http://", "")), Vec::new());
    for line in output(command).await?.lines() {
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

fn instance(server: &Server) -> Result<&Instance> {
    Ok(server.instance.as_ref().ok_or("only Atoll can be seeded in bulk")?)
}

async fn schema_hash(instance: &Instance) -> Result<u64> {
    let (dump, mut hasher) = (output(instance.client("pg_dump", &["--schema-only"])).await?, DefaultHasher::new());
    // Lines that start with a backslash hold a random key.
    dump.lines().filter(|line| !line.starts_with('\\')).for_each(|line| line.hash(&mut hasher));
    Ok(hasher.finish())
}
