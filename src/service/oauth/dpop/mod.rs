//! DPoP (RFC 9449): each request proves that it comes from the holder of a key, and each proof works once.

mod nonce;
pub mod replay;

use std::borrow::Cow;

use http::{Method, request::Parts};
pub use nonce::{Nonces, Window};
use protocol::crypto::{
    jwk::{self, Jwk},
    jwt::Token,
};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::Oauth;
use crate::base::{
    config::Config,
    error::{Error, OauthCode, Result},
    runtime::unix_seconds,
};

const PROOF_MAX_BYTES: usize = 8 * 1024;
/// How far a client's clock may be from ours. It is the nonce that makes a proof fresh.
const CLOCK_TOLERANCE_SECONDS: f64 = 190.0;

/// A proof that is right in itself. Only the database knows whether it was used before.
pub struct Proof {
    /// The thumbprint of its key.
    pub jkt: String,
    pub(super) window: Window,
    pub(super) marker: i64,
}

#[derive(Deserialize)]
struct Header {
    jwk: Jwk,
}

#[derive(Deserialize)]
struct Claims<'a> {
    #[serde(borrow)]
    jti: Cow<'a, str>,
    #[serde(borrow)]
    htm: Cow<'a, str>,
    #[serde(borrow)]
    htu: Cow<'a, str>,
    iat: f64,
    nonce: Option<String>,
    ath: Option<String>,
}

impl Proof {
    /// The proof in a request's `DPoP` header, if it has one. With an access token, the proof must name its hash.
    pub fn of(oauth: &Oauth, request: &Parts, access_token: Option<&str>) -> Result<Option<Self>> {
        let mut values = request.headers.get_all("dpop").iter();
        let Some(value) = values.next() else { return Ok(None) };
        let text = value.to_str().ok().filter(|text| text.len() <= PROOF_MAX_BYTES && values.next().is_none());
        let token = text.and_then(|text| Token::parse_loosely(text).ok()).filter(Token::is_dpop);
        let token = token.ok_or_else(|| refuse("The DPoP header must be one JWT of type dpop+jwt"))?;
        let claims: Claims = token.claims().map_err(|_| refuse("The DPoP proof needs jti, htm, htu and iat"))?;
        claims.check(oauth.config, request, access_token)?;
        let window = oauth.nonces()?.check(claims.nonce.as_deref())?;

        let jwk = token.header::<Header>().map(|header| header.jwk).unwrap_or_default();
        let key =
            jwk.key().ok_or_else(|| refuse(format!("The DPoP proof's jwk must be a public key: {}", jwk::KINDS)))?;
        key.verify(&token).map_err(|_| refuse("The DPoP proof's signature does not verify"))?;
        let jkt = jwk.thumbprint();
        let hash: [u8; 32] = Sha256::new().chain_update(&jkt).chain_update(&*claims.jti).finalize().into();
        Ok(Some(Self { jkt, window, marker: i64::from_le_bytes(std::array::from_fn(|index| hash[index])) }))
    }
}

impl Claims<'_> {
    fn check(&self, config: &Config, request: &Parts, access_token: Option<&str>) -> Result<()> {
        let problem = if self.jti.is_empty() {
            "The DPoP proof's jti is empty"
        } else if !self.is_for(&request.method) {
            "The DPoP proof's htm is not this request's method"
        } else if !config.server.origins().any(|origin| self.is_at(origin.as_str(), request.uri.path())) {
            "The DPoP proof's htu is not this request's URL"
        } else if (self.iat - unix_seconds() as f64).abs() > CLOCK_TOLERANCE_SECONDS {
            "The DPoP proof's iat is too far from the present; check the device's clock"
        } else if access_token.is_some_and(|token| self.ath != Some(jwk::digest(token))) {
            "The DPoP proof's ath is not the hash of the access token"
        } else {
            return Ok(());
        };
        Err(refuse(problem))
    }

    fn is_for(&self, method: &Method) -> bool {
        self.htm == method.as_str()
    }

    /// Nearly every client spells the URL as we do, which saves parsing it.
    fn is_at(&self, origin: &str, path: &str) -> bool {
        let same = |url: &str| url.strip_prefix(origin) == Some(path);
        same(&self.htu) || Url::parse(&self.htu).is_ok_and(|url| same(&url[..Position::AfterPath]))
    }
}

pub(super) fn refuse(message: impl Into<Cow<'static, str>>) -> Error {
    OauthCode::BadDpopProof.because(message)
}

pub fn missing() -> Error {
    refuse("This request needs a DPoP proof")
}
