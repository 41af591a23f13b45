//! What an owner remembers of a repository, and how it reads what it lacks.

use std::{collections::BTreeMap, rc::Rc};

use codec::Did;
use futures_util::future::try_join_all;
use mst::{Blocks, Tree};

use crate::{
    account::session,
    app::Core,
    crypto::SigningKey,
    db::{Lookup, Row},
    error::{Error, Result},
    repo::{columns::head_at, commit::Head},
};

/// Past this, a tree keeps only the paths that were written last.
const TREE_BYTES_MAX: usize = 64 << 10;

/// The account, its head, and the nodes around a path from a layer down, all from one snapshot.
static AROUND: Lookup<(String, String, i16)> = Lookup::new(
    "SELECT k.n, a.id, a.signing_key, r.head, r.rev, r.root, r.root_layer,
        ARRAY(SELECT * FROM tree_rows(a.id, least(k.layer, r.root_layer), k.path))
    FROM unnest($1::text[], $2::text[], $3::int2[]) WITH ORDINALITY k (did, path, layer, n),
        LATERAL (SELECT id, signing_key FROM accounts WHERE did = k.did COLLATE \"C\" OFFSET 0) a,
        repo_row(a.id) r",
);

/// A repository at one commit. Another node may have moved it on.
#[derive(Clone)]
pub struct Warm {
    pub signer: Rc<Signer>,
    pub head: Head,
    pub tree: Tree,
}

pub struct Signer {
    pub id: i64,
    pub did: Did,
    pub sealed_key: Vec<u8>,
    pub key: SigningKey,
}

impl Warm {
    /// Reads the head, and the nodes around `path`.
    pub async fn read(core: &'static Core, did: &Did, path: &str) -> Result<Self> {
        let row = around(core, did, path.to_owned(), u8::MAX).await?;
        let (sealed_key, head): (Vec<u8>, _) = (row.get(2), head_at(&row, 3)?);
        let key = core.vault.open_key(&sealed_key, did).map_err(Error::internal)?;
        let mut tree = head.tree();
        tree.load([path], &blocks(std::slice::from_ref(&row)))?;
        Ok(Self { signer: Rc::new(Signer { id: row.get(1), did: did.clone(), sealed_key, key }), head, tree })
    }

    /// One path for each node that writing `paths` needs and the tree lacks, with that node's layer.
    pub fn lacks<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Vec<(String, u8)> {
        let lacking: BTreeMap<_, _> = paths.filter_map(|path| Some((self.tree.missing(path)?, path))).collect();
        lacking.into_iter().map(|(position, path)| (path.to_owned(), position.layer)).collect()
    }

    /// Loads what `lacks` named. Returns false if the repository has moved on.
    pub async fn load(&mut self, core: &'static Core, lacking: &[(String, u8)]) -> Result<bool> {
        let did = &self.signer.did;
        let rows = try_join_all(lacking.iter().map(|(path, layer)| around(core, did, path.clone(), *layer))).await?;
        if rows.iter().any(|row| row.get::<_, &[u8]>(3) != self.head.cid.as_bytes()) {
            return Ok(false);
        }
        let paths = lacking.iter().map(|(path, _)| path.as_str());
        self.tree.load(paths.clone(), &blocks(&rows))?;
        if self.lacks(paths).is_empty() {
            Ok(true)
        } else {
            Err(Error::internal(format!("the stored tree of {did} does not match its commit")))
        }
    }

    /// Keeps the tree within its bound. Of the `recent` paths, the last of each collection is where TIDs go next.
    pub fn trim<'a>(&mut self, recent: impl Iterator<Item = &'a str>) {
        if self.tree.weight() > TREE_BYTES_MAX {
            let last: BTreeMap<_, _> = recent.map(|path| (path.split('/').next(), path)).collect();
            self.tree.unload_except(last.into_values().take(8));
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<(Self, Signer)>() + self.signer.sealed_key.len() + self.tree.weight()
    }
}

async fn around(core: &'static Core, did: &Did, path: String, layer: u8) -> Result<Row> {
    let rows = core.reads.lookup(&AROUND, (did.as_str().to_owned(), path, layer.into())).await?;
    // Sessions end with their account.
    rows.into_iter().next().ok_or_else(session::revoked)
}

fn blocks(rows: &[Row]) -> Blocks<'_> {
    rows.iter().flat_map(|row| row.get::<_, Vec<&[u8]>>(7)).collect()
}
