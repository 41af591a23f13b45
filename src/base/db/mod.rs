//! PostgreSQL: a shared pool for transactions, and connections that a core drives itself for hot statements.

pub mod columns;
mod connect;
pub mod copies;
mod errors;
mod functions;
mod ids;
mod install;
pub mod installed;
pub mod key_check;
mod lookup;
pub mod migrations;
mod pipeline;
mod pool;
mod pooler;
pub mod production;
pub mod server;
pub mod space;
pub mod takeover;
mod tls;
pub mod upgrade;

pub use functions::Functions;
pub use ids::{AccountId, SessionId};
pub use lookup::{Lookup, LookupKey, Reads, Rows};
pub use pipeline::{Pipeline, Pipelined};
pub use pool::{Conn, Db, Tx};
pub use tokio_postgres::Row;

pub type Params<'a> = [&'a (dyn tokio_postgres::types::ToSql + Sync)];

/// One field of each row, as an array for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// The statement that deletes up to `$1` rows whose `expires_at` has come, the oldest first. It waits for no lock.
macro_rules! delete_expired {
    ($table:literal, $key:literal) => {
        delete_expired!($table, $key, "true")
    };
    ($table:literal, $key:literal, $condition:literal) => {
        concat!(
            "DELETE FROM ",
            $table,
            " WHERE ",
            $key,
            " = ANY (ARRAY(SELECT ",
            $key,
            " FROM ",
            $table,
            " WHERE expires_at <= now() AND ",
            $condition,
            " ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))"
        )
    };
}
pub(crate) use delete_expired;

/// Keys of advisory locks, kept together so that no two collide.
#[derive(Clone, Copy)]
#[repr(i64)]
pub enum AdvisoryLock {
    Migrations = 0x6174_6f6c_6c01,
    BlobStores = 0x6174_6f6c_6c05,
    CertificateOrders = 0x6174_6f6c_6c15,
    /// Plus the id of the repository.
    Import = 0x6174_7000 << 32,
    /// Plus the id of the account.
    Names = 0x6174_7100 << 32,
}
