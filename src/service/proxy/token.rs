use codec::Did;
use protocol::crypto::{SigningKey, jwt, random};
use serde::Serialize;

use crate::base::runtime;

const LIFETIME_SECONDS: u64 = 60;

#[derive(Serialize)]
struct Claims<'a> {
    iat: u64,
    iss: &'a Did,
    aud: &'a str,
    exp: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lxm: Option<&'a str>,
    jti: String,
}

/// A token with which `issuer` calls `method` at another service. It lasts a minute, or until the Unix time `expires`.
pub fn service_token(
    key: &SigningKey,
    issuer: &Did,
    audience: &str,
    method: Option<&str>,
    expires: Option<u64>,
) -> String {
    let now = runtime::unix_seconds();
    let exp = expires.unwrap_or(now + LIFETIME_SECONDS);
    let claims = Claims { iat: now, iss: issuer, aud: audience, exp, lxm: method, jti: random::hex::<16>() };
    jwt::sign(key, jwt::Type::Jwt, &claims)
}
