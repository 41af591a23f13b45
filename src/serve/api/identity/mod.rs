//! `com.atproto.identity`.

mod web;

use codec::{AtIdentifier, Did, Handle};
use protocol::{
    plc::{Data, Operation},
    scope::Permission,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    resolve::{cache::Freshness, did, domain},
    serve::xrpc::{
        Anyone, Call, Endpoint, Json, Params,
        auth::{Caller, Oauth, User},
    },
    service::{
        identity::{
            handle,
            lookup::{self, Identity},
            publish::{self, Changes},
            refresh,
        },
        mailed_codes, proxy,
    },
    store::account::{
        Requester,
        code::{self, Purpose},
    },
};

/// Twice the largest operation that the directory takes.
const OPERATION_BODY_MAX: u64 = 16 * 1024;

pub fn endpoints() -> Vec<Endpoint> {
    let owner = || User::full(Oauth::Needs(Permission::Identity)).or_taken_down();
    let resolution = [
        Endpoint::query("com.atproto.identity.resolveHandle", Anyone, resolve_handle),
        Endpoint::query("com.atproto.identity.resolveDid", Anyone, resolve_did),
        Endpoint::query("com.atproto.identity.resolveIdentity", Anyone, resolve_identity),
    ];
    let changes = [
        Endpoint::procedure("com.atproto.identity.refreshIdentity", User::standard(Oauth::Any), refresh_identity),
        Endpoint::procedure(
            "com.atproto.identity.updateHandle",
            User::standard(Oauth::Needs(Permission::Handle)),
            update_handle,
        ),
        Endpoint::procedure("com.atproto.identity.signPlcOperation", owner(), sign_operation),
        Endpoint::procedure(
            "com.atproto.identity.submitPlcOperation",
            User::standard(Oauth::Needs(Permission::Identity)),
            submit_operation,
        ),
    ];
    let preparation = [
        Endpoint::query("com.atproto.identity.getRecommendedDidCredentials", User::standard(Oauth::Any), credentials),
        Endpoint::procedure("com.atproto.identity.requestPlcOperationSignature", owner(), request_signature),
    ];
    let mut endpoints = web::endpoints();
    endpoints.extend(resolution.map(|endpoint| endpoint.rate(Bucket::IdentityResolution)));
    endpoints.extend(changes.map(|endpoint| endpoint.rate(Bucket::Login).body_max(OPERATION_BODY_MAX)));
    endpoints.extend(preparation.map(|endpoint| endpoint.rate(Bucket::Session)));
    endpoints
}

#[derive(Deserialize)]
struct ByHandle<T> {
    handle: T,
}

#[derive(Deserialize)]
struct ByDid {
    did: Did,
}

#[derive(Deserialize)]
struct ByIdentifier {
    identifier: AtIdentifier,
}

async fn resolve_handle(call: &Call, (): (), Params(input): Params<ByHandle<Handle>>) -> Result<Json<Value>> {
    let core = call.core;
    // The AppView keeps every handle's verified DID. Only without its answer is the handle's domain asked.
    let elsewhere = async || match proxy::resolve_handle(core.proxy, &input.handle).await {
        Ok(known) if core.config.proxy.appview.is_some() => known,
        _ => domain::ask_domain(core.resolver, &input.handle, Freshness::Cached).await.ok(),
    };
    let did = lookup::resolve_handle(core.identities, core.reads, &input.handle, elsewhere).await;
    // The reference says `HandleNotFound` only where it knows, which is under its own domains.
    let is_hosted = || handle::is_hosted(core.config, input.handle.as_str());
    let did = did.map_err(|error| if is_hosted() { error } else { error.plain_if(Kind::HandleNotFound) })?;
    Ok(Json(json!({ "did": did })))
}

async fn resolve_did(call: &Call, (): (), Params(input): Params<ByDid>) -> Result<Json<Value>> {
    Ok(Json(json!({"didDoc": did::resolve_did(call.app.resolver, &input.did, Freshness::Cached).await?})))
}

async fn resolve_identity(call: &Call, (): (), Params(input): Params<ByIdentifier>) -> Result<Json<Identity>> {
    let did =
        lookup::resolve_identifier(call.app.identities, call.core.reads, &input.identifier, Freshness::Cached).await?;
    lookup::resolve_identity(call.app.identities, did, Freshness::Cached).await.map(Json)
}

/// Only one's own identity is announced if it has changed.
async fn refresh_identity(call: &Call, caller: Caller, Json(input): Json<ByIdentifier>) -> Result<Json<Identity>> {
    let did =
        lookup::resolve_identifier(call.app.identities, call.core.reads, &input.identifier, Freshness::Fresh).await?;
    if did == caller.account.did {
        refresh::refresh(call.app.identities, &caller.account).await.map(Json)
    } else {
        lookup::resolve_identity(call.app.identities, did, Freshness::Fresh).await.map(Json)
    }
}

async fn update_handle(call: &Call, caller: Caller, Json(input): Json<ByHandle<String>>) -> Result<()> {
    let handle = handle::parse(&input.handle)?;
    call.meter.charge(Bucket::HANDLE_CHANGE, caller.account.did.as_str(), 1).await?;
    publish::update_handle(call.app.identities, &caller.account, &handle, Requester::Owner).await
}

async fn credentials(call: &Call, caller: Caller, (): ()) -> Result<Json<Data>> {
    publish::recommended_credentials(call.app.identities, &caller.account).await.map(Json)
}

async fn request_signature(call: &Call, caller: Caller, (): ()) -> Result<()> {
    mailed_codes::send_metered(call.app, &call.meter, &caller.account, Purpose::PlcOperation).await
}

#[derive(Deserialize)]
struct SignOperation {
    token: Option<String>,
    #[serde(flatten)]
    changes: Changes,
}

async fn sign_operation(call: &Call, caller: Caller, Json(input): Json<SignOperation>) -> Result<Json<Value>> {
    let code = input
        .token
        .filter(|code| !code.is_empty())
        .ok_or_else(|| Error::invalid("email confirmation token required to sign PLC operations"))?;
    let operation = publish::sign_operation(call.app.identities, &caller.account, &code, input.changes).await?;
    code::refund(&call.meter, &caller.account, Purpose::PlcOperation).await;
    Ok(Json(json!({"operation": operation})))
}

#[derive(Deserialize)]
struct SubmitOperation {
    operation: Operation,
}

async fn submit_operation(call: &Call, caller: Caller, Json(input): Json<SubmitOperation>) -> Result<()> {
    publish::submit_operation(call.app.identities, &caller.account, input.operation).await
}
