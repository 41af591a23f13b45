//! Refusing an import that is known not to fit, before any of it is loaded.
//!
//! Blobs count too, by the sizes that their records state. Tools that move an account only log an upload that fails,
//! and then close the old account, so the import is the last step at which a refusal loses nothing.

use codec::{Cid, blob::BlobRef};
use foldhash::HashMap;

use super::{
    compare::Difference,
    load::{BLOB_REFS_MAX, cited_blobs, too_many_refs},
};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::{Kind, Result},
    },
    store::{
        account::quota::{Quota, Quotas},
        blob::{self, Holding},
        repo::{Repos, quota::Usage},
    },
};

/// All that an archive holds, needed or not, and with repeats.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    blocks: Usage,
    blob_refs: u64,
    blob_bytes: u64,
    largest_blob: u64,
}

impl Contents {
    pub fn add(&mut self, block: &[u8]) {
        self.blocks.add_block(block);
        // Most blocks cite nothing, and searching is cheaper than parsing.
        if memchr::memmem::find(block, b"mimeType").is_none() {
            return;
        }
        for size in codec::blob::find(block).into_iter().flatten().map(|blob| blob.size.unwrap_or(0)) {
            self.blob_refs += 1;
            self.blob_bytes = self.blob_bytes.saturating_add(size);
            self.largest_blob = self.largest_blob.max(size);
        }
    }

    /// Whether it fits even on top of all that the account has, which spares most imports a `Forecast`.
    pub async fn surely_fits(
        &self,
        repos: &Repos,
        tx: &Tx,
        id: AccountId,
        used: Usage,
        quotas: Quotas,
    ) -> Result<bool> {
        if used.plus(self.blocks).check(&quotas).is_err() {
            return Ok(false);
        } else if self.blob_refs == 0 {
            return Ok(true);
        }
        let held = blob::usage(tx, id).await?;
        let cited = blob::counts(tx, id).await?;
        let count = self.blob_refs + (held.count + cited.expected - cited.imported) as u64;
        Ok(count <= quotas.get(Quota::BlobCount)
            && self.blob_bytes.saturating_add(held.bytes as u64) <= quotas.get(Quota::BlobBytes)
            && self.largest_blob <= repos.config.blobs.max_bytes)
    }
}

/// What the account would hold once the import is loaded and its blobs have arrived.
pub struct Forecast<'a> {
    repos: &'a Repos,
    used: Usage,
    quotas: Quotas,
    /// Whether any record is written, as quota never refuses what only deletes.
    is_charged: bool,
    owned: HashMap<Cid, Holding>,
    /// The blobs of the records that the import has so far left as they are.
    kept: HashMap<String, Vec<Cid>>,
    /// The blobs of the records that it writes, each with its stated size.
    cited: HashMap<Cid, u64>,
}

impl<'a> Forecast<'a> {
    pub async fn begin(repos: &'a Repos, tx: &Tx, id: AccountId, used: Usage, quotas: Quotas) -> Result<Self> {
        let owned = blob::holdings(tx, id).await?;
        let kept = blob::references(tx, id).await?;
        Ok(Self { repos, used, quotas, is_charged: false, owned, kept, cited: HashMap::default() })
    }

    pub fn take(&mut self, batch: Vec<Difference>) -> Result<()> {
        for difference in batch {
            match difference {
                Difference::Node { block, comes: true, .. } => self.used.add_block(&block),
                Difference::Node { block, comes: false, .. } => self.used.remove_block(&block),
                Difference::Collection(_) => {}
                Difference::Deleted { path } => drop(self.kept.remove(&*path)),
                Difference::Written { path, cid, block, .. } => {
                    self.is_charged = true;
                    self.kept.remove(&*path);
                    self.used.add_block(block.as_deref().unwrap_or_default());
                    if let Some(block) = block {
                        cited_blobs(&path, &cid, &block)?.iter().try_for_each(|blob| self.cite(&path, blob))?;
                    }
                }
            }
        }
        if self.is_charged { self.used.check(&self.quotas) } else { Ok(()) }
    }

    fn cite(&mut self, path: &str, blob: &BlobRef) -> Result<()> {
        let size = blob.size.unwrap_or(0);
        let max = self.repos.config.blobs.max_bytes;
        if size > max && !self.owned.contains_key(&blob.cid) {
            return Err(Kind::BlobQuotaExceeded.because(format!(
                "The record {path} cites a blob of {size} bytes, and this server takes none over {max}. \
                 Delete the record, or ask the operator to raise ATOLL_BLOB_MAX_BYTES"
            )));
        }
        let stated = self.cited.entry(blob.cid).or_default();
        *stated = size.max(*stated);
        if self.cited.len() > BLOB_REFS_MAX { Err(too_many_refs().into()) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        let Self { quotas, owned, kept, cited: mut sizes, .. } = self;
        // An account that is over a quota may still import what needs no upload.
        if sizes.keys().all(|cid| owned.contains_key(cid)) {
            return Ok(());
        }
        for cid in kept.into_values().flatten() {
            sizes.entry(cid).or_default();
        }
        for (cid, holding) in owned {
            if holding.outlives_records || sizes.contains_key(&cid) {
                sizes.insert(cid, holding.size);
            }
        }
        let bytes = sizes.values().fold(0, |sum: u64, size| sum.saturating_add(*size));
        let needs = [
            (sizes.len() as u64, quotas.get(Quota::BlobCount), "blobs", "ATOLL_BLOB_MAX_ACCOUNT_COUNT"),
            (bytes, quotas.get(Quota::BlobBytes), "bytes of blobs", "ATOLL_BLOB_MAX_ACCOUNT_BYTES"),
        ];
        let Some((needed, max, what, setting)) = needs.into_iter().find(|(needed, max, ..)| needed > max) else {
            return Ok(());
        };
        Err(Kind::BlobQuotaExceeded.because(format!(
            "With this repository the account would hold {needed} {what}, and its quota is {max}. \
             Delete records with media, or ask the operator to raise {setting}"
        )))
    }
}
