//! Deletions and takedowns, recorded beside the backups so that a restore does not undo them.
//!
//! They are found in the firehose and the audit log, so recording them costs a write nothing. Repeating one is harmless.

use std::pin::pin;

use anyhow::{Context, Result};
use codec::Did;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use protocol::crypto::random;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Archive, Claim, PARALLEL, Secrets, cipher, place::collect, register};
use crate::{
    base::{config::backups::Destination, db::Conn},
    store::{
        Stores,
        firehose::deletions::{self, Deletion},
    },
};

const FOLDER: &str = "erased/";
/// An audit entry bears the time at which its transaction began, and may appear this much later.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);
const FILE_DELETIONS: usize = 50_000;
const OPERATIONS: [&str; 9] = [
    "atoll.accounts.takedown",
    "atoll.accounts.restore",
    "atoll.records.takedown",
    "atoll.records.restore",
    "atoll.blobs.takedown",
    "atoll.blobs.restore",
    "atoll.blobs.block",
    "atoll.blobs.unblock",
    "atoll.blobs.purge",
];

/// One file.
#[derive(Serialize, Deserialize)]
pub(super) struct Erasures {
    pub deletions: Vec<Deletion>,
    pub measures: Vec<Measure>,
}

/// The audit entry of a takedown or block, or of its end.
#[derive(Serialize, Deserialize)]
pub(super) struct Measure {
    pub at: Timestamp,
    pub id: i64,
    pub operation: String,
    pub did: Option<Did>,
    pub details: Value,
}

/// Every place that this host has backed up to. Some may be gone.
pub async fn destinations(stores: &Stores) -> Result<Vec<Destination>> {
    Ok(register::all(stores.db).await?.into_iter().map(|known| known.destination).collect())
}

/// Records what has been erased since the last time, and says how much. `None` if this host has no backup there.
pub async fn record(stores: &Stores, archive: &Archive) -> Result<Option<u64>> {
    let destination = &archive.place.destination;
    let known = register::all(stores.db).await?.into_iter().find(|known| known.destination == *destination);
    let Some(known) = known else { return Ok(None) };
    if !archive.claim(stores, Claim::Existing).await? {
        return Ok(None);
    }
    let (mut seq, mut since, mut count) = (known.erased_seq, known.erased_at, 0);
    loop {
        let conn = stores.db.conn().await?;
        let mut deletions = Vec::new();
        while deletions.len() < FILE_DELETIONS
            && let Some((found, last)) = deletions::after(&conn, seq).await?
        {
            deletions.extend(found);
            seq = last;
        }
        let now: Timestamp = conn.query_one("SELECT now()", &[]).await?.get("now");
        let erasures = Erasures { deletions, measures: measures_since(&conn, since - OVERLAP).await? };
        drop(conn);
        if !(erasures.deletions.is_empty() && erasures.measures.is_empty()) {
            let name =
                format!("{FOLDER}{}-{}.json{}", stamp(now), random::hex::<4>(), cipher::ending(&known.recipients));
            let json = stream::iter([Ok(serde_json::to_vec(&erasures)?.into())]);
            archive.place.write(&name, collect(cipher::encrypt(&known.recipients, json)?).await?).await?;
        }
        register::note_erasures(stores.db, destination, seq, now).await?;
        count += erasures.deletions.len() + erasures.measures.iter().filter(|measure| measure.at > since).count();
        since = now;
        if erasures.deletions.len() < FILE_DELETIONS {
            return Ok(Some(count as u64));
        }
    }
}

async fn measures_since(conn: &Conn, time: Timestamp) -> Result<Vec<Measure>> {
    let sql =
        "SELECT id, created_at, operation, did, details FROM audit_log WHERE created_at > $1 AND operation = ANY ($2)";
    let rows = conn.query(sql, &[&time, &&OPERATIONS[..]]).await?;
    let measures = rows.iter().map(|row| {
        let did = row.get::<_, Option<&str>>("did").map(str::parse).transpose()?;
        Ok(Measure {
            at: row.get("created_at"),
            id: row.get("id"),
            operation: row.get("operation"),
            did,
            details: row.get("details"),
        })
    });
    measures.collect()
}

/// Starts the name of a file, so that names sort by time.
fn stamp(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.6fZ").to_string()
}

/// Hands over the files that were written from `time` on, the oldest first.
pub(super) async fn each_since(
    archive: &Archive,
    secrets: &Secrets,
    time: Timestamp,
    mut each: impl AsyncFnMut(Erasures) -> Result<()>,
) -> Result<()> {
    let mut names = archive.place.children(FOLDER).await?;
    names.retain(|name| *name >= stamp(time) && name.trim_end_matches(cipher::ENDING).ends_with(".json"));
    let files = stream::iter(names).map(async |name| {
        let name = format!("{FOLDER}{name}");
        let shown = archive.place.show(&name);
        let json = collect(secrets.decrypt(shown.clone(), archive.get(&name).await?).await?).await?;
        serde_json::from_slice(&json).with_context(|| format!("{shown} is damaged"))
    });
    let mut files = pin!(files.buffered(PARALLEL));
    while let Some(erasures) = files.try_next().await? {
        each(erasures).await?;
    }
    Ok(())
}

/// For when no backup from before `time` is left.
pub(super) async fn forget_before(archive: &Archive, time: Timestamp) -> Result<()> {
    let mut names = archive.place.children(FOLDER).await?;
    names.retain(|name| *name < stamp(time));
    let remove = async |name| archive.place.remove(&format!("{FOLDER}{name}")).await;
    stream::iter(names).map(Ok).try_for_each_concurrent(PARALLEL, remove).await
}
