//! An authorization request, from the moment that an app pushes it until its code is exchanged.

mod pushed;

use std::time::Duration;

use jiff::Timestamp;
use protocol::crypto::random;
pub use pushed::Pushed;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;

use super::{Oauth, client::Authenticated, dpop::Proof, hash, permission_set};
use crate::{
    base::{
        db::{AccountId, Conn, Db, SessionId, delete_expired},
        error::{Error, Result},
    },
    store::account::once,
};

pub const URI_PREFIX: &str = "urn:ietf:params:oauth:request_uri:";
/// For a browser to open the request, and later for the app to exchange its code.
pub const LIFETIME: Duration = Duration::from_secs(5 * 60);
const CHALLENGE_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResponseMode {
    #[default]
    Query,
    Fragment,
    FormPost,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    None,
    Login,
    Consent,
    SelectAccount,
    Create,
}

/// As it was accepted.
#[derive(Serialize, Deserialize)]
pub struct Parameters {
    pub client_id: String,
    pub(super) client_key: Option<String>,
    pub(super) dpop_key: Option<String>,
    pub(super) code_challenge: String,
    pub redirect_uri: String,
    pub response_mode: ResponseMode,
    pub scope: String,
    pub state: Option<String>,
    pub prompt: Option<Prompt>,
    /// A DID or handle.
    pub login_hint: Option<String>,
}

/// Returns the request's ID.
pub async fn push(
    oauth: &'static Oauth,
    sender: Authenticated,
    proof: Option<&Proof>,
    pushed: Pushed,
) -> Result<String> {
    let parameters = pushed.accept(oauth, sender, proof)?;
    permission_set::expand(oauth.lexicons, &parameters.scope).await?;
    let tx = oauth.db.begin().await?;
    if !once::spend(&tx, &format!("challenge {}", parameters.code_challenge), CHALLENGE_MEMORY).await? {
        return Err(Error::invalid("This code_challenge was used before; make a new verifier for each request"));
    }
    let id = format!("req-{}", random::hex::<16>());
    let sql =
        "INSERT INTO oauth_requests (id, parameters, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))";
    let parameters = serde_json::to_value(parameters).map_err(Error::internal)?;
    tx.commit_after(sql, &[&id, &parameters, &LIFETIME.as_secs_f64()]).await?;
    Ok(id)
}

/// A request that waits for the user's answer.
pub struct Request {
    pub id: String,
    pub parameters: Parameters,
    pub created_at: Timestamp,
}

impl Request {
    /// The first browser to open a request keeps it. Each page gives the user more time, up to an hour in all.
    pub async fn open(db: &Db, id: &str, device: &str) -> Result<Self> {
        let sql = "UPDATE oauth_requests
                   SET device = $2, expires_at = least(now() + interval '20 minutes', created_at + interval '1 hour')
                   WHERE id = $1 AND coalesce(device, $2) = $2 AND code_hash IS NULL AND expires_at > now()
                   RETURNING parameters, created_at";
        let row = db.query_opt(sql, &[&id, &device]).await?.ok_or_else(gone)?;
        Ok(Self { id: id.into(), parameters: row.get::<_, Json<_>>("parameters").0, created_at: row.get("created_at") })
    }

    /// Grants `atproto` and those of the requested scopes whose positions are `kept`. Returns the code.
    pub async fn approve(&self, db: &Db, browser_session: SessionId, kept: impl Fn(usize) -> bool) -> Result<String> {
        let asked = self.parameters.scope.split(' ').enumerate();
        let scopes: Vec<_> =
            asked.filter(|&(at, scope)| scope == "atproto" || kept(at)).map(|(_, scope)| scope).collect();
        let code = format!("cod-{}", random::hex::<32>());
        let sql = "UPDATE oauth_requests
                   SET approved_in = $2, consented_scope = $3, code_hash = $4,
                       expires_at = now() + make_interval(secs => $5)
                   WHERE id = $1 AND code_hash IS NULL AND EXISTS (SELECT FROM sessions WHERE id = $2 FOR KEY SHARE)";
        let scope = scopes.join(" ");
        match db.execute(sql, &[&self.id, &browser_session, &scope, &hash(&code), &LIFETIME.as_secs_f64()]).await? {
            0 => Err(gone()),
            _ => Ok(code),
        }
    }

    pub async fn discard(&self, db: &Db) -> Result<()> {
        db.execute("DELETE FROM oauth_requests WHERE id = $1 AND code_hash IS NULL", &[&self.id]).await.map(drop)
    }
}

fn gone() -> Error {
    Error::invalid(
        "This request has expired, was already answered, or was opened in another browser. \
         Go back to the app and sign in again.",
    )
}

/// A request that the user approved.
pub(super) struct Approved {
    pub account_id: AccountId,
    pub parameters: Parameters,
    pub scope: String,
}

pub(super) async fn by_code(conn: &Conn, code_hash: &[u8]) -> Result<Option<Approved>> {
    let sql = "SELECT s.account_id, r.parameters, r.consented_scope
               FROM oauth_requests r JOIN sessions s ON s.id = r.approved_in
               WHERE r.code_hash = $1 AND r.expires_at > now()";
    let row = conn.query_opt(sql, &[&code_hash]).await?;
    Ok(row.map(|row| Approved {
        account_id: row.get("account_id"),
        parameters: row.get::<_, Json<_>>("parameters").0,
        scope: row.get("consented_scope"),
    }))
}

/// Whether the code was still unspent.
pub(super) async fn spend_code(conn: &Conn, code_hash: &[u8]) -> Result<bool> {
    Ok(conn.execute("DELETE FROM oauth_requests WHERE code_hash = $1", &[&code_hash]).await? == 1)
}

pub(super) const PRUNE: &str = delete_expired!("oauth_requests", "id");
