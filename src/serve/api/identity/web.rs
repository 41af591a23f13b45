//! What the web asks about identities, outside XRPC.

use bytes::Bytes;
use codec::Handle;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::error::{Error, Kind, Result},
    resolve::domain,
    serve::{
        http::{Response, respond},
        xrpc::{Anyone, Call, Endpoint, Json, Params, json_response},
    },
    service::identity::{handle, host},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::get(domain::DID_PATH, Anyone, did_of_host),
        Endpoint::get("/.well-known/did.json", Anyone, own_document),
        Endpoint::get("/tls-check", Anyone, tls_check),
        // At the root, because the official clients drop the path of a directory's URL.
        Endpoint::get("/did:plc:*", Anyone, directory),
        Endpoint::post("/did:plc:*", Anyone, directory).body_max(super::OPERATION_BODY_MAX),
    ]
}

/// The handle that `host` is, if it is under one of our domains.
fn served_handle(call: &Call, host: &str) -> Option<Handle> {
    host.trim_end_matches('.')
        .parse()
        .ok()
        .filter(|name: &Handle| handle::is_served(call.app.identities, name.as_str()))
}

async fn did_of_host(call: &Call, (): (), (): ()) -> Result<Response> {
    let unknown = || Kind::NoSuchPage.because("User not found");
    let name = call.host().and_then(|host| served_handle(call, host)).ok_or_else(unknown)?;
    let did = handle::active_did(call.core.reads, &name).await?.ok_or_else(unknown)?;
    Ok(respond(StatusCode::OK, "text/plain; charset=utf-8", did.to_string()))
}

async fn own_document(call: &Call, (): (), (): ()) -> Result<Json<Value>> {
    host::document(call.app.identities.config, call.host().unwrap_or_default())
        .map(Json)
        .ok_or_else(|| Kind::NoSuchPage.because("The server's DID is not a did:web"))
}

#[derive(Deserialize)]
struct TlsCheck {
    domain: String,
}

/// Whether the TLS proxy should get a certificate for a name.
async fn tls_check(call: &Call, (): (), Params(TlsCheck { domain }): Params<TlsCheck>) -> Result<Json<Value>> {
    if !handle::is_own_name(call.app.identities.config, &domain) {
        let name =
            served_handle(call, &domain).ok_or_else(|| Error::invalid("Handles are not provided on this domain"))?;
        handle::active_did(call.core.reads, &name)
            .await?
            .ok_or_else(|| Kind::NoSuchPage.because("Handle not found"))?;
    }
    Ok(Json(json!({"success": true})))
}

async fn directory(call: &Call, (): (), body: Bytes) -> Result<Response> {
    let method = call.head.method.clone();
    let path = call.head.uri.path().to_owned();
    let reply = call.app.resolver.ask_own_directory(method, path, body).await;
    let reply = reply.ok_or_else(|| Kind::NoSuchPage.because("This server is not a PLC directory"))?;
    Ok(json_response(reply.status(), reply.into_body()))
}
