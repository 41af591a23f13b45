//! Many blocks in one row. PostgreSQL appends to a few strings far faster than it sends a row for each block.

use codec::Cid;

use crate::{
    db::Row,
    error::{Error, Result},
};

/// Packs the `key`, `cid` and `block` of a subquery's rows, in their order, into the four columns of a [`Page`].
/// A `FILTER` clause may choose among the rows.
macro_rules! packed {
    ($($filter:literal)?) => {
        concat!(
            "string_agg(key, ' ') ", $($filter,)? " AS keys, ",
            "string_agg(cid, '') ", $($filter,)? " AS cids, ",
            "string_agg(int4send(octet_length(block)), '') ", $($filter,)? " AS lengths, ",
            "string_agg(block, '') ", $($filter,)? " AS blocks"
        )
    };
}

/// The columns of `records` for [`packed`]. Large blocks are left out, so that a count of rows bounds a page's size.
macro_rules! small_records {
    () => {
        "path AS key, cid, CASE WHEN octet_length(block) <= 8192 THEN block ELSE '' END AS block"
    };
}

pub(super) use {packed, small_records};

#[derive(Clone)]
pub(super) struct Page<'a> {
    keys: std::str::Split<'a, char>,
    /// Empty if the rows had none, as tree nodes do not.
    cids: std::slice::Iter<'a, [u8; Cid::LEN]>,
    lengths: &'a [[u8; 4]],
    blocks: &'a [u8],
}

pub(super) struct Entry<'a> {
    pub key: &'a str,
    cid: Option<&'a [u8; Cid::LEN]>,
    /// Empty if it was left out.
    pub block: &'a [u8],
}

impl<'a> Page<'a> {
    pub fn at(row: &'a Row, column: usize) -> Result<Self> {
        let bytes = |offset| row.try_get::<_, Option<&[u8]>>(column + offset).map(Option::unwrap_or_default);
        Ok(Self {
            keys: row.try_get::<_, Option<&str>>(column)?.unwrap_or_default().split(' '),
            cids: bytes(1)?.as_chunks().0.iter(),
            lengths: bytes(2)?.as_chunks().0,
            blocks: bytes(3)?,
        })
    }

    pub fn entries(&self) -> usize {
        self.lengths.len()
    }

    pub fn block_bytes(&self) -> usize {
        self.blocks.len()
    }

    /// Whether no block was left out.
    pub fn is_whole(&self) -> bool {
        !self.lengths.contains(&[0; 4])
    }
}

impl<'a> Iterator for Page<'a> {
    type Item = Entry<'a>;

    fn next(&mut self) -> Option<Entry<'a>> {
        let length = u32::from_be_bytes(*self.lengths.split_off_first()?) as usize;
        Some(Entry { key: self.keys.next()?, cid: self.cids.next(), block: self.blocks.split_off(..length)? })
    }
}

impl Entry<'_> {
    pub fn cid(&self) -> Result<Cid> {
        self.cid.map_or_else(|| Ok(Cid::of_cbor(self.block)), |cid| Cid::from_bytes(cid).map_err(Error::internal))
    }
}
