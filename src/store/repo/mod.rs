//! Repositories: their records, trees and history.

mod clock;
pub mod columns;
pub mod history;
pub mod import;
mod lifecycle;
pub mod quota;
pub mod read;
pub mod recent;
pub mod record;
pub mod revision;
mod rows;
pub mod write;

pub use clock::next_tid;
pub use lifecycle::{Summary, create, delete, resign, summary, sync_event};
pub use quota::near_quota;
pub use record::{cid_key, record_takedown, set_record_takedown};

use crate::{
    base::{config::Config, db::Db, error::Error, runtime::Spool, vault::Vault},
    store::firehose::Firehose,
};

/// What the functions on repositories use, and the node's queues for writes, imports and long reads.
pub struct Repos {
    pub config: &'static Config,
    pub db: &'static Db,
    pub vault: &'static Vault,
    pub spool: &'static Spool,
    pub firehose: &'static Firehose,
    pub writes: write::Inboxes,
    imports: import::Importer,
    readers: read::Readers,
}

impl Repos {
    pub fn new(
        config: &'static Config,
        vault: &'static Vault,
        spool: &'static Spool,
        firehose: &'static Firehose,
    ) -> Self {
        Self {
            config,
            db: firehose.db,
            vault,
            spool,
            firehose,
            writes: write::Inboxes::new(config.server.thread_count()),
            imports: import::Importer::new(config),
            readers: read::Readers::new(config.database.pool_size),
        }
    }
}

/// The SQL functions of this module, each after those that it calls.
pub const FUNCTIONS: &[&str] = &[
    include_str!("functions/types.sql"),
    include_str!("functions/page_of.sql"),
    include_str!("functions/next_generation.sql"),
    include_str!("functions/repo_row.sql"),
    include_str!("functions/record_row.sql"),
    include_str!("functions/limit_silence.sql"),
    include_str!("functions/lock_repo.sql"),
    include_str!("functions/node_place.sql"),
    include_str!("functions/delete_nodes.sql"),
    include_str!("functions/retire_records.sql"),
    include_str!("functions/update_records.sql"),
    include_str!("write/functions/hold_repos.sql"),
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
