//! Grants: what one account has allowed one installation of an app. Each is a session too.

use std::collections::HashSet;

use codec::Did;
use jiff::{SignedDuration, Timestamp};

use super::hash;
use crate::{
    base::{
        db::{AccountId, Conn, Db, Params, Row, SessionId, Tx},
        error::{Error, Result},
    },
    store::account::session,
};

const PUBLIC_SESSION: SignedDuration = SignedDuration::from_hours(14 * 24);
const CONFIDENTIAL_SESSION: SignedDuration = SignedDuration::from_hours(730 * 24);
const CONFIDENTIAL_REFRESH: SignedDuration = SignedDuration::from_hours(90 * 24);
/// `ref-` and the first half of the random digits.
const FAMILY_LENGTH: usize = 4 + 32;

pub(super) fn refreshable_until(is_confidential: bool, granted_at: Timestamp, refreshed_at: Timestamp) -> Timestamp {
    match is_confidential {
        false => granted_at + PUBLIC_SESSION,
        true => (granted_at + CONFIDENTIAL_SESSION).min(refreshed_at + CONFIDENTIAL_REFRESH),
    }
}

/// The part that all the refresh tokens of one grant share.
pub(super) fn family_of(refresh_token: &str) -> &str {
    refresh_token.get(..FAMILY_LENGTH).unwrap_or_default()
}

/// The secrets and lifetime of one pair of tokens.
pub(super) struct Pair {
    pub token_id: String,
    pub refresh_token: String,
    pub session_ends: Timestamp,
}

pub(super) struct NewGrant<'a> {
    pub client_id: &'a str,
    pub client_key: Option<&'a str>,
    pub dpop_key: &'a str,
    pub consented_scope: &'a str,
    pub scope: &'a str,
    pub pair: &'a Pair,
    pub code_hash: Option<&'a [u8]>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

impl NewGrant<'_> {
    pub async fn insert(&self, tx: &Tx, account_id: AccountId, session_id: SessionId) -> Result<()> {
        let sql = "
            INSERT INTO oauth_grants (session_id, account_id, client_id, client_key, dpop_key, consented_scope, scope,
                token_id, refresh_family_hash, refresh_hash, code_hash, created_at, refreshed_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        let values: &Params = &[
            &session_id,
            &account_id,
            &self.client_id,
            &self.client_key,
            &self.dpop_key,
            &self.consented_scope,
            &self.scope,
            &self.pair.token_id,
            &hash(family_of(&self.pair.refresh_token)),
            &hash(&self.pair.refresh_token),
            &self.code_hash,
            &self.created_at,
            &self.refreshed_at,
        ];
        tx.execute(sql, values).await.map(drop)
    }
}

pub struct Grant {
    pub session_id: SessionId,
    pub account_id: AccountId,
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
    /// The current one, or any that it has replaced.
    RefreshToken(&'a str),
    Code(&'a [u8]),
}

impl Grant {
    fn from_row(row: Row) -> Self {
        Self {
            session_id: row.get("session_id"),
            account_id: row.get("account_id"),
            client_id: row.get("client_id"),
            client_key: row.get("client_key"),
            dpop_key: row.get("dpop_key"),
            consented_scope: row.get("consented_scope"),
            scope: row.get("scope"),
            refresh_hash: row.get("refresh_hash"),
            created_at: row.get("created_at"),
            refreshed_at: row.get("refreshed_at"),
        }
    }

    pub(super) async fn find(db: &Db, by: By<'_>) -> Result<Option<Self>> {
        let row = match by {
            By::TokenId(id) => db.query_opt(live_grants!("token_id = $1"), &[&id]).await,
            By::RefreshToken(token) => {
                db.query_opt(live_grants!("refresh_family_hash = $1"), &[&hash(family_of(token))]).await
            }
            By::Code(hash) => db.query_opt(live_grants!("code_hash = $1"), &[&hash]).await,
        };
        Ok(row?.map(Self::from_row))
    }

    /// Replaces its tokens, and returns the account's DID. `None` if it has ended or been refreshed since it was read.
    pub(super) async fn rotate(&self, db: &Db, next: &Pair, scope: &str) -> Result<Option<Did>> {
        let next_hash = hash(&next.refresh_token);
        let values: &Params =
            &[&self.session_id, &self.refresh_hash, &next.token_id, &next_hash, &scope, &next.session_ends];
        let row = db.query_opt(include_str!("rotate.sql"), values).await?;
        row.map(|row| row.get::<_, &str>("did").parse().map_err(Error::internal)).transpose()
    }

    /// Its tokens stop working at once, on every node.
    pub(super) async fn end(&self, db: &Db) -> Result<()> {
        session::end(db, self.account_id, self.session_id).await.map(drop)
    }
}

/// An account's grants, the most recently used first.
pub async fn list(conn: &Conn, account_id: AccountId) -> Result<Vec<Grant>> {
    let rows = conn.query(live_grants!("g.account_id = $1 ORDER BY g.refreshed_at DESC"), &[&account_id]).await?;
    Ok(rows.into_iter().map(Grant::from_row).collect())
}

/// Whether the client already holds all of `scope`. Consent is remembered for as long as a grant lives.
pub async fn consented(conn: &Conn, account_id: AccountId, client_id: &str, scope: &str) -> Result<bool> {
    let rows = conn.query(live_grants!("g.account_id = $1 AND client_id = $2"), &[&account_id, &client_id]).await?;
    let grants: Vec<_> = rows.into_iter().map(Grant::from_row).collect();
    let held: HashSet<_> = grants.iter().flat_map(|grant| grant.consented_scope.split(' ')).collect();
    Ok(scope.split(' ').all(|scope| held.contains(scope)))
}

pub(super) async fn signed_with(db: &Db, client_id: &str, key: &str, limit: i64) -> Result<Vec<Grant>> {
    let sql = live_grants!("client_id = $1 AND client_key = $2 LIMIT $3");
    Ok(db.query(sql, &[&client_id, &key, &limit]).await?.into_iter().map(Grant::from_row).collect())
}

/// The next client and key that any grant is pinned to.
pub(super) async fn next_pinned(db: &Db, after: &(String, String)) -> Result<Option<(String, String)>> {
    let sql = "SELECT client_id, client_key FROM oauth_grants
               WHERE client_key IS NOT NULL AND (client_id, client_key) > ($1, $2)
               ORDER BY client_id, client_key LIMIT 1";
    Ok(db.query_opt(sql, &[&after.0, &after.1]).await?.map(|row| (row.get("client_id"), row.get("client_key"))))
}
