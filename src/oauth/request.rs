//! An authorization request, from the moment that an app pushes it until its code is exchanged.

use std::{collections::HashSet, time::Duration};

use codec::AtIdentifier;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;

use super::{
    Scope,
    client::{Authenticated, Client},
    dpop::{self, Proof},
    once, permission_set,
};
use crate::{
    app::App,
    crypto::{random, sha256},
    db::Conn,
    error::{Error, Kind, Result},
};

pub const URI_PREFIX: &str = "urn:ietf:params:oauth:request_uri:";
/// For a browser to open the request, and later for the app to exchange its code.
pub const LIFETIME: Duration = Duration::from_secs(5 * 60);
const CHALLENGE_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);
const STATE_MAX_BYTES: usize = 4096;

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

/// As the app sends it.
#[derive(Deserialize)]
pub struct Pushed {
    response_type: String,
    #[serde(default)]
    response_mode: ResponseMode,
    redirect_uri: Option<String>,
    scope: Option<String>,
    state: Option<String>,
    code_challenge: String,
    code_challenge_method: String,
    prompt: Option<Prompt>,
    login_hint: Option<String>,
    dpop_jkt: Option<String>,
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
pub async fn push(app: &'static App, sender: Authenticated, proof: Option<&Proof>, pushed: Pushed) -> Result<String> {
    let parameters = pushed.accept(app, sender, proof)?;
    permission_set::expand(app, &parameters.scope).await?;
    let tx = app.db.begin().await?;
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

impl Pushed {
    fn accept(self, app: &App, sender: Authenticated, proof: Option<&Proof>) -> Result<Parameters> {
        let client = &sender.client;
        if self.response_type != "code" {
            return Err(Kind::UnsupportedResponseType.because("response_type must be code"));
        }
        let challenge = self.code_challenge.trim_end_matches('=');
        let is_digest = data_encoding::BASE64URL_NOPAD.decode(challenge.as_bytes()).is_ok_and(|hash| hash.len() == 32);
        if self.code_challenge_method != "S256" || !is_digest {
            return Err(Error::invalid("code_challenge must be a SHA-256 hash in base64url, and its method S256"));
        }
        if self.state.as_ref().is_some_and(|state| state.len() > STATE_MAX_BYTES) {
            return Err(Error::invalid(format!("state is over {STATE_MAX_BYTES} bytes")));
        }
        if self.prompt == Some(Prompt::None) && !client.keeps_consent(app) {
            return Err(Error::invalid("A public client cannot use prompt=none"));
        }
        if proof.zip(self.dpop_jkt.as_ref()).is_some_and(|(proof, named)| proof.jkt != *named) {
            return Err(dpop::refuse("dpop_jkt is not the key of the DPoP proof"));
        }
        let redirect_uri = client.metadata.redirect(self.redirect_uri.as_deref());
        let hint = self.login_hint.map(|hint| hint.trim().trim_start_matches('@').parse::<AtIdentifier>()).transpose();
        Ok(Parameters {
            client_id: client.id.clone(),
            dpop_key: proof.map(|proof| proof.jkt.clone()).or(self.dpop_jkt),
            code_challenge: challenge.into(),
            redirect_uri: redirect_uri
                .ok_or_else(|| Error::invalid("redirect_uri is not one that the client declares"))?,
            response_mode: self.response_mode,
            scope: understood(client, self.scope.as_deref().unwrap_or_default())?,
            state: self.state,
            prompt: self.prompt,
            login_hint: hint
                .map_err(|_| Error::invalid("login_hint must be a handle or a DID"))?
                .map(|hint| hint.to_string()),
            client_key: sender.key,
        })
    }
}

/// The scopes that this server knows, once each. All that are asked for must be declared, known or not.
fn understood(client: &Client, asked: &str) -> Result<String> {
    let declared: HashSet<&str> = client.metadata.scope.split(' ').collect();
    if let Some(scope) = asked.split_whitespace().find(|scope| !declared.contains(scope)) {
        let scope = &scope[..scope.floor_char_boundary(200)];
        return Err(Kind::InvalidScope.because(format!("The scope {scope} is not declared in the client's metadata")));
    }
    let mut seen = HashSet::new();
    let known: Vec<_> =
        asked.split_whitespace().filter(|scope| seen.insert(*scope) && Scope::parse(scope).is_some()).collect();
    if !known.contains(&"atproto") {
        return Err(Kind::InvalidScope.because("The scope atproto is required"));
    }
    Ok(known.join(" "))
}

/// A request that waits for the user's answer.
pub struct Request {
    pub id: String,
    pub parameters: Parameters,
    pub created_at: Timestamp,
}

impl Request {
    /// The first browser to open a request keeps it. Each page gives the user more time, up to an hour in all.
    pub async fn open(app: &App, id: &str, device: &str) -> Result<Self> {
        let sql = "UPDATE oauth_requests
                   SET device = $2, expires_at = least(now() + interval '20 minutes', created_at + interval '1 hour')
                   WHERE id = $1 AND coalesce(device, $2) = $2 AND code_hash IS NULL AND expires_at > now()
                   RETURNING parameters, created_at";
        let row = app.db.query_opt(sql, &[&id, &device]).await?.ok_or_else(gone)?;
        Ok(Self { id: id.into(), parameters: row.get::<_, Json<_>>(0).0, created_at: row.get(1) })
    }

    /// Grants `atproto` and those of the requested scopes whose positions are `kept`. Returns the code.
    pub async fn approve(&self, app: &App, browser_session: i64, kept: impl Fn(usize) -> bool) -> Result<String> {
        let asked = self.parameters.scope.split(' ').enumerate();
        let scopes: Vec<_> =
            asked.filter(|&(at, scope)| scope == "atproto" || kept(at)).map(|(_, scope)| scope).collect();
        let code = format!("cod-{}", random::hex::<32>());
        let sql = "UPDATE oauth_requests
                   SET approved_in = $2, consented_scope = $3, code_hash = $4,
                       expires_at = now() + make_interval(secs => $5)
                   WHERE id = $1 AND code_hash IS NULL AND EXISTS (SELECT FROM sessions WHERE id = $2 FOR KEY SHARE)";
        let (scope, hash) = (scopes.join(" "), sha256(code.as_bytes()));
        match app.db.execute(sql, &[&self.id, &browser_session, &scope, &&hash[..], &LIFETIME.as_secs_f64()]).await? {
            0 => Err(gone()),
            _ => Ok(code),
        }
    }

    pub async fn discard(&self, app: &App) -> Result<()> {
        app.db.execute("DELETE FROM oauth_requests WHERE id = $1 AND code_hash IS NULL", &[&self.id]).await.map(drop)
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
    pub account_id: i64,
    pub parameters: Parameters,
    pub scope: String,
}

pub(super) async fn by_code(conn: &Conn, code_hash: &[u8]) -> Result<Option<Approved>> {
    let sql = "SELECT s.account_id, r.parameters, r.consented_scope
               FROM oauth_requests r JOIN sessions s ON s.id = r.approved_in
               WHERE r.code_hash = $1 AND r.expires_at > now()";
    let row = conn.query_opt(sql, &[&code_hash]).await?;
    Ok(row.map(|row| Approved { account_id: row.get(0), parameters: row.get::<_, Json<_>>(1).0, scope: row.get(2) }))
}

/// Whether the code was still unspent.
pub(super) async fn spend_code(conn: &Conn, code_hash: &[u8]) -> Result<bool> {
    Ok(conn.execute("DELETE FROM oauth_requests WHERE code_hash = $1", &[&code_hash]).await? == 1)
}

pub(super) const PRUNE: &str = "
    DELETE FROM oauth_requests WHERE id = ANY (ARRAY(
        SELECT id FROM oauth_requests WHERE expires_at < now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))";
