//! Blocks by CID. Tree nodes are stored by position, so finding one below the root means hashing the tree.

use std::collections::BTreeSet;

use codec::{Cid, car};

use super::{
    cid_at,
    large::{self, CarBlocks, Deferred, Reply},
    snapshot,
};
use crate::{
    base::{
        db::{AccountId, Db},
        error::{Error, Result},
    },
    store::repo::{self, Repos},
};

/// The most that one reply may hold.
const BYTES_MAX: usize = 32 << 20;

/// `$4` allows replaced and deleted records. A record that is not small comes without its block.
const INDEXED: &str = "
    SELECT k.cid, octet_length(block) AS bytes,
           CASE WHEN NOT is_record OR octet_length(block) <= 2048 THEN block END AS block
    FROM unnest($2::int8[], $3::bytea[]) k(cid_key, cid), LATERAL (
        SELECT commit AS block, false AS is_record FROM repo_row($1) WHERE head = k.cid
        UNION ALL
        SELECT (SELECT block FROM nodes WHERE repo_id = $1 AND layer = p.root_layer AND left_key = ''
                ORDER BY generation DESC LIMIT 1), false
        FROM repo_row($1) p WHERE p.root = k.cid
        UNION ALL
        SELECT block, true FROM records WHERE repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid
        UNION ALL
        SELECT block, true FROM record_versions
        WHERE $4 AND repo_id = $1 AND cid_key = k.cid_key AND cid = k.cid AND NOT released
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
    deferred: Vec<Deferred>,
}

impl Gathering {
    /// Takes what an index can find: the commit, the root and records. The `privileged` get old records too.
    pub async fn start(db: &Db, id: AccountId, privileged: bool, cids: &[Cid]) -> Result<Self> {
        let mut gathering = Self { id, missing: cids.iter().copied().collect(), car: Vec::new(), deferred: Vec::new() };
        car::write_header(&mut gathering.car, None);
        let keys: Vec<_> = gathering.missing.iter().map(repo::cid_key).collect();
        let cids: Vec<_> = gathering.missing.iter().map(Cid::as_bytes).collect();
        for row in db.query(INDEXED, &[&id, &keys, &cids, &privileged]).await? {
            if let Some(block) = row.try_get("block")? {
                gathering.add(block);
            } else {
                let record = Deferred { cid: cid_at(&row, "cid")?, bytes: row.try_get::<_, i32>("bytes")? as usize };
                gathering.missing.remove(&record.cid);
                gathering.deferred.push(record);
            }
        }
        Ok(gathering)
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
            rows.iter().for_each(|row| self.add(row.get("block")));
            Ok(self)
        };
        repos.readers.scans.run_async(scan).await
    }

    pub async fn finish(self, repos: &'static Repos) -> Result<Reply> {
        if self.car.len() + self.deferred.iter().map(|record| record.bytes).sum::<usize>() > BYTES_MAX {
            return Err(Error::invalid(format!("These blocks exceed {BYTES_MAX} bytes; ask for fewer at a time")));
        }
        if !self.missing.is_empty() {
            let missing: Vec<_> = self.missing.iter().map(Cid::to_string).collect();
            return Err(Error::invalid(format!("Could not find cids: {}", missing.join(","))));
        }
        if self.deferred.is_empty() {
            return Ok(Reply::Small(self.car));
        }
        large::reply(repos, self.id, self.car, self.deferred, CarBlocks).await
    }

    fn add(&mut self, block: &[u8]) {
        let cid = Cid::of_cbor(block);
        if self.missing.remove(&cid) {
            car::write_block(&mut self.car, &cid, block);
        }
    }
}
