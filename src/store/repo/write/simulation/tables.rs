//! One repository's rows, changed as `write_batch` changes them, and compared with trees that are built from scratch.

use std::collections::{BTreeMap, BTreeSet};

use codec::{Cid, Tid};
use protocol::commit::Head;

use crate::{
    base::db::columns::stored,
    store::repo::write::{
        chain::Chain,
        rows::BatchRows,
        verdict::{Duplicate, Verdict},
    },
};

pub type Records = BTreeMap<String, Cid>;
/// Blocks by layer and left key.
type Nodes = BTreeMap<(i16, String), Vec<u8>>;

struct NodeRow {
    rev: i64,
    block: Vec<u8>,
}

struct RecordRow {
    rev: i64,
    cid: Cid,
    subject: Option<Vec<u8>>,
}

/// What someone has who fetched the repository at `rev`.
struct Revision {
    rev: i64,
    records: Records,
    nodes: BTreeSet<Vec<u8>>,
}

pub struct Tables {
    pub head: Head,
    nodes: BTreeMap<(i16, String), NodeRow>,
    records: BTreeMap<String, RecordRow>,
    history: Vec<Revision>,
}

fn build(records: &Records) -> (mst::Tree, Nodes) {
    let mut nodes = Nodes::new();
    let mut builder = mst::Builder::new(|at: mst::Position, _: &Cid, block: &[u8]| {
        nodes.insert((at.layer.into(), at.left_key.to_owned()), block.to_vec());
    });
    records.iter().for_each(|(path, cid)| builder.push(path, *cid).unwrap());
    (builder.finish().unwrap(), nodes)
}

impl Tables {
    pub fn new(records: &Records, rev: Tid) -> Self {
        let (tree, nodes) = build(records);
        let head = Head { cid: Cid::of_cbor(b"first"), rev, root: tree.root(), root_layer: tree.layer() };
        let rev = stored(rev);
        let mut tables = Self {
            head,
            nodes: nodes.into_iter().map(|(at, block)| (at, NodeRow { rev, block })).collect(),
            records: records.iter().map(|(path, &cid)| (path.clone(), RecordRow { rev, cid, subject: None })).collect(),
            history: Vec::new(),
        };
        tables.remember(head, records);
        tables
    }

    /// What the SQL function `tree_rows` gives.
    pub fn around(&self, path: &str, top_layer: u8) -> impl Iterator<Item = &[u8]> {
        (0..=i16::from(top_layer.min(self.head.root_layer))).flat_map(move |layer| {
            let up_to_path = self.nodes.range((layer, String::new())..=(layer, path.to_owned()));
            let count = 1 + usize::from(self.nodes.contains_key(&(layer, path.to_owned())));
            up_to_path.rev().take(count).map(|(_, row)| &row.block[..])
        })
    }

    pub fn write(&mut self, chain: &Chain) -> Verdict {
        let mut rows = BatchRows::default();
        rows.add(chain).unwrap();
        let head = &rows.heads[0];
        if head.old_head != self.head.cid.as_bytes() {
            return Verdict::Stale;
        }
        let duplicates = self.duplicates(&rows);
        if !duplicates.is_empty() {
            return Verdict::Duplicates(duplicates);
        }
        let cid = |bytes| Cid::from_bytes(bytes).unwrap();
        let rev = head.rev.cast_unsigned().into();
        self.head = Head { cid: cid(head.head), rev, root: cid(head.root), root_layer: head.root_layer as u8 };

        for (list, existed) in [(&rows.new_nodes, false), (&rows.changed_nodes, true)] {
            for node in list {
                let row = NodeRow { rev: node.rev, block: node.block.to_vec() };
                assert_eq!(self.nodes.insert((node.layer, node.left_key.to_owned()), row).is_some(), existed);
            }
        }
        for node in &rows.gone_nodes {
            self.nodes.remove(&(node.layer, node.left_key.to_owned())).unwrap();
        }
        let mut paths = BTreeSet::new();
        for record in rows.created.iter().chain(&rows.updated).chain(&rows.deleted) {
            assert!(paths.insert(record.path), "one batch changes {} twice", record.path);
        }
        for (list, existed) in [(&rows.created, false), (&rows.updated, true)] {
            for record in list {
                let row = RecordRow { rev: record.rev, cid: cid(record.cid), subject: record.subject.clone() };
                assert_eq!(self.records.insert(record.path.to_owned(), row).is_some(), existed);
            }
        }
        for record in &rows.deleted {
            self.records.remove(record.path).unwrap();
        }
        Verdict::Stored
    }

    fn duplicates(&self, rows: &BatchRows) -> Vec<Duplicate> {
        let is_leaving = |path: &str| rows.updated.iter().chain(&rows.deleted).any(|record| record.path == path);
        let is_superseded = |row: &RecordRow| rows.sole_subjects.iter().any(|record| record.subject == row.subject);
        let older = self.records.iter().filter(|(path, row)| is_superseded(row) && !is_leaving(path));
        older
            .map(|(path, row)| Duplicate { path: path.clone(), cid: row.cid, subject: row.subject.clone().unwrap() })
            .collect()
    }

    /// Notes a commit, which must be the newest and sign the tree of `records`.
    pub fn remember(&mut self, head: Head, records: &Records) {
        let (tree, nodes) = build(records);
        let rev = stored(head.rev);
        assert_eq!(head.root, tree.root(), "a commit signs the wrong tree");
        assert!(self.history.last().is_none_or(|last| last.rev < rev), "revisions do not rise");
        self.history.push(Revision { rev, records: records.clone(), nodes: nodes.into_values().collect() });
    }

    pub fn check(&self, records: &Records) {
        let (tree, nodes) = build(records);
        assert_eq!((self.head.root, self.head.root_layer), (tree.root(), tree.layer()));
        assert!(self.nodes.iter().map(|(at, row)| (at, &row.block)).eq(&nodes), "the nodes differ from a bulk build");
        assert!(self.records.iter().map(|(path, row)| (path, &row.cid)).eq(records), "the records differ");
        assert!(self.records.values().filter(|row| row.subject.is_some()).count() <= 1, "a duplicate follow stayed");

        // An export `since` a revision leaves out the rows that are no newer, so its reader must have those already.
        for since in &self.history {
            for (at, row) in self.nodes.iter().filter(|(_, row)| row.rev <= since.rev) {
                assert!(since.nodes.contains(&row.block), "an export since {} lacks the node at {at:?}", since.rev);
            }
            for (path, row) in self.records.iter().filter(|(_, row)| row.rev <= since.rev) {
                assert_eq!(since.records.get(path), Some(&row.cid), "an export since {} lacks {path}", since.rev);
            }
        }
    }
}
