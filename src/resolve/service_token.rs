//! Service tokens that others present to this server.

use codec::Did;
use protocol::{
    crypto::jwt::{Token, Type},
    document,
};
use serde::Deserialize;

use super::{Resolver, cache::Freshness, did::resolve_did};
use crate::base::{
    config::Config,
    error::{Kind, Result},
    runtime,
};

const LABELER_SERVICE: &str = "atproto_labeler";
const LABEL_KEY: &str = "atproto_label";

#[derive(Deserialize)]
struct Header {
    kid: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    /// Some clients ask for a fraction of a second.
    exp: f64,
    lxm: Option<String>,
}

/// Returns the DID that signed `token` for this server and for the method `lxm`.
///
/// `issuers` lists the only DIDs to accept. Those may sign with their labeler's key too; nobody else may.
pub async fn verify_service_token(
    resolver: &'static Resolver,
    token: &str,
    lxm: &str,
    issuers: Option<&[&str]>,
) -> Result<Did> {
    let malformed = |_| Kind::BadJwt.because("poorly formatted jwt");
    let token = Token::parse(token).map_err(malformed)?;
    if matches!(token.typ, Type::Access | Type::Refresh | Type::Dpop) {
        return Err(Kind::BadJwtType.because("Invalid jwt type: this is not a service token"));
    }
    let claims: Claims = token.claims().map_err(malformed)?;
    check_purpose(resolver.config, &claims, lxm)?;
    let Header { kid } = token.header().map_err(malformed)?;
    let (did, key_id) = issuer(&claims.iss, kid.as_deref(), issuers)?;

    // The second look-up finds a key that was rotated since the first was cached.
    for freshness in [Freshness::Cached, Freshness::Fresh] {
        let document = resolve_did(resolver, &did, freshness).await.map_err(|error| match error.kind() {
            Kind::UpstreamFailure => error,
            _ => Kind::BadJwtIss.because("could not resolve iss did"),
        })?;
        if document.key(key_id).is_some_and(|key| token.verify(&key).is_ok()) {
            return Ok(did);
        }
    }
    Err(Kind::BadJwtSignature.because("jwt signature does not match jwt issuer"))
}

fn check_purpose(config: &Config, claims: &Claims, lxm: &str) -> Result<()> {
    if claims.exp <= runtime::unix_seconds() as f64 {
        return Err(Kind::JwtExpired.because("jwt expired"));
    }
    let (audience, service) = claims.aud.split_once('#').unwrap_or((&claims.aud, document::PDS));
    if service != document::PDS || !config.is_audience(audience) {
        return Err(Kind::BadJwtAudience.because("jwt audience does not match service did"));
    }
    if claims.lxm.as_deref() != Some(lxm) {
        let fault = if claims.lxm.is_some() { "bad" } else { "missing" };
        return Err(
            Kind::BadJwtLexiconMethod.because(format!("{fault} jwt lexicon method (\"lxm\"). must match: {lxm}"))
        );
    }
    Ok(())
}

/// The issuer's DID, and the key of its document that must have signed.
///
/// `kid` names the key, with or without `#`. Older labelers name their service in `iss` instead.
fn issuer(iss: &str, kid: Option<&str>, trusted: Option<&[&str]>) -> Result<(Did, &'static str)> {
    let (did, service) = iss.split_once('#').map_or((iss, None), |(did, service)| (did, Some(service)));
    let key = match (kid.and_then(|kid| kid.rsplit('#').next()), service) {
        (Some(document::SIGNING_KEY), _) => document::SIGNING_KEY,
        (Some(LABEL_KEY), _) | (_, Some(LABELER_SERVICE)) => LABEL_KEY,
        _ => document::SIGNING_KEY,
    };
    let did: Did = did.parse().map_err(|_| Kind::BadJwtIss.because("jwt iss is not a valid did"))?;
    match (trusted.map(|trusted| trusted.contains(&did.as_str())), service, key) {
        (None, None, document::SIGNING_KEY) | (Some(true), None | Some(LABELER_SERVICE), _) => Ok((did, key)),
        _ => Err(Kind::UntrustedIss.because("Untrusted issuer")),
    }
}
