//! Grants that the reference PDS made. Its tokens have the same form as ours.

use jiff::Timestamp;

use super::token::{family_of, hash, refreshable_until};
use crate::{
    account::{adopt::open_session, session::Kind},
    crypto::random,
    db::{Params, Tx},
    error::Result,
};

pub struct Grant {
    pub client_id: String,
    /// The pin of a confidential client's key.
    pub client_key: Option<String>,
    pub dpop_key: String,
    pub consented_scope: String,
    pub scope: String,
    pub token_id: String,
    pub token_expires_at: Timestamp,
    pub refresh_token: Option<String>,
    pub created_at: Timestamp,
    pub refreshed_at: Timestamp,
}

impl Grant {
    /// Passes over a grant that has expired.
    pub async fn insert(&self, tx: &Tx, account_id: i64) -> Result<()> {
        let Self {
            client_id, client_key, dpop_key, consented_scope, scope, token_id, created_at, refreshed_at, ..
        } = self;
        let refreshable = || refreshable_until(client_key.is_some(), *created_at, *refreshed_at);
        let ends = self.token_expires_at.max(self.refresh_token.as_ref().map_or(Timestamp::MIN, |_| refreshable()));
        if ends <= Timestamp::now() {
            return Ok(());
        }
        let refresh_token = self.refresh_token.clone().unwrap_or_else(random::hex::<32>);
        let (family, refresh) = (hash(family_of(&refresh_token)), hash(&refresh_token));
        let session_id = open_session(tx, account_id, Kind::Oauth, *refreshed_at, ends).await?;
        let sql = "
            INSERT INTO oauth_grants (session_id, account_id, client_id, client_key, dpop_key, consented_scope, scope,
                token_id, refresh_family_hash, refresh_hash, created_at, refreshed_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";
        let values: &Params = &[
            &session_id,
            &account_id,
            client_id,
            client_key,
            dpop_key,
            consented_scope,
            scope,
            token_id,
            &family,
            &refresh,
            created_at,
            refreshed_at,
        ];
        tx.execute(sql, values).await.map(drop)
    }
}
