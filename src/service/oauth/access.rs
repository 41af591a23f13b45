//! Access tokens, and the one statement that admits a request which carries one.

use std::{borrow::Cow, sync::Arc};

use codec::{Did, Tid};
use http::request::Parts;
use protocol::{crypto::jwt::Type, scope::Scopes};
use quick_cache::{Weighter, sync::Cache};
use serde::{Deserialize, Serialize};

use super::{
    Oauth,
    dpop::{self, Proof},
};
use crate::{
    base::{
        db::{Lookup, Reads, SessionId, columns},
        error::{Error, OauthCode, Result},
        runtime::unix_seconds,
    },
    store::account::{self, Account, Accounts},
};

const CACHE_BYTES: u64 = 16 * 1024 * 1024;

/// As the reference PDS writes them, so that its tokens work after a takeover. The scope is in the database.
#[derive(Serialize, Deserialize)]
struct Claims<'a> {
    iss: &'a str,
    aud: &'a str,
    sub: &'a str,
    jti: &'a str,
    iat: u64,
    exp: u64,
    cnf: Confirmation<'a>,
    #[serde(borrow)]
    client_id: Cow<'a, str>,
}

#[derive(Serialize, Deserialize)]
struct Confirmation<'a> {
    jkt: &'a str,
}

pub(super) fn sign(oauth: &Oauth, did: &Did, client_id: &str, token_id: &str, jkt: &str, seconds: i64) -> String {
    let server = &oauth.config.server;
    let now = unix_seconds();
    let claims = Claims {
        iss: server.issuer().as_str(),
        aud: server.did.as_str(),
        sub: did.as_str(),
        jti: token_id,
        iat: now,
        exp: now.saturating_add_signed(seconds),
        cnf: Confirmation { jkt },
        client_id: client_id.into(),
    };
    oauth.accounts.tokens.sign(Type::Access, &claims)
}

/// The ID of a genuine access token, expired or not.
pub(super) fn token_id(accounts: &Accounts, token: &str) -> Option<String> {
    Some(accounts.tokens.verify(token).ok()?.claims::<Claims>().ok()?.jti.to_owned())
}

/// The DID and `client_id` of a genuine access token that has not expired. Its grant may have been revoked.
pub fn holders(accounts: &Accounts, token: &str) -> Option<[String; 2]> {
    let verified = accounts.tokens.verify(token).ok().filter(|token| token.typ == Type::Access)?;
    let claims = verified.claims::<Claims>().ok().filter(|claims| claims.exp > unix_seconds())?;
    Some([claims.sub.to_owned(), claims.client_id.into_owned()])
}

/// A live grant, and its account as it is at this request.
pub struct Admitted {
    pub account: Account,
    pub session_id: SessionId,
    pub scopes: Arc<Scopes>,
    pub rev: Tid,
}

/// Markers are inserted in sorted order, so that two batches cannot deadlock. If one batch holds the same proof
/// twice, only the first counts as new.
/// `OFFSET 0` keeps each look-up a probe, however small the tables were when the statement was planned.
static PROBE: Lookup<(String, i16, i64)> = Lookup::new(concat!(
    "WITH k AS (
        SELECT *, row_number() OVER (PARTITION BY marker ORDER BY n) = 1 AS earliest
        FROM unnest($1::text[], $2::int2[], $3::int8[]) WITH ORDINALITY k(token_id, slot, marker, n)
     ), marked AS (
        INSERT INTO dpop_markers (slot, marker) SELECT slot, marker FROM k WHERE earliest ORDER BY marker
        ON CONFLICT DO NOTHING RETURNING marker
     )
     SELECT k.n, k.earliest AND k.marker IN (SELECT marker FROM marked), (SELECT epoch FROM dpop_epoch WHERE single),
            g.session_id, g.scope, r.rev, ",
    account::columns!(),
    " FROM k, LATERAL (SELECT * FROM oauth_grants WHERE token_id = k.token_id OFFSET 0) g,
              LATERAL (SELECT * FROM accounts WHERE id = g.account_id OFFSET 0) a,
              repo_row(g.account_id) r"
));

/// Spends the request's proof, so it must be called once per request.
pub async fn admit(oauth: &'static Oauth, reads: &'static Reads, request: &Parts, token: &str) -> Result<Admitted> {
    let unverified = || refuse("The access token could not be verified");
    let verified =
        oauth.accounts.tokens.verify(token).ok().filter(|token| token.typ == Type::Access).ok_or_else(unverified)?;
    let claims: Claims = verified.claims().map_err(|_| unverified())?;
    if !oauth.config.is_audience(claims.aud) {
        return Err(unverified());
    }
    if claims.exp <= unix_seconds() {
        return Err(refuse("The access token has expired"));
    }
    let proof = Proof::of(oauth, request, Some(token))?.ok_or_else(dpop::missing)?;
    if proof.jkt != claims.cnf.jkt {
        return Err(refuse("The access token is bound to another DPoP key"));
    }
    let rows = reads.lookup(&PROBE, (claims.jti.to_owned(), proof.slot(), proof.marker)).await?;
    let row = rows.first().ok_or_else(revoked)?;
    proof.judge(oauth, row.try_get(1)?, row.try_get(2)?).await?;
    Ok(Admitted {
        session_id: row.try_get(3)?,
        scopes: oauth.scopes.get(row.try_get(4)?),
        rev: columns::rev_at(row, 5)?,
        account: Account::from_columns(row, 6)?,
    })
}

fn revoked() -> Error {
    refuse("The access token has been revoked or replaced")
}

fn refuse(message: &'static str) -> Error {
    OauthCode::BadToken.because(message)
}

/// By their text, which all the users of one app tend to share.
pub(super) struct ParsedScopes(Cache<String, Arc<Scopes>, ByText>);

#[derive(Clone)]
struct ByText;

impl Weighter<String, Arc<Scopes>> for ByText {
    fn weight(&self, text: &String, _: &Arc<Scopes>) -> u64 {
        256 + 4 * text.len() as u64
    }
}

impl Default for ParsedScopes {
    fn default() -> Self {
        Self(Cache::with_weighter(4096, CACHE_BYTES, ByText))
    }
}

impl ParsedScopes {
    fn get(&self, text: &str) -> Arc<Scopes> {
        self.0.get(text).unwrap_or_else(|| {
            let scopes = Arc::new(Scopes::parse(text));
            self.0.insert(text.to_owned(), scopes.clone());
            scopes
        })
    }
}
