//! The arguments of the SQL function `write_batch`.

use tokio_postgres::types::ToSql;

use super::{
    Op,
    chain::{Chain, NewCommit},
};
use crate::{
    base::{
        db::{AccountId, columns::stored},
        error::Result,
    },
    store::repo::{
        cid_key,
        quota::Usage,
        rows::{BlobCitation, CollectionWrite, CommitWrite, HeadWrite, NodeWrite, RecordWrite},
    },
};

pub const WRITE_BATCH: &str = "SELECT * FROM write_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";

/// How many of a commit's paths its history row names.
const WRITTEN_MAX: usize = 10;

#[derive(Default)]
pub struct BatchRows<'a> {
    pub heads: Vec<HeadWrite<'a>>,
    pub commits: Vec<CommitWrite<'a>>,
    pub new_nodes: Vec<NodeWrite<'a>>,
    pub changed_nodes: Vec<NodeWrite<'a>>,
    pub gone_nodes: Vec<NodeWrite<'a>>,
    pub created: Vec<RecordWrite<'a>>,
    pub updated: Vec<RecordWrite<'a>>,
    pub deleted: Vec<RecordWrite<'a>>,
    pub sole_subjects: Vec<RecordWrite<'a>>,
    pub citations: Vec<BlobCitation<'a>>,
    pub collections: Vec<CollectionWrite<'a>>,
}

impl<'a> BatchRows<'a> {
    pub fn params<'p>(&'p self, [max_blocks, max_bytes]: &'p [i64; 2]) -> [&'p (dyn ToSql + Sync); 13] {
        [
            &self.heads,
            &self.commits,
            &self.new_nodes,
            &self.changed_nodes,
            &self.gone_nodes,
            &self.created,
            &self.updated,
            &self.deleted,
            &self.sole_subjects,
            &self.citations,
            &self.collections,
            max_blocks,
            max_bytes,
        ]
    }

    pub fn add(&mut self, chain: &'a Chain) -> Result<()> {
        let Chain { base, tip, links, .. } = chain;
        let repo = tip.signer.id;
        let rev = stored(tip.head.rev);
        let mut growth = Usage::default();
        let mut charged = false;
        for (ops, commit) in chain.commits() {
            charged |= self.add_commit(repo, ops, commit, &mut growth);
        }
        chain.node_changes(|mst::Change { position, before, after }| {
            before.inspect(|block| growth.remove_block(block));
            after.inspect(|block| growth.add_block(block));
            let list = match (before, after) {
                (None, _) => &mut self.new_nodes,
                (_, None) => &mut self.gone_nodes,
                _ => &mut self.changed_nodes,
            };
            let mst::Position { layer, left_key } = position;
            list.push(NodeWrite { repo, rev, layer: layer.into(), left_key, block: after.unwrap_or_default() });
        })?;
        self.add_collections(chain)?;

        let mut sessions: Vec<_> = links.iter().filter_map(|(write, _)| write.request.session_id).collect();
        sessions.sort_unstable();
        sessions.dedup();
        self.heads.push(HeadWrite {
            repo,
            old_head: base.head.cid.as_bytes(),
            signing_key: &tip.signer.sealed_key,
            sessions,
            head: tip.head.cid.as_bytes(),
            rev,
            root: tip.head.root.as_bytes(),
            root_layer: tip.head.root_layer.into(),
            commit: chain.commits().next_back().map(|(_, commit)| &commit.signed.block[..]),
            records: growth.records,
            blocks: growth.blocks,
            bytes: growth.bytes,
            charged,
        });
        Ok(())
    }

    /// Returns whether it writes any record, as quota never refuses a commit that only deletes.
    fn add_commit(&mut self, repo: AccountId, ops: &'a [Op], commit: &'a NewCommit, growth: &mut Usage) -> bool {
        let rev = stored(commit.signed.head.rev);
        let block = &commit.signed.block;
        growth.add_block(block);
        for change in &commit.changes {
            let op = &ops[change.op];
            let path = op.path();
            let bare = RecordWrite { repo, rev, path, ..RecordWrite::default() };
            growth.records += i64::from(op.record.is_some()) - i64::from(change.before.is_some());
            let Some(record) = &op.record else {
                self.deleted.push(bare);
                continue;
            };
            // The version that it replaces moves to history, where it still counts.
            growth.add_block(&record.block);
            let bare = RecordWrite { subject: record.subject.map(|subject| subject.stored(repo)), ..bare };
            if op.sole_of_subject {
                self.sole_subjects.push(bare.clone());
            }
            let list = if change.before.is_some() { &mut self.updated } else { &mut self.created };
            list.push(RecordWrite {
                cid: record.cid.as_bytes(),
                cid_key: cid_key(&record.cid),
                block: &record.block,
                ..bare
            });
            self.citations.extend(record.blobs.iter().map(|blob| BlobCitation {
                repo,
                rev,
                path,
                cid: &blob.cid,
                mime_type: &blob.mime_type,
                size: blob.size,
            }));
        }
        let written = commit.changes.iter().map(|change| &ops[change.op]).filter(|op| op.record.is_some());
        let written = written.map(Op::path).take(WRITTEN_MAX).collect::<Vec<_>>().join(" ");
        let writes_a_record = !written.is_empty();
        self.commits.push(CommitWrite { repo, rev, block, written, event: &commit.event.body });
        writes_a_record
    }

    /// The collections that gained their first record or lost their last. The tree knows, so no query is needed.
    fn add_collections(&mut self, chain: &'a Chain) -> Result<()> {
        let mut seen = smallvec::SmallVec::<[&str; 4]>::new();
        for path in chain.commits().flat_map(|(ops, commit)| commit.changes.iter().map(|change| ops[change.op].path()))
        {
            let (collection, _) = path.split_once('/').unwrap_or_default();
            if !seen.contains(&collection) {
                seen.push(collection);
                let present = chain.tip.tree.has_prefix_of(path, collection.len() + 1)?;
                if present != chain.base.tree.has_prefix_of(path, collection.len() + 1)? {
                    self.collections.push(CollectionWrite { repo: chain.tip.signer.id, collection, present });
                }
            }
        }
        Ok(())
    }
}
