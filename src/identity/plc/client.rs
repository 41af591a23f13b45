//! Requests to the PLC directory.

use std::time::Duration;

use bytes::Bytes;
use codec::{Cid, Did};
use http::{Method, Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{Data, Operation};
use crate::{
    app::App,
    identity::{Unresolved, resolve::document_body},
    outbound::{self, Request},
};

const SUBMIT_TIMEOUT: Duration = Duration::from_secs(8);
const LOG: &str = "/log";
const LOG_BYTES_MAX: usize = 8 << 20;

/// The directory's answer to a submission.
pub enum Reply {
    Accepted,
    Refused(String),
    /// The operation may or may not have been taken.
    Unclear(String),
}

/// Reads `route` of the DID, or submits an operation.
async fn call(
    app: &App,
    did: &Did,
    route: &str,
    operation: Option<&Operation>,
) -> Result<Response<Bytes>, outbound::Error> {
    let (hash, path) = (did.identifier(), format!("/{did}{route}"));
    if did.method() != "plc" || hash.len() != 24 || !hash.bytes().all(|c| matches!(c, b'a'..=b'z' | b'2'..=b'7')) {
        return Err(outbound::Error::Refused("the DID is not a valid did:plc"));
    }
    let Some(mut url) = app.config.identity.plc_directory.clone() else {
        let (method, body) =
            operation.map_or((Method::GET, String::new()), |body| (Method::POST, json!(body).to_string()));
        return app.identity.ask_own_directory(method, path, body.into()).await.ok_or(outbound::Error::NoSuchHost);
    };
    url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    let request = match operation {
        Some(operation) => Request::post_json(url, operation).timeout(SUBMIT_TIMEOUT),
        None if route == LOG => Request::get(url).max_bytes(LOG_BYTES_MAX),
        None => Request::get(url),
    };
    // Whatever keeps us from our directory, it says nothing about the DID.
    app.outbound
        .send(request.trusted())
        .await
        .map_err(|error| outbound::Error::Unreachable(format!("PLC directory: {error}")))
}

pub async fn document(app: &App, did: &Did) -> Result<Bytes, Unresolved> {
    document_body(call(app, did, "", None).await?)
}

async fn read<T: DeserializeOwned>(app: &App, did: &Did, route: &str) -> Result<T, Unresolved> {
    let body = document_body(call(app, did, route, None).await?)?;
    serde_json::from_slice(&body).map_err(|_| Unresolved::Unavailable("the PLC directory's reply is malformed".into()))
}

/// The operation that the next one must follow, and the state that it left.
pub async fn head(app: &App, did: &Did) -> Result<(Cid, Data), Unresolved> {
    let last: Operation = read(app, did, "/log/last").await?;
    Ok((last.cid, last.data.ok_or(Unresolved::Deactivated)?))
}

/// Whether the operation is part of the DID's history.
pub async fn has(app: &App, did: &Did, cid: Cid) -> Result<bool, Unresolved> {
    match read::<Vec<Operation>>(app, did, LOG).await {
        Ok(log) => Ok(log.iter().any(|operation| operation.cid == cid)),
        Err(Unresolved::NotFound | Unresolved::Deactivated) => Ok(false),
        Err(other) => Err(other),
    }
}

pub async fn submit(app: &App, did: &Did, operation: &Operation) -> Reply {
    #[derive(Deserialize)]
    struct Refusal {
        message: String,
    }

    let reply = match call(app, did, "", Some(operation)).await {
        Ok(reply) => reply,
        Err(error) => return Reply::Unclear(error.to_string()),
    };
    let status = reply.status();
    let for_now = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    if status.is_success() {
        Reply::Accepted
    } else if status.is_client_error() && !for_now {
        let refusal = serde_json::from_slice::<Refusal>(reply.body());
        Reply::Refused(
            refusal.map_or_else(|_| status.to_string(), |refusal| refusal.message.chars().take(300).collect()),
        )
    } else {
        Reply::Unclear(format!("it answered {status}"))
    }
}
