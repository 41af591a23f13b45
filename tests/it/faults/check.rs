//! The checker. It replays the firehose against what writers were told, and compares the result with what is served
//! and stored. None of the server's code runs in it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::atomic::Ordering::SeqCst,
};

use ipld_core::cid::Cid;
use sha2::{Digest, Sha256};

use super::{
    subscriber::Step,
    trial::Trial,
    writer::{Attempt, Intent, Outcome, Repo},
};
use crate::{
    blobs,
    harness::{Commit, Export, Request, Response, Sql, eventually_some},
};

/// Each gives the rows that differ from a recount.
const RECOUNTS: [(&str, &str); 5] = [
    (
        "repository usage",
        "repos r WHERE (record_count, used_blocks, used_bytes) <> (
            SELECT count(*) FILTER (WHERE is_record), count(*), sum(length(block)) FROM (
                SELECT true, repo_id, block FROM records
                UNION ALL SELECT false, repo_id, block FROM nodes
                UNION ALL SELECT false, repo_id, block FROM commits
                UNION ALL SELECT false, repo_id, block FROM record_versions WHERE NOT released
            ) stored (is_record) WHERE repo_id = r.id
        )",
    ),
    (
        "blob usage",
        "blob_usage u FULL JOIN (SELECT account_id, count(*), sum(size) FROM blobs GROUP BY 1) b USING (account_id)
        WHERE (coalesce(u.count, 0), coalesce(u.bytes, 0)) <> (coalesce(b.count, 0), coalesce(b.sum, 0))",
    ),
    (
        "the set of public blobs",
        "blobs b WHERE cited <> EXISTS (SELECT FROM blob_refs r WHERE (r.account_id, r.cid) = (b.account_id, b.cid))",
    ),
    (
        "what a deleted account left",
        "(SELECT repo_id FROM records UNION SELECT repo_id FROM nodes UNION SELECT repo_id FROM commits
            UNION SELECT repo_id FROM record_versions UNION SELECT account_id FROM events WHERE kind <= 2
        ) owners WHERE repo_id NOT IN (SELECT id FROM accounts)",
    ),
    (
        "the list of collections",
        "repo_collections FULL JOIN (SELECT DISTINCT repo_id, split_part(path, '/', 1) AS collection FROM records) r
        USING (repo_id, collection) WHERE r.repo_id IS NULL OR repo_collections.repo_id IS NULL",
    ),
];

pub fn everything(trial: &Trial, sql: &Sql) {
    let [first, others @ ..] = &trial.subscribers;
    let frames = first.frames.lock();
    if others.iter().any(|other| *other.frames.lock() != *frames) {
        trial.find("subscribers saw different frames".into());
    }
    drop(frames);
    let was_announced = trial.subscribers.iter().all(|subscriber| subscriber.deletions.load(SeqCst) == 1);
    if !was_announced || sql.count("accounts") != trial.survivors().len() as i64 {
        trial.find("the account was not deleted exactly once".into());
    }
    for repo in trial.survivors() {
        let did = &repo.account.did;
        let (attempts, steps) = (trial.attempts.lock(), first.steps.lock());
        let mut replay = Replay::new(trial, attempts.iter().filter(|attempt| attempt.did == *did));
        steps.iter().filter(|step| step.commit.did == *did).for_each(|step| replay.take(step));
        let (head, records) = replay.finish();
        if let Some(export) = trial.verified(format!("the export of {did}"), || export(repo)) {
            let served: BTreeMap<_, _> =
                export.cids.iter().map(|(path, cid)| (path.clone(), cid.to_string())).collect();
            if Some(&export.commit) != head || served != records {
                trial.find(format!("the export of {did} is not what its events add up to"));
            }
            check_storage(trial, sql, repo, &export);
        }
    }
    for (what, rows) in RECOUNTS {
        if sql.count(rows) > 0 {
            trial.find(format!("{what} differs from a recount"));
        }
    }
}

/// A node may still have connections from before the last fault, each good for one 503.
fn served(request: &Request) -> Response {
    eventually_some("an answer", || request.try_send().ok().filter(|reply| ![429, 503].contains(&reply.status)))
}

fn export(repo: &Repo) -> Export {
    let car = served(&repo.account.query("com.atproto.sync.getRepo", &[("did", &repo.account.did)])).expect(200).body;
    Export::verify(crate::harness::Car::parse(&car), &repo.key)
}

fn check_storage(trial: &Trial, sql: &Sql, repo: &Repo, export: &Export) {
    let did = &repo.account.did;
    let cited = export.records.iter().filter_map(|(path, record)| Some((path, record.get("file")?)));
    let references = "SELECT path, cid FROM blob_refs JOIN accounts a ON a.id = account_id WHERE did = $1";
    let stored: BTreeSet<(String, String)> =
        sql.query(references, &[did]).iter().map(|row| (row.get(0), row.get(1))).collect();
    if stored != cited.clone().map(|(path, blob)| (path.clone(), blobs::cid(blob))).collect() {
        trial.find(format!("the blob references of {did} differ from its records"));
    }
    for ((_, blob), node) in cited.zip(trial.nodes.iter().cycle()) {
        let (cid, reply) = (blobs::cid(blob).parse::<Cid>().unwrap(), served(&blobs::fetch(node, &repo.account, blob)));
        if cid.hash().digest() != &Sha256::digest(&reply.body)[..] {
            trial.find(format!("the blob {cid} of {did} is lost: {}", reply.status));
        }
    }
}

