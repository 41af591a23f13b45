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
    /// Some clients send a fraction of a second.
    exp: Option<f64>,
}

async fn get_service_auth(
    call: &Call,
    caller: Unchecked<Caller>,
    Params(wanted): Params<Wanted>,
) -> Result<Json<Value>> {
    let (aud, method) = (&*wanted.aud, wanted.lxm.as_ref().map(Nsid::as_str));
    if Did::check(aud).is_err() && ServiceRef::parse(aud).is_err() {
        return Err(Error::invalid("aud must be a valid atproto DID or did#serviceId reference"));
    }
    let Caller { account, access, .. } = caller.require(Permission::Rpc { lxm: method.unwrap_or("*"), aud })?;
    if (matches!(access, Access::Takendown) || account.status == Status::Takendown) && method != Some(MOVE_OUT) {
        return Err(bad_scope());
    }
    if let Some(method) = method.filter(|method| account::is_protected(method)) {
        return Err(Error::invalid(format!("cannot request a service auth token for the protected method {method}")));
    }
    let expires = wanted.exp.map(|exp| check_expiry(exp as u64, method.is_some())).transpose()?;
    let token = proxy::service_token(&account.signing_key(call.app.vault)?, &account.did, aud, method, expires);
    Ok(Json(json!({ "token": token })))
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
