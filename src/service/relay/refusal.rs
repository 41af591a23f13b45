//! Why a relay did not accept the last crawl request. Only `atoll relays status` shows it.

use bytes::Bytes;
use http::Response;
use jiff::Timestamp;
use serde::Serialize;

use super::XrpcError;
use crate::base::{
    db::{Conn, Db},
    error::Result,
    outbound,
};

const REASON_MAX_CHARS: usize = 300;

/// Text that is short, and safe to print.
pub(super) struct Reason(String);

impl Reason {
    pub fn of(answer: &Result<Response<Bytes>, outbound::Error>) -> Self {
        let text = match answer {
            Ok(answer) => {
                let XrpcError { error, message } = XrpcError::of(answer);
                let parts = [Some(answer.status().to_string()), error, message];
                parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
            }
            Err(error) => error.to_string(),
        };
        let escape = |c: char| if matches!(c, '"' | '\'') { c.to_string() } else { c.escape_debug().to_string() };
        let cut = text.chars().nth(REASON_MAX_CHARS).map(|_| "…".to_owned());
        Self(text.chars().take(REASON_MAX_CHARS).map(escape).chain(cut).collect())
    }
}

#[derive(Serialize)]
pub(super) struct Refusal {
    pub outcome: String,
    reason: String,
    at: Timestamp,
}

pub(super) async fn note(db: &Db, relay: &str, outcome: &str, reason: &Reason) -> Result<()> {
    let sql = "INSERT INTO relay_refusals (relay, outcome, reason) VALUES ($1, $2, $3)
               ON CONFLICT (relay) DO UPDATE SET outcome = $2, reason = $3, refused_at = now()";
    db.execute(sql, &[&relay, &outcome, &reason.0]).await.map(drop)
}

pub(super) async fn forget(db: &Db, relay: &str) -> Result<()> {
    db.execute("DELETE FROM relay_refusals WHERE relay = $1", &[&relay]).await.map(drop)
}

pub(super) async fn last(conn: &Conn, relay: &str) -> Result<Option<Refusal>> {
    let sql = "SELECT outcome, reason, refused_at FROM relay_refusals WHERE relay = $1";
    let row = conn.query_opt(sql, &[&relay]).await?;
    Ok(row.map(|row| Refusal { outcome: row.get("outcome"), reason: row.get("reason"), at: row.get("refused_at") }))
}
