//! A small difference from an earlier revision, found without reading the rest of the repository.
//!
//! Whatever changes a record or a node changes every node above it, so a descent can stop at each older node.

use std::{cmp::Reverse, sync::Arc};

use codec::{Cid, car};

use super::{cid_at, spill::Sender};
use crate::base::{
    db::{AccountId, Tx, column},
    error::Result,
};

/// Past this much in changed nodes, a pass over the whole repository is about as quick, and needs no memory.
const NODE_BYTES_MAX: usize = 1 << 20;

const NODES: &str = "
    SELECT key, n.block FROM unnest($3::text[]) key, LATERAL (
        SELECT rev, block FROM nodes WHERE repo_id = $1 AND layer = $4 AND left_key = key
        ORDER BY generation DESC LIMIT 1
    ) n WHERE n.rev > $2";
const RECORDS: &str = "
    SELECT key, r.cid, r.block FROM unnest($3::text[]) WITH ORDINALITY k (key, n), record_row($1, key) r
    WHERE r.rev > $2 ORDER BY n";

pub(super) struct Changes {
    id: AccountId,
    since: i64,
    /// Each block after its left key and layer, which sort in streamable order.
    nodes: Vec<(Arc<str>, Reverse<i16>, Vec<u8>)>,
    /// The keys in those nodes. The changed records are among them.
    paths: Vec<Arc<str>>,
}

impl Changes {
    pub async fn if_few(tx: &Tx, id: AccountId, root_layer: i16, since: i64) -> Result<Option<Self>> {
        let mut changes = Self { id, since, nodes: Vec::new(), paths: Vec::new() };
        let mut left_keys = vec![Arc::<str>::from("")];
        let mut bytes = 0;
        for layer in (0..=root_layer).rev() {
            let mut below = Vec::new();
            tx.each(NODES, &[&id, &since, &column(&left_keys, |key| &**key), &layer], |row| {
                let (left_key, block): (Arc<str>, &[u8]) = (row.get::<_, &str>(0).into(), row.get(1));
                bytes += block.len();
                if bytes <= NODE_BYTES_MAX {
                    let keys: Vec<_> = mst::keys_of(block, (layer < root_layer).then_some(layer as u8))?.collect();
                    below.extend(keys.iter().chain([&left_key]).cloned());
                    changes.paths.extend(keys);
                    changes.nodes.push((left_key, Reverse(layer), block.to_vec()));
                }
                Ok(())
            })
            .await?;
            if bytes > NODE_BYTES_MAX {
                return Ok(None);
            }
            left_keys = below;
        }
        Ok(Some(changes))
    }

    pub async fn write(mut self, tx: &Tx, out: &mut Sender) -> Result<()> {
        self.nodes.sort_unstable();
        self.paths.sort_unstable();
        let mut nodes = self.nodes.iter().peekable();
        let mut write_nodes = |before: Option<&str>, out: &mut Sender| {
            while let Some((.., block)) = nodes.next_if(|(left_key, ..)| before.is_none_or(|path| **left_key < *path)) {
                car::write_block(out.buffer(), &Cid::of_cbor(block), block);
            }
        };
        tx.each(RECORDS, &[&self.id, &self.since, &column(&self.paths, |path| &**path)], |row| {
            write_nodes(Some(row.get(0)), out);
            car::write_block(out.buffer(), &cid_at(row, 1)?, row.get(2));
            out.send_if_full()
        })
        .await?;
        write_nodes(None, out);
        Ok(())
    }
}
