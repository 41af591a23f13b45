//! A page of records in one row, which costs the client far less than a row for each.

use codec::Cid;

use crate::base::{
    db::Row,
    error::{Error, Result},
};

/// Packs the `path`, `cid` and `block` of a subquery's rows, in their order, into the four columns of a [`Page`].
macro_rules! packed {
    () => {
        "string_agg(path, ' ') AS paths, string_agg(cid, '') AS cids,
         string_agg(int4send(octet_length(block)), '') AS lengths, string_agg(block, '') AS blocks"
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

    /// A statement leaves a block out by making it empty, which no record is.
    pub fn is_whole(&self) -> bool {
        !self.lengths.contains(&[0; 4])
    }

    /// Each record's path, CID and block.
    pub fn records(&self) -> impl Iterator<Item = Result<(&'a str, Cid, &'a [u8])>> {
        let mut blocks = self.blocks;
        self.paths.split(' ').zip(self.cids).zip(self.lengths).map(move |((path, cid), length)| {
            let block = blocks.split_off(..u32::from_be_bytes(*length) as usize).unwrap_or_default();
            Ok((path, Cid::from_bytes(cid).map_err(Error::internal)?, block))
        })
    }
}
