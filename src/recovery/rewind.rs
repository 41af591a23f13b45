//! Putting a repository's records back as they were at a retained revision.
//!
//! The difference goes through the write path as ordinary commits, so the network follows it like any other change,
//! and a rewind can itself be rewound. It is worked out from what is stored, so a repeated one goes on where it stopped.

use std::{collections::BTreeSet, mem, sync::LazyLock, time::Duration};

use codec::{Cid, Did, Nsid, RecordKey, Tid, blob, cbor::Reader};
use serde::Serialize;
use serde_json::json;

use crate::{
    base::{
        db::{Db, SessionId, columns::stored},
        error::{Error, Result},
        runtime::Pool,
    },
    store::{
        Stores,
        account::{self, Account, Requester},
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
/// Of each fate.
const EXAMPLES: u64 = 10;
const EXAMPLE_CHARS: usize = 200;

/// Checking a revision rebuilds its whole tree, which is too long for a core.
static OWNERS: LazyLock<Pool> = LazyLock::new(|| Pool::new("rewinds", 2, 64));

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
    /// The first records of each fate, in a dry run.
    #[serde(skip)]
    pub examples: Vec<Example>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Created,
    Updated,
    Deleted,
}

pub struct Example {
    pub fate: Fate,
    pub path: String,
    /// By which its owner may know it. They can be empty.
    pub words: String,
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

/// The owner's rewind. It goes on if they close the page, and stops if their session ends.
pub async fn for_owner(
    stores: &'static Stores,
    account: &Account,
    session_id: SessionId,
    rev: Tid,
    mode: Mode,
) -> Result<Rewound> {
    let did = account.did.clone();
    OWNERS
        .run_async(async move || rewind(stores, &did, rev, mode, Requester::Owner, Some(session_id), |_| {}).await)
        .await
}

pub async fn rewind(
    stores: &'static Stores,
    did: &Did,
    rev: Tid,
    mode: Mode,
    by: Requester<'_>,
    session_id: Option<SessionId>,
    progress: impl Fn(&Rewound),
) -> Result<Rewound> {
    let (account, changes) = plan(stores.db, did, rev).await?;
    if mode == Mode::Write {
        account.status.require_active()?;
        record(stores.db, by, did, json!({ "phase": "attempt", "rev": rev, "records": changes.len() })).await?;
    }
    let mut run =
        Rewinding { stores, account, by, session_id, mode, ops: Vec::new(), bytes: 0, outcome: Rewound::default() };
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
        record(stores.db, by, did, details).await?;
    }
    Ok(run.outcome)
}

async fn plan(db: &Db, did: &Did, rev: Tid) -> Result<(Account, Vec<RecordToRestore>)> {
    let tx = db.snapshot(STATEMENT_TIMEOUT).await?;
    let account = account::get(&tx, did.as_str()).await?;
    let mut changes = Vec::new();
    if !revision::rebuilds(&tx, account.id, rev).await? {
        return Err(Error::internal(format!("history is damaged: revision {rev} cannot be rebuilt")));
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

async fn record(db: &Db, by: Requester<'_>, did: &Did, details: serde_json::Value) -> Result<()> {
    let tx = db.begin().await?;
    by.audit(&tx, OPERATION, did, details).await?;
    tx.commit().await
}

/// A post's text, a profile's or list's name, or what a like or follow is of.
fn words_of(record: &[u8]) -> String {
    let field = |name| Reader::lenient(record).field(name);
    let text =
        ["text", "displayName", "name", "title", "subject"].into_iter().find_map(|name| field(name)?.text().ok());
    let text = text.or_else(|| field("subject")?.field("uri")?.text().ok());
    text.unwrap_or_default().chars().take(EXAMPLE_CHARS).collect()
}

struct Rewinding<'a> {
    stores: &'static Stores,
    account: Account,
    by: Requester<'a>,
    session_id: Option<SessionId>,
    mode: Mode,
    /// The next commit, and the size of its records.
    ops: Vec<Op>,
    bytes: usize,
    outcome: Rewound,
}

impl Rewinding<'_> {
    async fn add(&mut self, RecordToRestore { path, replaced_rev, exists }: RecordToRestore) -> Result<()> {
        let (collection, rkey) = path.split_once('/').unwrap_or_default();
        let (collection, rkey): (Nsid, RecordKey) =
            (collection.parse().map_err(Error::internal)?, rkey.parse().map_err(Error::internal)?);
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
        let (fate, count) = match (&block, exists) {
            (None, _) => (Fate::Deleted, &mut self.outcome.deleted),
            (Some(_), true) => (Fate::Updated, &mut self.outcome.updated),
            (Some(_), false) => (Fate::Created, &mut self.outcome.created),
        };
        *count += 1;
        if self.mode == Mode::DryRun && *count <= EXAMPLES {
            let words = match &block {
                Some(block) => words_of(block),
                None => self.present_words(&path).await?,
            };
            self.outcome.examples.push(Example { fate, path: path.clone(), words });
        }
        let record = block.map(|block| Record::from_history(&collection, block)).transpose()?;
        self.ops.push(Op::set(&collection, &rkey, record));
        self.bytes += bytes;
        Ok(())
    }

    async fn present_words(&self, path: &str) -> Result<String> {
        let sql = "SELECT block FROM record_row($1, $2) WHERE takedown_ref IS NULL";
        let row = self.stores.db.query_opt(sql, &[&self.account.id, &path]).await?;
        Ok(row.map(|row| words_of(row.get("block"))).unwrap_or_default())
    }

    async fn version(&self, path: &str, replaced_rev: i64) -> Result<Vec<u8>> {
        let sql = "SELECT cid, block FROM record_versions
                   WHERE repo_id = $1 AND released IN (false, true) AND replaced_rev = $2 AND path = $3";
        let row = self.stores.db.query_opt(sql, &[&self.account.id, &replaced_rev, &path]).await?;
        let row = row.filter(|row| Cid::from_bytes(row.get("cid")).is_ok_and(|cid| cid.matches(row.get("block"))));
        let lost = || Error::internal(format!("the earlier version of {path} is damaged, or was pruned meanwhile"));
        Ok(row.ok_or_else(lost)?.get("block"))
    }

    /// A blob is released with its last record, but its bytes outlast that by the delete delay.
    async fn reclaim_blobs(&mut self, record: &[u8]) -> Result<()> {
        let stores = self.stores;
        let id = self.account.id;
        for blob in blob::find(record).map_err(Error::internal)? {
            match objects::remains(stores.blobs, id, blob.cid, blob.size, self.by).await? {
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
            let request =
                Request { did: self.account.did.clone(), session_id: self.session_id, swap_commit: None, ops };
            if let Some(commit) = self.stores.repos.writes.commit(request).await? {
                self.outcome.commits += 1;
                self.outcome.commit = Some(commit);
            }
        }
        Ok(())
    }
}
