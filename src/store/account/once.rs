//! Values that may be used once: PKCE challenges, the IDs of client assertions, and passkey challenges.

use std::time::Duration;

use protocol::crypto::sha256;

use crate::base::{
    db::{Conn, delete_expired},
    error::Result,
};

/// Whether this is the first use of `value` within `memory`. The value's text starts with what it is.
pub async fn spend(conn: &Conn, value: &str, memory: Duration) -> Result<bool> {
    let sql = "INSERT INTO spent_values AS s (digest, expires_at) VALUES ($1, now() + make_interval(secs => $2))
               ON CONFLICT (digest) DO UPDATE SET expires_at = excluded.expires_at WHERE s.expires_at < now()";
    Ok(conn.execute(sql, &[&&sha256(value.as_bytes())[..], &memory.as_secs_f64()]).await? == 1)
}

pub const PRUNE: &str = delete_expired!("spent_values", "digest");
