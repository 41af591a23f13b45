//! Revisions, CIDs and heads as the tables hold them.

use std::fmt::Display;

use protocol::commit::Head;
use tokio_postgres::row::RowIndex;

use crate::base::{
    db::{
        Row,
        columns::{cid_at, rev_at},
    },
    error::Result,
};

pub fn head_of(row: &Row) -> Result<Head> {
    head(row, ["head", "rev", "root", "root_layer"])
}

/// The same columns of `repos` from `first` on, for a hot look-up.
pub fn head_at(row: &Row, first: usize) -> Result<Head> {
    head(row, [first, first + 1, first + 2, first + 3])
}

fn head(row: &Row, [cid, rev, root, root_layer]: [impl RowIndex + Display; 4]) -> Result<Head> {
    Ok(Head {
        cid: cid_at(row, cid)?,
        rev: rev_at(row, rev)?,
        root: cid_at(row, root)?,
        root_layer: row.get::<_, i16>(root_layer) as u8,
    })
}
