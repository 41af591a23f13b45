//! A page of records in one row, which costs the client far less than a row for each.

use codec::Cid;

use super::large::Deferred;
use crate::base::{
    db::Row,
    error::{Error, Result},
};

/// The most that a [`Page`] holds of blocks, as in `packed`.
pub(super) const PAGE_BYTES: usize = 131_072;

/// Packs the `path`, `cid` and `block` of a subquery's rows, in their order, into the four columns of a [`Page`].
/// It reads no large block, and gives no blocks at all unless it can give every one.
macro_rules! packed {
    () => {
        "string_agg(path, ' ') AS paths, string_agg(cid, '') AS cids,
         string_agg(int4send(octet_length(block)), '') AS lengths,
         CASE WHEN max(octet_length(block)) <= 8192 AND sum(octet_length(block)) <= 131072
              THEN string_agg(block, '') FILTER (WHERE octet_length(block) <= 8192) END AS blocks"
    };
}
pub(super) use packed;

pub(super) struct Page<'a> {
    pub paths: &'a str,
    cids: &'a [[u8; Cid::LEN]],
    lengths: &'a [[u8; 4]],
    blocks: &'a [u8],
}

impl<'a> Page<'a> {
    pub fn at(row: &'a Row, column: usize) -> Result<Self> {
        let bytes = |offset| row.try_get::<_, Option<&[u8]>>(column + offset).map(Option::unwrap_or_default);
        Ok(Self {
            paths: row.try_get::<_, Option<&str>>(column)?.unwrap_or_default(),
            cids: bytes(1)?.as_chunks().0,
            lengths: bytes(2)?.as_chunks().0,
            blocks: bytes(3)?,
        })
    }

    pub fn count(&self) -> usize {
        self.lengths.len()
    }

    pub fn block_bytes(&self) -> usize {
        self.blocks.len()
    }

    pub fn is_whole(&self) -> bool {
        self.lengths.is_empty() || !self.blocks.is_empty()
    }

    /// Each record's CID and size.
    pub fn entries(&self) -> impl Iterator<Item = Result<Deferred>> {
        self.cids.iter().zip(self.lengths).map(|(cid, length)| {
            let cid = Cid::from_bytes(cid).map_err(Error::internal)?;
            Ok(Deferred { cid, bytes: u32::from_be_bytes(*length) as usize })
        })
    }

    /// Each record's CID and block, if the page is whole.
    pub fn records(&self) -> impl Iterator<Item = Result<(Cid, &'a [u8])>> {
        let mut blocks = self.blocks;
        self.entries().map(move |entry| {
            let Deferred { cid, bytes } = entry?;
            Ok((cid, blocks.split_off(..bytes).unwrap_or_default()))
        })
    }
}
