//! Putting a repository's records back as they were at a retained revision.
//!
//! The difference goes through the write path as ordinary commits, so the network follows it like any other change,
//! and a rewind can itself be rewound. It is worked out from what is stored, so a repeated one goes on where it stopped.

use std::{collections::BTreeSet, mem, time::Duration};

use anyhow::{Result, anyhow, bail};
use codec::{Cid, Did, Nsid, RecordKey, Tid, blob};
use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        audit::{self, Actor},
        db::{Db, columns::stored},
    },
    store::{
        Stores,
        account::{self, Account},
        blob::objects::{self, Remains},
        repo::{
            revision,
            write::{self, Committed, Op, Record, Request},
        },
    },
};

const OPERATION: &str = "atoll.repos.rewind";
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(3600);
/// Well within the limits on a commit, which count its proofs too.
const COMMIT_OPS: usize = write::MAX_OPS / 2;
const COMMIT_BYTES: usize = 500_000;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewound {
    pub created: u64,
    pub updated: u64,
    pub deleted: u64,
    pub commits: u64,
    /// The last of them.
    pub commit: Option<Committed>,
    /// Blobs that the restored records cite and no store has any more.
    pub missing_blobs: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It needs this process's cores to be running.
    Write,
    DryRun,
}

/// A path that differs.
struct RecordToRestore {
    path: String,
    /// The key in history of the version to bring back, unless the record is to be deleted.
    replaced_rev: Option<i64>,
    exists: bool,
}

pub async fn rewind(
    stores: &'static Stores,
    did: &Did,
    rev: Tid,
    mode: Mode,
    progress: impl Fn(&Rewound),
) -> Result<Rewound> {
    let (account, changes) = plan(stores.db, did, rev).await?;
    if mode == Mode::Write {
        account.status.require_active()?;
        record(stores.db, did, json!({ "phase": "attempt", "rev": rev, "records": changes.len() })).await?;
    }
    let mut run = Rewinding { stores, account, mode, ops: Vec::new(), bytes: 0, outcome: Rewound::default() };
    for change in changes {
        run.add(change).await?;
        progress(&run.outcome);
    }
    run.commit().await?;
    if mode == Mode::Write {
        let Rewound { created, updated, deleted, commit, missing_blobs, .. } = &run.outcome;
        let details = json!({
            "phase": "completion", "rev": rev, "created": created, "updated": updated, "deleted": deleted,
            "commit": commit, "missingBlobs": missing_blobs.len(),
        });
        record(stores.db, did, details).await?;
    }
    Ok(run.outcome)
}

async fn plan(db: &Db, did: &Did, rev: Tid) -> Result<(Account, Vec<RecordToRestore>)> {
    let tx = db.snapshot(STATEMENT_TIMEOUT).await?;
    let account = account::get(&tx, did.as_str()).await?;
    let mut changes = Vec::new();
    if !revision::rebuilds(&tx, account.id, rev).await? {
        bail!("history is damaged: revision {rev} cannot be rebuilt");
    }
    tx.each(include_str!("rewind.sql"), &[&account.id, &stored(rev)], |row| {
        changes.push(RecordToRestore {
            path: row.get("path"),
            replaced_rev: row.get("replaced_rev"),
            exists: row.get("exists"),
        });
        Ok(())
    })
    .await?;
    tx.commit().await?;
    Ok((account, changes))
}

async fn record(db: &Db, did: &Did, details: serde_json::Value) -> Result<()> {
    let tx = db.begin().await?;
    audit::record(&tx, &Actor::Operator, OPERATION, Some(did), details).await?;
    Ok(tx.commit().await?)
}

struct Rewinding {
    stores: &'static Stores,
    account: Account,
    mode: Mode,
    /// The next commit, and the size of its records.
    ops: Vec<Op>,
    bytes: usize,
    outcome: Rewound,
}

impl Rewinding {
    async fn add(&mut self, RecordToRestore { path, replaced_rev, exists }: RecordToRestore) -> Result<()> {
        let (collection, rkey) = path.split_once('/').unwrap_or_default();
        let (collection, rkey): (Nsid, RecordKey) = (collection.parse()?, rkey.parse()?);
        let block = match replaced_rev {
            Some(replaced_rev) => Some(self.version(&path, replaced_rev).await?),
            None => None,
        };
        let bytes = block.as_ref().map_or(0, Vec::len);
        if self.ops.len() == COMMIT_OPS || self.bytes + bytes > COMMIT_BYTES {
            self.commit().await?;
        }
        if let Some(block) = &block {
            self.reclaim_blobs(block).await?;
        }
        *match (&block, exists) {
            (None, _) => &mut self.outcome.deleted,
            (Some(_), true) => &mut self.outcome.updated,
            (Some(_), false) => &mut self.outcome.created,
        } += 1;
        let record = block.map(|block| Record::from_history(&collection, block)).transpose()?;
        self.ops.push(Op::set(&collection, &rkey, record));
        self.bytes += bytes;
        Ok(())
    }

    async fn version(&self, path: &str, replaced_rev: i64) -> Result<Vec<u8>> {
        let sql = "SELECT cid, block FROM record_versions
                   WHERE repo_id = $1 AND released IN (false, true) AND replaced_rev = $2 AND path = $3";
        let row = self.stores.db.query_opt(sql, &[&self.account.id, &replaced_rev, &path]).await?;
        let row = row.filter(|row| Cid::from_bytes(row.get("cid")).is_ok_and(|cid| cid.matches(row.get("block"))));
        let lost = || anyhow!("the earlier version of {path} is damaged, or was pruned meanwhile");
        Ok(row.ok_or_else(lost)?.get("block"))
    }

    /// A blob is released with its last record, but its bytes outlast that by the delete delay.
    async fn reclaim_blobs(&mut self, record: &[u8]) -> Result<()> {
        let stores = self.stores;
        let id = self.account.id;
        for blob in blob::find(record)? {
            match objects::remains(stores.blobs, id, blob.cid, blob.size).await? {
                Remains::Stored(object) if self.mode == Mode::Write => {
                    objects::reclaim(stores.blobs, id, object, blob.mime_type).await?;
                }
                Remains::Owned | Remains::Stored(_) => {}
                Remains::Gone => _ = self.outcome.missing_blobs.insert(blob.cid.to_string()),
            }
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let ops = mem::take(&mut self.ops);
        self.bytes = 0;
        if self.mode == Mode::Write && !ops.is_empty() {
            let request = Request { did: self.account.did.clone(), session_id: None, swap_commit: None, ops };
            if let Some(commit) = self.stores.repos.writes.commit(request).await? {
                self.outcome.commits += 1;
                self.outcome.commit = Some(commit);
            }
        }
        Ok(())
    }
}
