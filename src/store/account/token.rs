//! The JWTs of password sessions, in the reference's format with the session's id added.

use codec::Did;
use protocol::crypto::{
    jwt::{Token, Type},
    sha256,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Access, Accounts};
use crate::base::{
    config::Config,
    db::SessionId,
    error::{Error, Kind, Result},
    runtime::unix_seconds,
};

pub(super) const ACCESS_SECONDS: u64 = 2 * 60 * 60;
pub(super) const REFRESH_SECONDS: u64 = 90 * 24 * 60 * 60;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scope {
    #[serde(rename = "com.atproto.access")]
    Full,
    #[serde(rename = "com.atproto.appPass")]
    AppPassword,
    #[serde(rename = "com.atproto.appPassPrivileged")]
    PrivilegedAppPassword,
    #[serde(rename = "com.atproto.takendown")]
    Takendown,
    #[serde(rename = "com.atproto.refresh")]
    Refresh,
}

#[derive(Serialize, Deserialize)]
struct Claims<'a> {
    scope: Scope,
    sub: Did,
    aud: &'a str,
    iat: u64,
    exp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sid: Option<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jti: Option<&'a str>,
    /// Marks a token that is good only with a DPoP proof.
    #[serde(skip_serializing)]
    cnf: Option<IgnoredAny>,
    /// Marks a service token.
    #[serde(skip_serializing)]
    lxm: Option<IgnoredAny>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    access_jwt: String,
    refresh_jwt: String,
}

pub(super) fn issue(accounts: &Accounts, did: &Did, session_id: SessionId, scope: Scope, refresh_id: &str) -> Tokens {
    let aud = accounts.config.server.did.as_str();
    let iat = unix_seconds();
    let claims = |scope, lifetime, sid, jti| Claims {
        scope,
        sub: did.clone(),
        aud,
        iat,
        exp: iat + lifetime,
        sid,
        jti,
        cnf: None,
        lxm: None,
    };
    Tokens {
        access_jwt: accounts.tokens.sign(Type::Access, &claims(scope, ACCESS_SECONDS, Some(session_id), None)),
        refresh_jwt: accounts
            .tokens
            .sign(Type::Refresh, &claims(Scope::Refresh, REFRESH_SECONDS, None, Some(refresh_id))),
    }
}

/// A genuine, unexpired access token. Only the database knows whether its session has ended.
pub struct AccessToken {
    pub did: Did,
    pub session_id: SessionId,
    pub access: Access,
}

impl AccessToken {
    pub fn verify(accounts: &Accounts, text: &str) -> Result<Self> {
        let token = accounts.tokens.verify(text).map_err(|_| unverified())?;
        let claims = claims(accounts.config, &token, Type::Access)?;
        require_unexpired(claims.exp)?;
        let access = match claims.scope {
            Scope::Full => Access::Password,
            Scope::AppPassword => Access::AppPassword { privileged: false },
            Scope::PrivilegedAppPassword => Access::AppPassword { privileged: true },
            Scope::Takendown => Access::Takendown,
            Scope::Refresh => return Err(bad_scope()),
        };
        let shared = || accounts.config.keys.reference_jwt.as_ref().map(|_| shared_id(&claims.sub, claims.scope));
        Ok(Self { session_id: claims.sid.or_else(shared).ok_or_else(unverified)?, did: claims.sub, access })
    }
}

/// A genuine refresh token, which may have expired: it can still end its session.
pub struct RefreshToken {
    pub(super) did: Did,
    pub(super) id: String,
    pub(super) expires: u64,
}

impl RefreshToken {
    pub fn verify(accounts: &Accounts, text: &str) -> Result<Self> {
        let token = accounts.tokens.verify(text).map_err(|_| unverified())?;
        match claims(accounts.config, &token, Type::Refresh)? {
            Claims { scope: Scope::Refresh, sub, jti: Some(id), exp, .. } => {
                Ok(Self { did: sub, id: id.to_owned(), expires: exp })
            }
            _ => Err(bad_scope()),
        }
    }
}

fn claims<'t>(config: &Config, token: &'t Token, typ: Type) -> Result<Claims<'t>> {
    let claims: Claims = token.claims().map_err(|_| unverified())?;
    if !config.is_audience(claims.aud) || claims.cnf.is_some() || claims.lxm.is_some() {
        return Err(unverified());
    }
    if token.typ == typ { Ok(claims) } else { Err(Kind::InvalidToken.because("This is the wrong type of token")) }
}

/// Clients refresh on exactly this error, which is a 400.
pub(super) fn require_unexpired(expires: u64) -> Result<()> {
    if unix_seconds() < expires { Ok(()) } else { Err(Kind::ExpiredToken.because("Token has expired")) }
}

pub fn bad_scope() -> Error {
    Kind::InvalidToken.because("Bad token scope")
}

fn unverified() -> Error {
    Kind::InvalidToken.because("Token could not be verified")
}

/// Access tokens from the reference PDS name no session, so those of one account and scope share one. Only these have
/// negative ids.
pub(super) fn shared_id(did: &Did, scope: Scope) -> SessionId {
    let digest = sha256(&[did.as_str().as_bytes(), &[scope as u8]].concat());
    SessionId(i64::from_le_bytes(*digest.first_chunk().expect("a digest has 32 bytes")) | i64::MIN)
}
