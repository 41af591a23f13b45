//! What any server needs: settings, the database, threads, limits and logs. It knows nothing of accounts.

pub mod audit;
pub mod compression;
pub mod config;
pub mod db;
pub mod error;
pub mod fair;
pub mod log;
pub mod metrics;
pub mod outbound;
pub mod ratelimit;
pub mod request_id;
pub mod runtime;
pub mod trace;
pub mod vault;
