use std::time::Duration;

use super::upkeep::Switch;

settings! {
    /// Repositories
    pub struct RepoSettings {
        /// Bytes that one repository may hold: its records, tree and retained history. Blobs have their own quota.
        max_bytes: u64 = "ATOLL_REPO_MAX_ACCOUNT_BYTES", default "4294967296", in 0..=1 << 60;
        /// Blocks that one repository may hold: a commit per retained revision, record versions, and tree nodes.
        max_blocks: u64 = "ATOLL_REPO_MAX_ACCOUNT_BLOCKS", default "5000000", in 0..=1 << 60;
        /// The largest archive that `importRepo` takes. An archive adds about 40 bytes to each block.
        import_max_bytes: u64 = "ATOLL_IMPORT_MAX_BYTES", default "5368709120", in 1024..=1 << 36;
        /// `false` refuses `importRepo`, and moves through `/account/move`.
        import_enabled: bool = "ATOLL_IMPORT_ENABLED", default "true";
        /// Imports that a node takes at once. Further ones get 503.
        import_concurrency: usize = "ATOLL_IMPORT_CONCURRENCY", default "16", in 1..=64;
        /// Memory for the trees of recently written repositories, shared out among the threads.
        cache_bytes: usize = "ATOLL_REPO_CACHE_BYTES", default "50331648", in 0..=1 << 40;
        /// Runs the worker that prunes old revisions of every repository, and then the blocks that they released.
        /// `auto` is on, after a week's notice on a database from 0.1.0.
        compaction_enabled: Switch = "ATOLL_HISTORY_COMPACTION_ENABLED", default "auto";
        /// The age at which that worker prunes a revision.
        history_retention: Duration = "ATOLL_HISTORY_RETENTION_SECONDS", default "604800", in 3600..=31_536_000;
    }
}
