//! A made-up repository, in memory.

use std::collections::HashMap;

use atoll::{
    base::error::{Error, Result},
    store::repo::import::adopt::Blocks,
};
use bytes::Bytes;
use codec::{Cid, cbor, json};

use crate::records::{MIX, POST, post_key, write_record};

pub const IMAGE_BYTES: usize = 4096;
pub const IMAGE_TYPE: &str = "image/jpeg";
/// Of an account's posts, every so many has an image.
const POSTS_PER_IMAGE: usize = 10;

pub struct Repository {
    /// It has no revision, so it is signed anew when it is stored.
    pub commit: Cid,
    blocks: HashMap<Cid, Bytes>,
}

/// How many of a repository's `records` are in `collection`. The first of `MIX` takes what rounding leaves.
pub fn count(collection: &str, records: usize) -> usize {
    let [_, others @ ..] = MIX.map(|(name, percent)| (name, records * percent / 100));
    let rest = || records - others.iter().map(|(_, count)| count).sum::<usize>();
    others.iter().find(|(name, _)| *name == collection).map_or_else(rest, |(_, count)| *count)
}

impl Repository {
    pub fn of(records: usize, images: &[Cid]) -> Result<Self> {
        let (mut blocks, mut nodes, mut text) = (HashMap::new(), Vec::new(), String::new());
        let mut tree = mst::Builder::new(|_, cid: &Cid, node: &[u8]| nodes.push((*cid, Bytes::copy_from_slice(node))));
        for (collection, _) in MIX {
            for n in 0..count(collection, records) {
                text.clear();
                write_record(collection, &mut text);
                if collection == POST && (n + 1).is_multiple_of(POSTS_PER_IMAGE) {
                    embed(&mut text, &images[fastrand::usize(..images.len())]);
                }
                let block = json::to_cbor(&text).map_err(Error::internal)?;
                let cid = Cid::of_cbor(&block);
                tree.push(&format!("{collection}/{}", post_key(n)), cid)?;
                blocks.insert(cid, block.into());
            }
        }
        let (root, mut block) = (tree.finish()?.root(), Vec::new());
        cbor::Writer::new(&mut block).map(2).text("sig").bytes(&[]).text("data").link(&root);
        let commit = Cid::of_cbor(&block);
        blocks.extend(nodes.into_iter().chain([(commit, block.into())]));
        Ok(Self { commit, blocks })
    }
}

fn embed(post: &mut String, image: &Cid) {
    let blob =
        serde_json::json!({ "$type": "blob", "ref": { "$link": image }, "mimeType": IMAGE_TYPE, "size": IMAGE_BYTES });
    let embed = serde_json::json!({ "$type": "app.bsky.embed.images", "images": [{ "alt": "", "image": blob }] });
    post.insert_str(post.len() - 1, &format!(r#","embed":{embed}"#));
}

impl Blocks for Repository {
    fn reader(&self) -> Result<impl Fn(&Cid) -> Result<Option<Bytes>>> {
        Ok(|cid: &Cid| Ok(self.blocks.get(cid).cloned()))
    }
}
