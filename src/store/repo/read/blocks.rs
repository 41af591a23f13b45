//! Blocks by CID. Tree nodes are stored by position, so finding one below the root means hashing the tree.

use std::collections::BTreeSet;

use codec::{Cid, car};

use super::snapshot;
use crate::{
    base::{
        db::{AccountId, Db, Row},
        error::{Error, Result},
    },
    store::repo::{self, Repos},
};

/// The most that one reply may hold.
const BYTES_MAX: i64 = 32 << 20;

/// `$4` allows replaced and deleted records. A block is null once the blocks up to it exceed `$5` bytes.
const INDEXED: &str = "
    SELECT CASE WHEN sum(octet_length(block)) OVER (ROWS UNBOUNDED PRECEDING) <= $5 THEN block END
    FROM unnest($2::int8[], $3::bytea[]) k(cid_key, cid), LATERAL (
        SELECT commit AS block FROM repo_row($1) WHERE head = k.cid
        UNION ALL
        SELECT (SELECT block FROM nodes WHERE repo_id = $1 AND layer = p.root_layer AND left_key = ''
                ORDER BY generation DESC LIMIT 1)
        FROM repo_row($1) p WHERE p.root = k.cid
        UNION ALL
        SELECT block FROM records WHERE repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid
        UNION ALL
        SELECT block FROM record_versions WHERE $4 AND repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid AND NOT released
        LIMIT 1
    ) found";

/// From the top down, so that a client that walks the tree is answered before the leaves are reached.
const SCAN: &str =
    "SELECT block FROM nodes WHERE repo_id = $1 AND sha256(block) = ANY ($2) ORDER BY layer DESC LIMIT $3";

/// A CAR file without roots, into which one repository's blocks are gathered.
pub struct Gathering {
    id: AccountId,
    missing: BTreeSet<Cid>,
    car: Vec<u8>,
}

impl Gathering {
    /// Takes what an index can find: the commit, the root and records. The `privileged` get old records too.
    pub async fn start(db: &Db, id: AccountId, privileged: bool, cids: &[Cid]) -> Result<Self> {
        let mut gathering = Self { id, missing: cids.iter().copied().collect(), car: Vec::new() };
        car::write_header(&mut gathering.car, None);
        let keys: Vec<_> = gathering.missing.iter().map(repo::cid_key).collect();
        let cids: Vec<_> = gathering.missing.iter().map(Cid::as_bytes).collect();
        let rows = db.query(INDEXED, &[&id, &keys, &cids, &privileged, &BYTES_MAX]).await?;
        gathering.add(&rows).map(|()| gathering)
    }

    /// Whether some of the blocks can only be found by [`Self::scan`].
    pub fn needs_scan(&self) -> bool {
        !self.missing.is_empty() && !self.missing.iter().any(Cid::is_raw)
    }

    pub async fn scan(mut self, repos: &'static Repos) -> Result<Self> {
        let scan = async move || {
            let digests: Vec<_> = self.missing.iter().map(Cid::digest).collect();
            let tx = snapshot(repos.db).await?;
            let rows = tx.query(SCAN, &[&self.id, &digests, &(digests.len() as i64)]).await?;
            tx.commit().await?;
            self.add(&rows).map(|()| self)
        };
        repos.readers.scans.run_async(scan).await
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        if self.missing.is_empty() {
            return Ok(self.car);
        }
        let missing: Vec<_> = self.missing.iter().map(Cid::to_string).collect();
        Err(Error::invalid(format!("Could not find cids: {}", missing.join(","))))
    }

    fn add(&mut self, rows: &[Row]) -> Result<()> {
        let too_large = || Error::invalid(format!("These blocks exceed {BYTES_MAX} bytes; ask for fewer at a time"));
        for row in rows {
            let block = row.try_get::<_, Option<&[u8]>>(0)?.ok_or_else(too_large)?;
            let cid = Cid::of_cbor(block);
            if self.missing.remove(&cid) {
                car::write_block(&mut self.car, &cid, block);
            }
        }
        Ok(())
    }
}
