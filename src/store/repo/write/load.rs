//! Reading the head of a repository, and the tree nodes that its writes need.

use std::rc::Rc;

use codec::{Cid, Did};
use futures_util::future::try_join_all;
use mst::Blocks;

use super::{
    Services,
    warm::{Lacking, Signer, Warm},
};
use crate::{
    base::{
        db::{Lookup, Reads, Row},
        error::{Error, Result},
    },
    store::{account::session, repo::columns::head_at},
};

/// The account, its head, and the nodes around a path from a layer down, all from one snapshot. One who has the tree
/// of that head gets no nodes.
static AROUND: Lookup<(String, String, i16, Vec<u8>)> = Lookup::new(
    "SELECT k.n, a.id, a.signing_key, r.head, r.rev, r.root, r.root_layer,
        ARRAY(SELECT * FROM tree_rows(a.id, least(k.layer, r.root_layer), k.path) WHERE r.head <> k.had)
    FROM unnest($1::text[], $2::text[], $3::int2[], $4::bytea[]) WITH ORDINALITY k (did, path, layer, had, n),
        LATERAL (SELECT id, signing_key FROM accounts WHERE did = k.did COLLATE \"C\" OFFSET 0) a,
        repo_row(a.id) r",
);

/// Reads the head, and the nodes around `path`. What is still current of `cached` is kept instead.
pub async fn head(services: Services, did: &Did, path: String, cached: Option<Warm>) -> Result<Warm> {
    let row = around(services.reads, did, path.clone(), u8::MAX, cached.as_ref().map(|warm| warm.head.cid)).await?;
    let (id, sealed_key, head) = (row.get(1), row.get::<_, &[u8]>(2), head_at(&row, 3)?);
    let signer = match &cached {
        Some(Warm { signer, .. }) if signer.id == id && signer.sealed_key == sealed_key => signer.clone(),
        _ => {
            let key = services.vault.open_key(sealed_key, did).map_err(Error::internal)?;
            Rc::new(Signer { id, did: did.clone(), sealed_key: sealed_key.to_vec(), key })
        }
    };
    match cached {
        Some(warm) if warm.head.cid == head.cid => Ok(Warm { signer, ..warm }),
        _ => Warm::new(signer, head, &path, &blocks(std::slice::from_ref(&row))),
    }
}

/// Adds the `lacking` nodes to `warm`. Returns false if the repository has moved on.
pub async fn nodes(reads: &'static Reads, warm: &mut Warm, lacking: &[Lacking]) -> Result<bool> {
    let did = &warm.signer.did;
    let rows = try_join_all(lacking.iter().map(|node| around(reads, did, node.path.clone(), node.layer, None))).await?;
    if rows.iter().any(|row| row.get::<_, &[u8]>(3) != warm.head.cid.as_bytes()) {
        return Ok(false);
    }
    warm.add(lacking, &blocks(&rows)).map(|()| true)
}

async fn around(reads: &'static Reads, did: &Did, path: String, layer: u8, had: Option<Cid>) -> Result<Row> {
    let had = had.map(|head| head.as_bytes().to_vec()).unwrap_or_default();
    let rows = reads.lookup(&AROUND, (did.as_str().to_owned(), path, layer.into(), had)).await?;
    // Sessions end with their account.
    rows.into_iter().next().ok_or_else(session::revoked)
}

fn blocks(rows: &[Row]) -> Blocks<'_> {
    rows.iter().flat_map(|row| row.get::<_, Vec<&[u8]>>(7)).collect()
}
