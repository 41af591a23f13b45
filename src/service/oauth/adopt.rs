//! Grants that the reference PDS made. Its tokens have the same form as ours.

use jiff::Timestamp;
use protocol::crypto::random;

use super::grant::{NewGrant, Pair, refreshable_until};
use crate::{
    base::{
        db::{AccountId, Tx},
        error::Result,
    },
    store::account::{adopt::open_session, session::Kind},
};

#[derive(Hash)]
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
    pub async fn insert(&self, tx: &Tx, account_id: AccountId) -> Result<()> {
        let Self { created_at, refreshed_at, .. } = *self;
        let refreshable =
            self.refresh_token.as_ref().map(|_| refreshable_until(self.client_key.is_some(), created_at, refreshed_at));
        let session_ends = self.token_expires_at.max(refreshable.unwrap_or(Timestamp::MIN));
        if session_ends <= Timestamp::now() {
            return Ok(());
        }
        let refresh_token = self.refresh_token.clone().unwrap_or_else(random::hex::<32>);
        let grant = NewGrant {
            client_id: &self.client_id,
            client_key: self.client_key.as_deref(),
            dpop_key: &self.dpop_key,
            consented_scope: &self.consented_scope,
            scope: &self.scope,
            pair: &Pair { token_id: self.token_id.clone(), refresh_token, session_ends },
            code_hash: None,
            created_at,
            refreshed_at,
        };
        grant.insert(tx, account_id, open_session(tx, account_id, Kind::Oauth, refreshed_at, session_ends).await?).await
    }
}
