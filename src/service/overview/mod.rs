//! What the console's first page needs to remember: the host's recent history, and its last backup.

pub mod backups;
pub mod samples;
