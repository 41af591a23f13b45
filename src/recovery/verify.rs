//! Checking all that is stored about a repository against its signed commit, while it is being written.
//!
//! Each repository is read in one snapshot, as a stream. What is derived from the records (nodes, collections, blob
//! references) is derived again and compared by digest, so memory does not grow with the repository.

use std::{pin::pin, time::Duration};

use anyhow::{Error, Result, anyhow};
use codec::{Cid, Did, Tid, blob::find as find_blobs};
use futures_util::{TryStreamExt, stream};
use protocol::{
    commit::{Commit, Head},
    crypto::PublicKey,
};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{
    base::db::{AccountId, Row, Tx, columns::rev_at},
    service::identity::{Identities, publish},
    store::{
        account::{self, Account},
        blob::objects,
        repo::{cid_key, columns::head_of, quota::Usage, record::Subject, revision},
    },
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(3600);
const PARALLEL: usize = 4;
/// How many problems a report lists for one repository, and how many repositories.
const PROBLEMS_MAX: usize = 20;
const DAMAGED_MAX: usize = 1000;

/// The checks that reach beyond the database.
#[derive(Clone, Copy)]
pub struct Depth {
    /// Read and hash every blob.
    pub blob_bytes: bool,
    /// Resolve each active account's DID, which must name this host and the account's key.
    pub identity: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Repositories without a problem.
    pub verified: u64,
    pub failed: u64,
    pub records: u64,
    /// Those that were read.
    pub blobs: u64,
    /// Cited but not held. An import or a rewind leaves these, so they are not damage.
    pub missing_blobs: u64,
    pub damaged: Vec<Damaged>,
}

#[derive(Serialize)]
pub struct Damaged {
    pub did: Did,
    pub problems: Vec<String>,
}

impl Report {
    fn add(&mut self, did: Did, findings: Findings) {
        self.records += findings.usage.records as u64;
        self.blobs += findings.blobs;
        self.missing_blobs += findings.missing_blobs;
        if findings.problems.is_empty() {
            self.verified += 1;
        } else {
            self.failed += 1;
            if self.damaged.len() < DAMAGED_MAX {
                self.damaged.push(Damaged { did, problems: findings.problems });
            }
        }
    }

    pub fn require_intact(&self) -> Result<()> {
        match self.failed {
            0 => Ok(()),
            failed => Err(anyhow!("{failed} of {} repositories are damaged", failed + self.verified)),
        }
    }
}

pub async fn one(identities: &'static Identities, did: &Did, depth: Depth) -> Result<Report> {
    let account = account::get(&identities.db.conn().await?, did.as_str()).await?;
    let mut report = Report::default();
    if let Some((did, findings)) = check(identities, account.id, depth).await? {
        report.add(did, findings);
    }
    Ok(report)
}

pub async fn all(identities: &'static Identities, depth: Depth, progress: impl Fn(&Report)) -> Result<Report> {
    let ids = stream::try_unfold(String::new(), |after| async move {
        Ok::<_, Error>(
            account::next_after(identities.accounts.db, &after)
                .await?
                .map(|account| (account.id, account.did.to_string())),
        )
    });
    let parallel = PARALLEL.min(identities.config.database.pool_size - 1);
    let mut checks = pin!(ids.map_ok(|id| check(identities, id, depth)).try_buffered(parallel));
    let mut report = Report::default();
    while let Some(checked) = checks.try_next().await? {
        if let Some((did, findings)) = checked {
            report.add(did, findings);
            progress(&report);
        }
    }
    Ok(report)
}

/// `None` if the account has been deleted meanwhile.
async fn check(identities: &'static Identities, id: AccountId, depth: Depth) -> Result<Option<(Did, Findings)>> {
    let tx = identities.db.snapshot(STATEMENT_TIMEOUT).await?;
    let Some(account) = account::by_id(&tx, id).await? else { return Ok(None) };
    let mut findings = Findings::default();
    let key = account.signing_key(identities.vault).ok().map(|key| key.public());
    findings.expect(key.is_some(), "no key-encryption key opens the signing key");
    findings.repository(&tx, &account, key).await?;
    tx.commit().await?;

    if depth.blob_bytes {
        findings.blobs = objects::check(identities.blobs, id, |problem| findings.note(problem)).await?;
    }
    if let Some(key) = key.filter(|_| depth.identity && account.status.is_active())
        && let Err(error) = publish::check_points_here(identities, &account.did, &key).await
    {
        findings.note(format!("the DID does not confirm the account: {error}"));
    }
    Ok(Some((account.did, findings)))
}

#[derive(Default)]
struct Findings {
    problems: Vec<String>,
    /// The recount.
    usage: Usage,
    blobs: u64,
    missing_blobs: u64,
}

/// Rows that the records imply, less those that are stored.
#[derive(Default)]
struct Derived {
    nodes: SetChecksum,
    collections: SetChecksum,
    references: SetChecksum,
}

impl Findings {
    fn note(&mut self, problem: String) {
        if self.problems.len() < PROBLEMS_MAX {
            self.problems.push(problem);
        }
    }

    fn expect(&mut self, holds: bool, problem: impl std::fmt::Display) {
        if !holds {
            self.note(problem.to_string());
        }
    }

    async fn repository(&mut self, tx: &Tx, account: &Account, key: Option<PublicKey>) -> Result<()> {
        let sql = "SELECT head, rev, root, root_layer, commit, record_count, used_blocks, used_bytes FROM repos WHERE id = $1";
        let repo = tx.query_opt(sql, &[&account.id]).await?;
        let Some((head, repo)) = repo.and_then(|row| Some((head_of(&row).ok()?, row))) else {
            self.note("the repository has no head".to_owned());
            return Ok(());
        };
        let id = account.id;
        let block = repo.get("commit");
        let commit = Commit::parse(block);
        let is_named = head.cid.matches(block) && commit.as_ref().is_some_and(|commit| commit.root == head.root);
        self.expect(is_named && is_commit_of(block, &account.did, head.rev), "the head does not match its commit");
        let is_signed = key.is_none_or(|key| commit.is_some_and(|commit| commit.is_signed_by(&key)));
        self.expect(is_signed, "the commit's signature is not by the account's key");

        let mut derived = Derived::default();
        let tree = self.records(tx, id, &mut derived).await?;
        self.expect(tree == Some((head.root, head.root_layer)), "the records do not make the signed tree");
        self.indexes(tx, id, derived).await?;
        self.history(tx, account, head).await?;

        let Usage { records, blocks, bytes } = self.usage;
        for (column, name, recount) in [(5, "record", records), (6, "block", blocks), (7, "byte", bytes)] {
            let counter: i64 = repo.get(column);
            self.expect(counter == recount, format_args!("the {name} counter is {counter}, and a recount {recount}"));
        }
        Ok(())
    }

    /// Gives the root and the top layer of the tree that they make.
    async fn records(&mut self, tx: &Tx, id: AccountId, derived: &mut Derived) -> Result<Option<(Cid, u8)>> {
        let Derived { nodes, collections, references } = derived;
        let mut builder = mst::Builder::new(|at, _, block| nodes.toggle(&[&[at.layer], at.left_key.as_bytes(), block]));
        let mut fits = true;
        let mut last_collection = String::new();
        let sql = "SELECT path, cid, block, cid_key, subject FROM records WHERE repo_id = $1 ORDER BY path";
        tx.each(sql, &[&id], |row| {
            let (path, block): (&str, &[u8]) = (row.get("path"), row.get("block"));
            let (collection, _) = path.split_once('/').unwrap_or_default();
            self.usage.records += 1;
            let cid = self.record(row, "record");
            fits = fits && cid.is_some_and(|cid| builder.push(path, cid).is_ok());
            let subject = Subject::of(collection, block).map(|subject| subject.stored(id));
            let is_indexed = subject.as_deref() == row.get::<_, Option<&[u8]>>("subject");
            self.expect(is_indexed, format_args!("record {path} is indexed under the wrong subject"));
            if collection != last_collection {
                collections.toggle(&[collection.as_bytes()]);
                collection.clone_into(&mut last_collection);
            }
            let blobs: foldhash::HashSet<_> = find_blobs(block).into_iter().flatten().map(|blob| blob.cid).collect();
            blobs.iter().for_each(|cid| references.toggle(&[path.as_bytes(), cid.text().as_bytes()]));
            Ok(())
        })
        .await?;
        Ok(builder.finish().ok().filter(|_| fits).map(|tree| (tree.root(), tree.layer())))
    }

    /// Counts and checks a row that has `path`, `cid`, `block` and `cid_key`.
    fn record(&mut self, row: &Row, what: &str) -> Option<Cid> {
        let (path, cid, block): (&str, _, &[u8]) =
            (row.get("path"), Cid::from_bytes(row.get("cid")).ok(), row.get("block"));
        self.usage.add_block(block);
        let is_whole =
            cid.is_some_and(|cid| cid.matches(block) && row.get::<_, Option<i64>>("cid_key") == Some(cid_key(&cid)));
        self.expect(is_whole, format_args!("{what} {path} does not match its CID"));
        cid
    }

    async fn indexes(&mut self, tx: &Tx, id: AccountId, derived: Derived) -> Result<()> {
        let Derived { mut nodes, mut collections, mut references } = derived;
        tx.each("SELECT layer, left_key, block FROM nodes WHERE repo_id = $1", &[&id], |row| {
            self.usage.add_block(row.get("block"));
            nodes.toggle(&[
                &[row.get::<_, i16>("layer") as u8],
                row.get::<_, &str>("left_key").as_bytes(),
                row.get::<_, &[u8]>("block"),
            ]);
            Ok(())
        })
        .await?;
        tx.each("SELECT collection FROM repo_collections WHERE repo_id = $1", &[&id], |row| {
            collections.toggle(&[row.get::<_, &str>("collection").as_bytes()]);
            Ok(())
        })
        .await?;
        let books = objects::recount(tx, id, |path, cid| references.toggle(&[path.as_bytes(), cid.as_bytes()])).await?;
        self.missing_blobs = books.missing;
        self.expect(nodes.is_empty(), "the stored tree nodes are not those of the records");
        self.expect(collections.is_empty(), "the list of collections is not that of the records");
        self.expect(references.is_empty(), "the blob references are not those of the records");
        self.expect(books.usage_is_right, "the blob counters differ from a recount");
        self.expect(books.visibility_is_right, "the public blobs are not those that records cite");
        Ok(())
    }

    /// Older commits may bear earlier keys, so their signatures are not checked. Only the oldest tree is rebuilt.
    async fn history(&mut self, tx: &Tx, account: &Account, head: Head) -> Result<()> {
        let id = account.id;
        let mut oldest = None;
        let mut newest = None;
        tx.each("SELECT rev, block FROM commits WHERE repo_id = $1 ORDER BY rev", &[&id], |row| {
            let (rev, block): (_, &[u8]) = (rev_at(row, "rev")?, row.get("block"));
            self.usage.add_block(block);
            self.expect(is_commit_of(block, &account.did, rev), format_args!("revision {rev} has the wrong commit"));
            (oldest, newest) = (oldest.or(Some(rev)), Some(Cid::of_cbor(block)));
            Ok(())
        })
        .await?;
        self.expect(newest == Some(head.cid), "history does not end at the head");
        let sql = "SELECT path, cid, block, cid_key FROM record_versions WHERE repo_id = $1 AND released = false";
        tx.each(sql, &[&id], |row| {
            self.record(row, "an earlier version of");
            Ok(())
        })
        .await?;
        if let Some(rev) = oldest {
            self.expect(revision::rebuilds(tx, id, rev).await?, format_args!("revision {rev} cannot be rebuilt"));
        }
        Ok(())
    }
}

fn is_commit_of(block: &[u8], did: &Did, rev: Tid) -> bool {
    Commit::parse(block).is_some_and(|commit| commit.is_of(did) && commit.rev == Some(rev))
}

/// The rows that are in just one of two sets, as the exclusive or of their hashes.
#[derive(Default)]
struct SetChecksum([u8; 32]);

impl SetChecksum {
    fn toggle(&mut self, row: &[&[u8]]) {
        let hash =
            row.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part.len().to_le_bytes()).chain_update(part));
        self.0.iter_mut().zip(hash.finalize()).for_each(|(sum, byte)| *sum ^= byte);
    }

    fn is_empty(&self) -> bool {
        self.0 == [0; 32]
    }
}
