use codec::{Did, Nsid};
use protocol::scope::Permission;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{
        config::{Setting, proxy::ServiceRef},
        error::{Error, Kind, Result},
        ratelimit::Bucket,
        runtime,
    },
    resolve::did,
    serve::xrpc::{
        Call, Endpoint, Json, Params,
        auth::{Caller, Scoped, Unchecked},
    },
    service::proxy,
    store::account::{self, Access, Status, token::bad_scope},
};

/// The one token that a taken-down account can have, so that it can move elsewhere.
const MOVE_OUT: &str = "com.atproto.server.createAccount";

pub fn endpoints() -> Vec<Endpoint> {
    let policy = Scoped::standard().or_taken_down();
    vec![Endpoint::query("com.atproto.server.getServiceAuth", policy, get_service_auth).secret().rate(Bucket::Session)]
}

#[derive(Deserialize)]
struct Wanted {
    aud: String,
    lxm: Option<Nsid>,
    /// Some clients send a fraction of a second, and some send 0 for none.
    exp: Option<f64>,
}

async fn get_service_auth(
    call: &Call,
    caller: Unchecked<Caller>,
    Params(wanted): Params<Wanted>,
) -> Result<Json<Value>> {
    let aud = &*wanted.aud;
    let method = wanted.lxm.as_ref().map(Nsid::as_str);
    if !is_audience(aud) {
        return Err(Error::invalid("aud must be a valid atproto DID or did#serviceId reference"));
    }
    let caller = caller.require(Permission::Rpc { lxm: method.unwrap_or("*"), aud });
    let Caller { account, access, .. } = caller.map_err(|error| error.plain_if(Kind::InvalidToken))?;
    if (matches!(access, Access::Takendown) || account.status == Status::Takendown) && method != Some(MOVE_OUT) {
        return Err(bad_scope());
    }
    if let Some(method) = method.filter(|method| account::is_protected(method)) {
        return Err(Error::invalid(format!("cannot request a service auth token for the protected method {method}")));
    }
    let expires =
        wanted.exp.filter(|&exp| exp != 0.0).map(|exp| check_expiry(exp as u64, method.is_some())).transpose()?;
    let token = proxy::service_token(&account.signing_key(call.app.vault)?, &account.did, aud, method, expires);
    Ok(Json(json!({ "token": token })))
}

/// A DID that this network can resolve, with or without a service.
fn is_audience(aud: &str) -> bool {
    let did = aud.parse::<Did>().ok().or_else(|| Some(ServiceRef::parse(aud).ok()?.did().clone()));
    did.is_some_and(|did| match did.as_str().strip_prefix("did:plc:") {
        Some(id) => id.len() == 24 && id.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7')),
        // Only `localhost` may have a port.
        None => did::web_url(&did).is_some_and(|url| url.port().is_none() || url.domain() == Some("localhost")),
    })
}

fn check_expiry(expires: u64, names_method: bool) -> Result<u64> {
    let fault = match expires.checked_sub(runtime::unix_seconds()) {
        None => "expiration is in past",
        Some(3601..) => "cannot request a token with an expiration more than an hour in the future",
        Some(61..) if !names_method => {
            "cannot request a method-less token with an expiration more than a minute in the future"
        }
        Some(_) => return Ok(expires),
    };
    Err(Kind::BadExpiration.because(fault))
}
