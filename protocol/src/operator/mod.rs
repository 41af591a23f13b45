//! What an operator writes: the settings file, sizes and times, and lists of accounts.

pub mod env_file;
pub mod list;
pub mod units;
