//! The policies on who may call an endpoint.

pub(super) mod bearer;
mod caller;
mod dpop;
mod service;
mod user;

pub use caller::Caller;
use codec::Did;
use data_encoding::BASE64;
use http::{HeaderValue, header};
use serde::Deserialize;
pub use service::{MaybeServiceToken, Moderator, Uploader};
pub use user::{Author, Oauth, Reader, Scoped, Unchecked, User, Viewer, Writer};

use super::{Auth, Call};
use crate::{
    base::{
        audit::Actor,
        config::Secret,
        error::{Error, Kind, Result},
        fair::Client,
    },
    store::account::token::RefreshToken,
};

/// The `Authorization` header.
#[derive(Clone, Copy)]
enum Credential<'a> {
    Absent,
    Basic(&'a str),
    Bearer(&'a str),
    Dpop(&'a str),
}

impl<'a> Credential<'a> {
    fn of(call: &'a Call) -> Result<Self> {
        let Some(value) = call.head.headers.get(header::AUTHORIZATION).filter(|value| !value.is_empty()) else {
            return Ok(Self::Absent);
        };
        let parts = value.to_str().ok().and_then(|value| value.split_once(' '));
        let (scheme, token) = parts.ok_or_else(|| Kind::InvalidToken.because("Malformed authorization header"))?;
        let token = token.trim_start();
        let schemes = [("Bearer", Self::Bearer(token)), ("DPoP", Self::Dpop(token)), ("Basic", Self::Basic(token))];
        let known = schemes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme));
        known.map(|(_, credential)| credential).ok_or_else(unexpected)
    }
}

/// The account to which this host gave the request's token, even if it has expired. That grants nothing.
pub(super) fn token_holder(call: &Call) -> Option<Did> {
    #[derive(Deserialize)]
    struct Claims {
        sub: Did,
    }

    let (Credential::Bearer(token) | Credential::Dpop(token)) = Credential::of(call).ok()? else { return None };
    Some(call.app.accounts.tokens.verify(token).ok()?.claims::<Claims>().ok()?.sub)
}

fn missing() -> Error {
    Kind::AuthMissing.because("Authentication Required")
}

fn unexpected() -> Error {
    Kind::InvalidToken.because("Unexpected authorization type")
}

/// The refresh token of a password session.
pub struct Refresh;

impl Auth for Refresh {
    type Caller = RefreshToken;

    async fn authenticate(&self, call: &Call) -> Result<RefreshToken> {
        let Credential::Bearer(token) = Credential::of(call)? else { return Err(missing()) };
        RefreshToken::verify(call.app.accounts, token)
    }

    fn describe(&self) -> String {
        "refresh token".into()
    }
}

/// The operator, under Basic authentication as `admin`.
pub struct Admin;

impl Auth for Admin {
    type Caller = Actor;

    async fn authenticate(&self, call: &Call) -> Result<Actor> {
        call.meter.try_operator(async { require_admin(call, &[&call.app.config.keys.admin_password]) }).await?;
        Client::SERVER.take_over();
        Ok(Actor::Admin)
    }

    fn describe(&self) -> String {
        "admin".into()
    }
}

/// Checks for Basic authentication as `admin`, under one of the `passwords` that are set.
pub fn require_admin(call: &Call, passwords: &[&Option<Secret>]) -> Result<()> {
    let mut passwords = passwords.iter().copied().flatten().peekable();
    if passwords.peek().is_none() {
        return Err(Kind::ServiceUnavailable.because("Operator access is off, as ATOLL_ADMIN_PASSWORD is not set"));
    }
    let decoded = match Credential::of(call) {
        Ok(Credential::Basic(encoded)) => BASE64.decode(encoded.as_bytes()).unwrap_or_default(),
        _ => Vec::new(),
    };
    if decoded.strip_prefix(b"admin:").is_some_and(|offered| passwords.any(|password| password.matches(offered))) {
        return Ok(());
    }
    let challenge = HeaderValue::from_static("Basic realm=\"atoll\"");
    Err(Kind::AuthenticationRequired
        .because("Authentication Required")
        .with_header(header::WWW_AUTHENTICATE, challenge))
}
