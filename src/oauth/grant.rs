//! Grants: what one account has allowed one installation of an app. Each is a session too.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::{
    account::session,
    app::App,
    db::{Conn, Row},
    error::Result,
};

pub struct Grant {
    pub session_id: i64,
    pub account_id: i64,
    pub client_id: String,
    pub(super) client_key: Option<String>,
    pub(super) dpop_key: String,
    pub(super) consented_scope: String,
    /// With permission sets expanded.
    pub scope: String,
    pub(super) refresh_hash: Vec<u8>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

macro_rules! live_grants {
    ($rest:literal) => {
        concat!(
            "SELECT g.session_id, g.account_id, client_id, client_key, dpop_key, consented_scope, g.scope,
                    g.refresh_hash, g.created_at, g.refreshed_at
             FROM oauth_grants g JOIN sessions s ON s.id = g.session_id WHERE s.expires_at > now() AND ",
            $rest
        )
    };
}

/// The ways in which a client names a grant.
pub(super) enum By<'a> {
    TokenId(&'a str),
    RefreshFamily(&'a [u8]),
    Code(&'a [u8]),
}

impl Grant {
    fn from_row(row: Row) -> Self {
        Self {
            session_id: row.get(0),
            account_id: row.get(1),
            client_id: row.get(2),
            client_key: row.get(3),
            dpop_key: row.get(4),
            consented_scope: row.get(5),
            scope: row.get(6),
            refresh_hash: row.get(7),
            created_at: row.get(8),
            refreshed_at: row.get(9),
        }
    }

    pub(super) async fn find(app: &App, by: By<'_>) -> Result<Option<Self>> {
        let row = match by {
            By::TokenId(id) => app.db.query_opt(live_grants!("token_id = $1"), &[&id]).await,
            By::RefreshFamily(hash) => app.db.query_opt(live_grants!("refresh_family_hash = $1"), &[&hash]).await,
            By::Code(hash) => app.db.query_opt(live_grants!("code_hash = $1"), &[&hash]).await,
        };
        Ok(row?.map(Self::from_row))
    }

    /// Its tokens stop working at once, on every node.
    pub async fn end(&self, app: &App) -> Result<()> {
        let tx = app.db.begin().await?;
        session::end(&tx, self.account_id, self.session_id).await?;
        tx.commit().await
    }
}

/// An account's grants, the most recently used first.
pub async fn list(conn: &Conn, account_id: i64) -> Result<Vec<Grant>> {
    let rows = conn.query(live_grants!("g.account_id = $1 ORDER BY g.refreshed_at DESC"), &[&account_id]).await?;
    Ok(rows.into_iter().map(Grant::from_row).collect())
}

/// Whether the client already holds all of `scope`. Consent is remembered for as long as a grant lives.
pub async fn consented(conn: &Conn, account_id: i64, client_id: &str, scope: &str) -> Result<bool> {
    let rows = conn.query(live_grants!("g.account_id = $1 AND client_id = $2"), &[&account_id, &client_id]).await?;
    let grants: Vec<_> = rows.into_iter().map(Grant::from_row).collect();
    let held: HashSet<_> = grants.iter().flat_map(|grant| grant.consented_scope.split(' ')).collect();
    Ok(scope.split(' ').all(|scope| held.contains(scope)))
}

pub(super) async fn signed_with(app: &App, client_id: &str, key: &str, limit: i64) -> Result<Vec<Grant>> {
    let sql = live_grants!("client_id = $1 AND client_key = $2 LIMIT $3");
    Ok(app.db.query(sql, &[&client_id, &key, &limit]).await?.into_iter().map(Grant::from_row).collect())
}

/// The next client and key that any grant is pinned to.
pub(super) async fn next_pinned(app: &App, after: &(String, String)) -> Result<Option<(String, String)>> {
    let sql = "SELECT client_id, client_key FROM oauth_grants
               WHERE client_key IS NOT NULL AND (client_id, client_key) > ($1, $2)
               ORDER BY client_id, client_key LIMIT 1";
    Ok(app.db.query_opt(sql, &[&after.0, &after.1]).await?.map(|row| (row.get(0), row.get(1))))
}

pub(super) const PRUNE: &str = "
    DELETE FROM sessions WHERE id = ANY (ARRAY(
        SELECT id FROM sessions WHERE kind IN ('oauth', 'browser') AND expires_at < now()
        ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))";
