//! Client authentication: none for a public client, and a signed assertion (RFC 7523) for a confidential one.

use std::{sync::Arc, time::Duration};

use protocol::crypto::{jwk::Jwk, jwt::Token};
use serde::Deserialize;
use serde_json::Value;

use super::Client;
use crate::{
    base::{
        error::{Error, OauthCode, Result},
        runtime::unix_seconds,
    },
    service::oauth::{Oauth, dpop::Proof},
    store::account::once,
};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const MAX_AGE_SECONDS: f64 = 60.0;
const CLOCK_TOLERANCE_SECONDS: f64 = 30.0;
const REMEMBERED_FOR: Duration = Duration::from_secs(5 * 60);
/// An unknown key may be a new one, so the metadata is fetched again, but no more often than this.
const REFETCH_AFTER: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct Credentials {
    client_id: Option<String>,
    client_assertion_type: Option<String>,
    client_assertion: Option<String>,
}

pub struct Authenticated {
    pub client: Arc<Client>,
    /// The pin of the key that signed, for a confidential client.
    pub key: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    kid: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: Value,
    jti: String,
    iat: f64,
    exp: Option<f64>,
}

impl Credentials {
    pub async fn authenticate(&self, oauth: &Oauth, proof: Option<&Proof>) -> Result<Authenticated> {
        let id = self.client_id.as_deref().ok_or_else(|| Error::invalid("client_id is required"))?;
        let mut client = Client::get(oauth, id).await?;
        if !client.metadata.is_confidential() {
            return Ok(Authenticated { client, key: None });
        }
        let assertion =
            self.client_assertion.as_deref().filter(|_| self.client_assertion_type.as_deref() == Some(ASSERTION_TYPE));
        let assertion =
            assertion.ok_or_else(|| refuse("This client must send a client_assertion of type jwt-bearer"))?;
        let token = Token::parse_loosely(assertion).map_err(|_| refuse("The client assertion is not a JWT"))?;
        let Header { kid } = token.header().map_err(|_| refuse("The client assertion needs a kid"))?;
        let claims: Claims =
            token.claims().map_err(|_| refuse("The client assertion needs iss, sub, aud, jti and iat"))?;
        claims.check(id, oauth.config.server.issuer().as_str())?;

        if client.keys_named(&kid).next().is_none() {
            client = Client::no_older_than(oauth, id, REFETCH_AFTER).await?;
        }
        let signer =
            client.keys_named(&kid).find_map(|jwk| Some((jwk, jwk.key().filter(|key| key.verify(&token).is_ok())?)));
        let (jwk, key) =
            signer.ok_or_else(|| refuse("The client assertion is not signed by a key that the client publishes"))?;
        if proof.is_some_and(|proof| proof.jkt == jwk.thumbprint()) {
            return Err(refuse("The DPoP key must not be the key that authenticates the client"));
        }
        if !once::spend(&oauth.db.conn().await?, &format!("assertion {id} {}", claims.jti), REMEMBERED_FOR).await? {
            return Err(refuse("The client assertion was used before"));
        }
        Ok(Authenticated { key: Some(key.pin()), client })
    }
}

impl Client {
    /// Keys of different kinds may share a name (RFC 7517). Each costs a check, so only the first few count.
    fn keys_named(&self, kid: &str) -> impl Iterator<Item = &Jwk> {
        self.keys.iter().filter(move |key| key.kid.as_deref() == Some(kid)).take(4)
    }
}

impl Claims {
    fn check(&self, client_id: &str, issuer: &str) -> Result<()> {
        let now = unix_seconds() as f64;
        let timely = (-CLOCK_TOLERANCE_SECONDS..=MAX_AGE_SECONDS + CLOCK_TOLERANCE_SECONDS).contains(&(now - self.iat));
        let audiences = self.aud.as_array().map_or(std::slice::from_ref(&self.aud), Vec::as_slice);
        if self.iss != client_id || self.sub != client_id {
            Err(refuse("The client assertion's iss and sub must be the client_id"))
        } else if !audiences.iter().any(|audience| audience == issuer) {
            Err(refuse("The client assertion's aud must be this server's issuer"))
        } else if !timely || self.exp.is_some_and(|expiry| expiry + CLOCK_TOLERANCE_SECONDS < now) {
            Err(refuse("The client assertion has expired, or comes from the future"))
        } else {
            Ok(())
        }
    }
}

fn refuse(message: &'static str) -> Error {
    OauthCode::InvalidClient.because(message)
}
