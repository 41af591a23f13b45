//! The token endpoint's work: exchanging a code, rotating a refresh token, and revoking either token.

use codec::Did;
use jiff::{SignedDuration, Timestamp};
use protocol::crypto::{jwk, random, secrets_match};
use serde::{Deserialize, Serialize};

use super::{
    Oauth, access,
    client::{Authenticated, Client},
    dpop::Proof,
    grant::{By, Grant, NewGrant, Pair, family_of, refreshable_until},
    hash, permission_set,
    request::{self, Parameters},
};
use crate::{
    base::error::{Error, OauthCode, Result},
    store::account::{self, Accounts, session},
};

const ACCESS_LIFETIME: SignedDuration = SignedDuration::from_mins(15);

#[derive(Deserialize)]
pub struct Exchange {
    code: String,
    code_verifier: String,
    redirect_uri: Option<String>,
}

#[derive(Serialize)]
pub struct Issued {
    access_token: String,
    token_type: &'static str,
    expires_in: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<String>,
    scope: String,
    sub: Did,
}

impl Pair {
    fn new(client: &Client, family: &str, granted_at: Timestamp) -> Self {
        let session_ends = match client.metadata.refreshes() {
            false => Timestamp::now() + ACCESS_LIFETIME,
            true => refreshable_until(client.metadata.is_confidential(), granted_at, Timestamp::now()),
        };
        let token_id = format!("tok-{}", random::hex::<16>());
        let refresh_token = family.to_owned() + &random::hex::<16>();
        Self { token_id, refresh_token, session_ends }
    }

    fn issue(self, oauth: &Oauth, client: &Client, proof: &Proof, did: Did, scope: String) -> Issued {
        let expires_in = Timestamp::now().duration_until(self.session_ends).min(ACCESS_LIFETIME).as_secs().max(1);
        Issued {
            access_token: access::sign(oauth, &did, &client.id, &self.token_id, &proof.jkt, expires_in),
            token_type: "DPoP",
            expires_in,
            refresh_token: client.metadata.refreshes().then_some(self.refresh_token),
            scope,
            sub: did,
        }
    }
}

pub async fn exchange(
    oauth: &'static Oauth,
    sender: &Authenticated,
    proof: &Proof,
    exchange: Exchange,
) -> Result<Issued> {
    let client = &sender.client;
    let code_hash = hash(&exchange.code);
    let approved = request::by_code(&oauth.db.conn().await?, &code_hash).await?;
    let Some(approved) = approved else { return Err(spent_code(oauth, &code_hash).await?) };
    if let Err(error) = exchange.check(&approved.parameters, sender, proof) {
        request::spend_code(&oauth.db.conn().await?, &code_hash).await?;
        return Err(error);
    }
    let scope = permission_set::expand(oauth.lexicons, &approved.scope).await?;
    let now = Timestamp::now();
    let pair = Pair::new(client, &format!("ref-{}", random::hex::<16>()), now);

    let tx = oauth.db.begin().await?;
    let (lock, account) = account::lock(&tx, approved.account_id).await?;
    if !request::spend_code(&tx, &code_hash).await? {
        drop(tx);
        return Err(spent_code(oauth, &code_hash).await?);
    }
    if !account.status.is_active() {
        return Err(refuse("The account is not active"));
    }
    let session_id = session::open(oauth.accounts.config, lock, session::Kind::Oauth, pair.session_ends).await?;
    let grant = NewGrant {
        client_id: &client.id,
        client_key: sender.key.as_deref(),
        dpop_key: &proof.jkt,
        consented_scope: &approved.scope,
        scope: &scope,
        pair: &pair,
        code_hash: Some(&code_hash),
        created_at: now,
        refreshed_at: now,
    };
    grant.insert(&tx, account.id, session_id).await?;
    tx.commit().await?;
    Ok(pair.issue(oauth, client, proof, account.did, scope))
}

impl Exchange {
    fn check(&self, asked: &Parameters, sender: &Authenticated, proof: &Proof) -> Result<()> {
        let verifier = &self.code_verifier;
        if asked.client_id != sender.client.id || asked.client_key != sender.key {
            Err(refuse("The code was issued to another client, or under another of its keys"))
        } else if asked.dpop_key.as_ref().is_some_and(|key| *key != proof.jkt) {
            Err(refuse("The code is bound to another DPoP key"))
        } else if self.redirect_uri.as_ref().is_some_and(|uri| *uri != asked.redirect_uri) {
            Err(refuse("redirect_uri is not the one in the authorization request"))
        } else if !(43..=128).contains(&verifier.len()) || jwk::digest(verifier) != asked.code_challenge {
            Err(refuse("code_verifier must have 43 to 128 characters and match the code_challenge"))
        } else {
            Ok(())
        }
    }
}

/// A code that comes twice has leaked, so what it bought is taken back.
async fn spent_code(oauth: &Oauth, code_hash: &[u8]) -> Result<Error> {
    if let Some(grant) = Grant::find(oauth.db, By::Code(code_hash)).await? {
        grant.end(oauth.accounts.db).await?;
    }
    Ok(refuse("The code is unknown, has expired, or was used before"))
}

pub async fn refresh(oauth: &'static Oauth, sender: &Authenticated, proof: &Proof, token: &str) -> Result<Issued> {
    let client = &sender.client;
    if !client.metadata.refreshes() {
        return Err(OauthCode::UnauthorizedClient.because("The client's grant_types do not include refresh_token"));
    }
    let grant = Grant::find(oauth.db, By::RefreshToken(token)).await?.filter(|grant| grant.client_id == client.id);
    let grant = grant.ok_or_else(|| refuse("The refresh token is unknown, or its session has ended"))?;
    if !secrets_match(&grant.refresh_hash, &hash(token)) {
        return Err(replayed(oauth.accounts, &grant).await?);
    }
    if grant.client_key.as_ref().is_some_and(|key| !client.publishes(key)) {
        grant.end(oauth.accounts.db).await?;
        return Err(refuse("The key that started this session is no longer published"));
    }
    if grant.client_key != sender.key || grant.dpop_key != proof.jkt {
        return Err(refuse("A session must be refreshed with the keys that started it"));
    }
    // An outage of a set's publisher must not end sessions.
    let scope =
        permission_set::expand(oauth.lexicons, &grant.consented_scope).await.unwrap_or_else(|_| grant.scope.clone());
    let pair = Pair::new(client, family_of(token), grant.created_at);
    match grant.rotate(oauth.db, &pair, &scope).await? {
        Some(did) => Ok(pair.issue(oauth, client, proof, did, scope)),
        None => Err(replayed(oauth.accounts, &grant).await?),
    }
}

async fn replayed(accounts: &Accounts, grant: &Grant) -> Result<Error> {
    grant.end(accounts.db).await?;
    Ok(refuse("The refresh token was used before, so its session has ended"))
}

/// Ends the session of an access or refresh token. An unknown token is no error (RFC 7009).
pub async fn revoke(oauth: &Oauth, sender: &Authenticated, token: &str) -> Result<()> {
    let token_id = access::token_id(oauth.accounts, token);
    let grant = Grant::find(oauth.db, token_id.as_deref().map_or(By::RefreshToken(token), By::TokenId)).await?;
    match grant.filter(|grant| grant.client_id == sender.client.id) {
        Some(grant) => grant.end(oauth.accounts.db).await,
        None => Ok(()),
    }
}

fn refuse(message: &'static str) -> Error {
    OauthCode::InvalidGrant.because(message)
}
