//! Revisions, CIDs and heads as the tables hold them.

use protocol::commit::Head;

use crate::base::{
    db::{
        Row,
        columns::{cid_at, rev_at},
    },
    error::Result,
};

/// The columns `head, rev, root, root_layer` of `repos`, from `first` on.
pub fn head_at(row: &Row, first: usize) -> Result<Head> {
    Ok(Head {
        cid: cid_at(row, first)?,
        rev: rev_at(row, first + 1)?,
        root: cid_at(row, first + 2)?,
        root_layer: row.get::<_, i16>(first + 3) as u8,
    })
}
