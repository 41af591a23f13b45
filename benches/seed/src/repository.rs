//! A made-up repository, as the rows that an import would store.

use atoll::{
    base::{
        db::{AccountId, columns::stored},
        error::{Error, Result},
    },
    store::repo::{cid_key, next_tid, quota::Usage, record::Subject},
};
use codec::{Cid, Did, json};
use protocol::{commit::Signed, crypto::SigningKey};

use crate::{
    records::{MIX, POST, post_key, write_record},
    rows::{Rows, Table},
};

pub const IMAGE_BYTES: usize = 4096;
pub const IMAGE_TYPE: &str = "image/jpeg";
/// Of an account's posts, every so many has an image.
const POSTS_PER_IMAGE: usize = 10;

pub const RECORDS: Table = Table { name: "records", columns: "repo_id, rev, path, cid, cid_key, block, subject" };
pub const NODES: Table = Table { name: "nodes", columns: "repo_id, rev, layer, left_key, block" };
pub const COMMITS: Table = Table { name: "commits", columns: "repo_id, rev, block" };
pub const COLLECTIONS: Table = Table { name: "repo_collections", columns: "collection, repo_id" };
pub const BLOB_REFS: Table = Table { name: "blob_refs", columns: "account_id, rev, path, cid" };
pub const REPOS: Table =
    Table { name: "repos", columns: "id, rev, head, root, root_layer, commit, record_count, used_blocks, used_bytes" };

pub struct Repository<'a> {
    pub id: AccountId,
    pub did: &'a Did,
    pub key: &'a SigningKey,
    pub records: usize,
    pub images: &'a [Cid],
    /// Whether its records and nodes lie among those of others, as if all had written at a steady pace for years.
    pub interleave: bool,
}

/// How many of a repository's `records` are in `collection`. There is always a post for workloads to ask for, and the
/// first of `MIX` takes what rounding leaves.
pub fn count(collection: &str, records: usize) -> usize {
    let [_, others @ ..] = MIX.map(|(name, percent)| (name, (records * percent / 100).max(usize::from(name == POST))));
    let rest = || records - others.iter().map(|(_, count)| count).sum::<usize>();
    others.iter().find(|(name, _)| *name == collection).map_or_else(rest, |(_, count)| *count)
}

impl Repository<'_> {
    /// Returns its commit.
    pub fn add_to(&self, rows: &mut Rows) -> Result<Signed> {
        let (revision, own_place) = (next_tid(), self.id.0 as u32);
        let (id, rev): (&[u8], &[u8]) = (&self.id.0.to_be_bytes(), &stored(revision).to_be_bytes());
        // The time of a write is a fraction of the host's life.
        let place = |time: f64| if self.interleave { (time * f64::from(u32::MAX)) as u32 } else { own_place };
        let (mut usage, mut nodes, mut text) = (Usage::default(), Vec::new(), String::new());
        let mut tree = mst::Builder::new(|at: mst::Position, _: &Cid, node: &[u8]| {
            nodes.push((i16::from(at.layer), at.left_key.to_owned(), node.to_vec()));
        });
        for (collection, _) in MIX {
            let count = count(collection, self.records);
            if count > 0 {
                rows.add(COLLECTIONS, own_place, &[collection.as_bytes(), id].map(Some));
            }
            for n in 0..count {
                let path = format!("{collection}/{}", post_key(n));
                let place = place((n as f64 + fastrand::f64()) / count as f64);
                text.clear();
                write_record(collection, &mut text);
                if collection == POST && (n + 1).is_multiple_of(POSTS_PER_IMAGE) {
                    let image = &self.images[fastrand::usize(..self.images.len())];
                    embed(&mut text, image);
                    rows.add(BLOB_REFS, place, &[id, rev, path.as_bytes(), image.text().as_bytes()].map(Some));
                }
                let block = json::to_cbor(&text).map_err(Error::internal)?;
                let cid = Cid::of_cbor(&block);
                tree.push(&path, cid)?;
                usage.add_block(&block);
                let subject = Subject::of(collection, &block).map(|subject| subject.stored(self.id));
                let key = cid_key(&cid).to_be_bytes();
                let [id, rev, path, cid, key, block] =
                    [id, rev, path.as_bytes(), cid.as_bytes(), &key, &block].map(Some);
                rows.add(RECORDS, place, &[id, rev, path, cid, key, block, subject.as_deref()]);
            }
        }
        let commit = Signed::new(self.did, revision, &tree.finish()?, self.key);
        for (layer, left_key, node) in nodes {
            usage.add_block(&node);
            let row = [id, rev, &layer.to_be_bytes(), left_key.as_bytes(), &node];
            rows.add(NODES, place(fastrand::f64()), &row.map(Some));
        }
        let Signed { head, block } = &commit;
        usage.add_block(block);
        let [records, blocks, bytes] = [self.records as i64, usage.blocks, usage.bytes].map(i64::to_be_bytes);
        let layer = i16::from(head.root_layer).to_be_bytes();
        let row = [id, rev, head.cid.as_bytes(), head.root.as_bytes(), &layer, block, &records, &blocks, &bytes];
        rows.add(REPOS, own_place, &row.map(Some));
        rows.add(COMMITS, own_place, &[id, rev, block].map(Some));
        Ok(commit)
    }
}

fn embed(post: &mut String, image: &Cid) {
    let blob =
        serde_json::json!({ "$type": "blob", "ref": { "$link": image }, "mimeType": IMAGE_TYPE, "size": IMAGE_BYTES });
    let embed = serde_json::json!({ "$type": "app.bsky.embed.images", "images": [{ "alt": "", "image": blob }] });
    post.insert_str(post.len() - 1, &format!(r#","embed":{embed}"#));
}
