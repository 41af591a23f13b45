//! Revisions, CIDs and heads as the tables hold them.

use codec::{Cid, Tid};

use super::commit::Head;
use crate::{
    db::Row,
    error::{Error, Result},
};

/// A revision as its columns hold it.
pub(super) fn stored(rev: Tid) -> i64 {
    u64::from(rev) as i64
}

pub fn rev_at(row: &Row, column: usize) -> Result<Tid> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned().into())
}

pub(super) fn cid_at(row: &Row, column: usize) -> Result<Cid> {
    Cid::from_bytes(row.try_get(column)?).map_err(Error::internal)
}

/// The columns `head, rev, root, root_layer` of `repos`, from `first` on.
pub(super) fn head_at(row: &Row, first: usize) -> Result<Head> {
    Ok(Head {
        cid: cid_at(row, first)?,
        rev: rev_at(row, first + 1)?,
        root: cid_at(row, first + 2)?,
        root_layer: row.get::<_, i16>(first + 3) as u8,
    })
}
