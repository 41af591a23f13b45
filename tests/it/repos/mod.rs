//! Writing, importing and pruning repositories.

mod faults;
mod history;
pub mod import;
mod rewind;
mod verify;
mod writes;

use std::collections::BTreeSet;

use codec::{Cid, cbor};

use crate::harness::{Account, Commit, CommitEvent, Firehose, Key, Pds, Value, json, text};

const NOTE: &str = "com.example.note";

fn note(text: impl ToString) -> Value {
    json!({ "$type": NOTE, "text": text.to_string() })
}

pub fn write(action: &str, rkey: impl ToString, value: Value) -> Value {
    let (kind, collection) = (format!("com.atproto.repo.applyWrites#{action}"), value["$type"].clone());
    json!({ "$type": kind, "collection": collection, "rkey": rkey.to_string(), "value": value })
}

pub fn delete(rkey: impl ToString) -> Value {
    json!({ "$type": "com.atproto.repo.applyWrites#delete", "collection": NOTE, "rkey": rkey.to_string() })
}

/// Creates the notes `k0`, `k1` and so on.
fn fill(account: &Account, count: usize) {
    let writes: Vec<_> = (0..count).map(|n| write("create", format!("k{n}"), note(n))).collect();
    for batch in writes.chunks(200) {
        account.apply_writes(batch).ok();
    }
}

/// The `collection/rkey` of a write's reply.
fn path(written: &Value) -> String {
    text(&written["uri"]).splitn(4, '/').last().unwrap().to_owned()
}

/// Follows one repository's commits, each of which must verify and continue the last.
struct Follower {
    firehose: Firehose,
    key: Key,
    last: Commit,
}

impl Follower {
    fn new(pds: &Pds, account: &Account) -> Self {
        let newest = pds.sql().value("SELECT max(seq) FROM events", &[]);
        Self { firehose: pds.subscribe_from(newest), key: account.key(), last: account.export().commit }
    }

    fn next(&mut self) -> CommitEvent {
        let event = std::iter::repeat_with(|| self.firehose.next_commit()).find(|event| event.repo == self.last.did);
        let event = event.unwrap();
        assert!(event.rev > self.last.rev);
        assert_eq!((event.since.as_ref(), event.prev_data), (Some(&self.last.rev), Some(self.last.data)));
        self.last = event.verify(&self.key);
        event
    }

    /// The commits up to the one whose CID is `head`.
    fn through(&mut self, head: &str) -> Vec<CommitEvent> {
        std::iter::from_fn(|| (self.last.cid.to_string() != head).then(|| self.next())).collect()
    }
}

/// Checks all that is stored about every repository against its records: the nodes, the counters, the collections,
/// and the tree of each retained revision.
#[track_caller]
fn assert_consistent(pds: &Pds) {
    const REVISION: &str = "
        SELECT path, cid FROM records WHERE repo_id = $1 AND rev <= $2 UNION ALL
        SELECT path, cid FROM record_versions WHERE repo_id = $1 AND rev <= $2 AND replaced_rev > $2 AND NOT released
        ORDER BY path";
    const USAGE: &str = "
        SELECT count(*) = min(used_blocks) AND sum(length(block)) = min(used_bytes) FROM repos, (
            SELECT block FROM records WHERE repo_id = $1 UNION ALL SELECT block FROM nodes WHERE repo_id = $1 UNION ALL
            SELECT block FROM commits WHERE repo_id = $1 UNION ALL
            SELECT block FROM record_versions WHERE repo_id = $1 AND NOT released
        ) blocks WHERE id = $1";
    const COLLECTIONS: &str = "
        SELECT ARRAY(SELECT DISTINCT split_part(path, '/', 1) FROM records WHERE repo_id = $1 ORDER BY 1)
            = ARRAY(SELECT collection FROM repo_collections WHERE repo_id = $1 ORDER BY 1)";
    let sql = pds.sql();
    for repo in sql.query("SELECT id, record_count, commit FROM repos", &[]) {
        let id: i64 = repo.get(0);
        let commits = sql.query("SELECT rev, block FROM commits WHERE repo_id = $1 ORDER BY rev", &[&id]);
        assert_eq!(commits.last().unwrap().get::<_, &[u8]>(1), repo.get::<_, &[u8]>(2));
        let mut nodes = BTreeSet::new();
        for commit in &commits {
            nodes.clear();
            let mut builder = mst::Builder::new(|at, _, block| {
                nodes.insert((i16::from(at.layer), at.left_key.to_owned(), block.to_vec()));
            });
            for record in sql.query(REVISION, &[&id, &commit.get::<_, i64>(0)]) {
                builder.push(record.get(0), Cid::from_bytes(record.get(1)).unwrap()).unwrap();
            }
            let signed = cbor::Reader::new(commit.get(1)).field("data").unwrap().link().unwrap();
            assert_eq!(builder.finish().unwrap().root(), signed, "a revision cannot be rebuilt");
        }
        let stored = sql.query("SELECT layer, left_key, block FROM nodes WHERE repo_id = $1", &[&id]);
        assert!(nodes == stored.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect(), "the nodes differ");
        assert_eq!(repo.get::<_, i64>(1), sql.count(&format!("records WHERE repo_id = {id}")));
        assert!(sql.value::<bool>(USAGE, &[&id]), "the usage counters are wrong");
        assert!(sql.value::<bool>(COLLECTIONS, &[&id]), "the collections are wrong");
    }
}