/// One repository, as its events tell it.
struct Replay<'a> {
    trial: &'a Trial,
    head: Option<&'a Commit>,
    records: BTreeMap<String, String>,
    /// The attempts that no event has been put down to yet: by the commit that their reply named, or else in order.
    named: HashMap<&'a str, &'a Attempt>,
    unnamed: Vec<&'a Attempt>,
    refused: Vec<&'a Attempt>,
}

impl<'a> Replay<'a> {
    fn new(trial: &'a Trial, attempts: impl Iterator<Item = &'a Attempt>) -> Self {
        let (mut named, mut unnamed, mut refused) = (HashMap::new(), Vec::new(), Vec::new());
        for attempt in attempts {
            match &attempt.outcome {
                Outcome::Acknowledged(Some(commit)) => {
                    if let Some(other) = named.insert(commit.as_str(), attempt) {
                        trial.find(format!("one commit was promised twice: {attempt:?} and {other:?}"));
                    }
                }
                // Deleting what is not there makes no commit.
                Outcome::Acknowledged(None) if matches!(attempt.intent.changes[..], [(_, false)]) => {}
                Outcome::Acknowledged(None) | Outcome::Unknown => unnamed.push(attempt),
                Outcome::Refused => refused.push(attempt),
            }
        }
        // Deletes bear no mark. One with a swap fits a single event, so it gets the first claim on it.
        unnamed.sort_by_key(|attempt| attempt.intent.swap_record.is_none());
        Self { trial, head: None, records: BTreeMap::new(), named, unnamed, refused }
    }

    fn take(&mut self, step: &'a Step) {
        let Step { seq, commit, .. } = step;
        let Some(before) = self.head.replace(commit) else { return };
        let is_linked = match &step.follows {
            Some((rev, root)) => *rev == before.rev && *root == before.data.to_string(),
            None => commit == before || commit.rev > before.rev,
        };
        if !is_linked {
            self.trial.find(format!("the chain breaks at event {seq}: {commit:?} after {before:?}"));
        }
        if step.follows.is_none() && commit.data == before.data {
            return;
        }

        let explains = |attempt: &&Attempt| fits(attempt, step, before);
        let cause = match self.named.remove(&*commit.cid.to_string()) {
            Some(attempt) => Some(attempt).filter(explains),
            None => self.unnamed.iter().position(explains).map(|index| self.unnamed.remove(index)),
        };
        if cause.is_none() {
            self.trial.find(match self.refused.iter().copied().find(explains) {
                Some(attempt) => format!("a refused write is present as event {seq}: {attempt:?}"),
                None => format!("event {seq} is a write that was made twice, or not asked for: {:?}", step.ops),
            });
        }
        if let Some((_, records)) = cause.and_then(|attempt| attempt.intent.archive.as_ref()) {
            self.records.clone_from(records);
        }
        for (op, _) in &step.ops {
            let replaced = match op.cid {
                Some(cid) => self.records.insert(op.path.clone(), cid.to_string()),
                None => self.records.remove(&op.path),
            };
            if replaced != op.prev.map(|cid| cid.to_string()) {
                self.trial.find(format!("event {seq} replaces a record that was not there: {op:?}"));
            }
        }
    }

    fn finish(self) -> (Option<&'a Commit>, BTreeMap<String, String>) {
        for attempt in self.named.into_values().chain(self.unnamed) {
            if attempt.outcome != Outcome::Unknown {
                self.trial.find(format!("an acknowledged write is missing: {attempt:?}"));
            }
        }
        (self.head, self.records)
    }
}

/// Whether `step` does exactly what was asked, on the conditions that were set.
fn fits(attempt: &Attempt, step: &Step, before: &Commit) -> bool {
    let Intent { changes, swap_commit, swap_record, archive } = &attempt.intent;
    let is_made = |(rkey, written): &(String, bool)| {
        step.ops.iter().any(|(op, mark)| {
            (rkey.is_empty() || op.path == format!("{}/{rkey}", blobs::NOTE))
                && mark.as_ref() == written.then_some(&attempt.mark)
                && (swap_record.is_none() || *swap_record == op.prev.map(|cid| cid.to_string()))
        })
    };
    step.seq > attempt.after
        && changes.len() == step.ops.len()
        && changes.iter().all(is_made)
        && swap_commit.as_ref().is_none_or(|swap| *swap == before.cid.to_string())
        && archive.as_ref().is_none_or(|(root, _)| *root == step.commit.data.to_string())
}
