//! Revisions and CIDs as columns hold them.

use std::fmt::Display;

use codec::{Cid, Tid};
use tokio_postgres::row::RowIndex;

use super::Row;
use crate::base::error::{Error, Result};

/// A revision as its columns hold it.
pub fn stored(rev: Tid) -> i64 {
    u64::from(rev) as i64
}

pub fn rev_at(row: &Row, column: impl RowIndex + Display) -> Result<Tid> {
    Ok(row.try_get::<_, i64>(column)?.cast_unsigned().into())
}

pub fn cid_at(row: &Row, column: impl RowIndex + Display) -> Result<Cid> {
    Cid::from_bytes(row.try_get(column)?).map_err(Error::internal)
}
