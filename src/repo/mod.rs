//! Repositories: their records, trees and history.

mod clock;
mod columns;
mod commit;
pub mod history;
pub mod import;
mod lifecycle;
mod quota;
pub mod read;
pub mod recent;
mod record;
pub mod revision;
pub mod rewind;
mod rows;
pub mod verify;
pub mod write;

pub use clock::next_tid;
pub use columns::rev_at;
pub use commit::Commit;
pub use lifecycle::{Summary, create, delete, lock, resign, summary, sync_event};
pub use quota::near_quota;
pub use record::{cid_key, record_takedown, set_record_takedown};

use crate::error::Error;

/// The SQL functions of this module, each after those that it calls.
pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/types.sql"),
    include_str!("functions/page_of.sql"),
    include_str!("functions/next_generation.sql"),
    include_str!("functions/repo_row.sql"),
    include_str!("functions/node_place.sql"),
    include_str!("functions/delete_nodes.sql"),
    include_str!("functions/retire_records.sql"),
    include_str!("functions/update_records.sql"),
    include_str!("write/functions/tree_rows.sql"),
    include_str!("write/functions/write_batch.sql"),
];

/// A stored tree that cannot be read is the server's fault. Only its limits are the client's.
impl From<mst::Error> for Error {
    fn from(error: mst::Error) -> Self {
        match error {
            mst::Error::TooWide => Self::invalid(format!("Too many record keys share a layer: {error}")),
            _ => Self::internal(error),
        }
    }
}
