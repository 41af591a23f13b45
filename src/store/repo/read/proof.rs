//! Proofs that a repository holds a record, or does not.

use codec::{Cid, Did, Nsid, RecordKey, car};

use super::{
    cid_at,
    large::{self, CarBlocks, Deferred, Reply},
    not_found, path, repo_of_did, require_available,
};
use crate::{
    base::{
        db::{Lookup, Reads},
        error::{Error, Result},
    },
    store::repo::Repos,
};

/// On each layer, only the node that starts last before a key can be on its path. One statement sees one commit.
static PROOF: Lookup<(String, String)> = Lookup::of_up_to(
    256 * 1024,
    concat!(
        "SELECT k.n, a.status, p.head, p.commit, p.root, p.root_layer,
            CASE WHEN octet_length(r.block) <= 32768 THEN r.block END,
            ARRAY(SELECT node.block
                  FROM generate_series(0, p.root_layer) layers(layer),
                  LATERAL (SELECT block FROM nodes
                           WHERE repo_id = a.id AND layer = layers.layer::int2 AND left_key < k.path
                           ORDER BY left_key DESC, generation DESC LIMIT 1) node),
            a.id, octet_length(r.block)
     FROM unnest($1::text[], $2::text[]) WITH ORDINALITY k(did, path, n), ",
        repo_of_did!(),
        " LEFT JOIN record_row(a.id, k.path) r ON true"
    ),
);

/// A CAR file of the commit, the tree's nodes from its root towards the key, and the record if there is one.
pub async fn proof(
    repos: &'static Repos,
    reads: &'static Reads,
    did: &Did,
    privileged: bool,
    collection: &Nsid,
    rkey: &RecordKey,
) -> Result<Reply> {
    let key = path(collection, rkey);
    let rows = reads.lookup(&PROOF, (did.as_str().into(), key.clone())).await?;
    let row = rows.first().ok_or_else(|| not_found(did))?;
    require_available(did, row.try_get(1)?, privileged)?;

    let (head, commit) = (cid_at(row, 2)?, row.try_get::<_, &[u8]>(3)?);
    let (record, nodes): (Option<&[u8]>, Vec<&[u8]>) = (row.try_get(6)?, row.try_get(7)?);
    let blocks = nodes.iter().chain(&record).chain([&commit]);
    let header_bytes = car::block_len(Cid::LEN);
    let mut out = Vec::with_capacity(header_bytes + blocks.map(|block| car::block_len(block.len())).sum::<usize>());
    car::write_header(&mut out, Some(&head));
    car::write_block(&mut out, &head, commit);

    let mut tree = mst::Tree::stored(cid_at(row, 4)?, row.try_get::<_, i16>(5)? as u8);
    tree.load([key.as_str()], &nodes.into_iter().collect()).map_err(Error::internal)?;
    let found = tree.proof(&key, |cid, node| car::write_block(&mut out, cid, node)).map_err(Error::internal)?;
    match (found, record, row.try_get::<_, Option<i32>>(9)?) {
        (Some(cid), Some(record), _) => car::write_block(&mut out, &cid, record),
        (Some(cid), None, Some(bytes)) => {
            let id = row.try_get(8)?;
            let record = Deferred { cid, bytes: bytes as usize };
            drop((rows, tree));
            return Box::pin(large::reply(repos, id, out, vec![record], CarBlocks)).await;
        }
        (None, _, None) => {}
        _ => return Err(Error::internal(format!("the tree and the records of {did} disagree about {key}"))),
    }
    Ok(Reply::Small(out))
}
