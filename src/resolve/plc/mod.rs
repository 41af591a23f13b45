//! Requests to the PLC directory.

pub mod failure;

use std::time::Duration;

use bytes::Bytes;
use codec::{Cid, Did};
use failure::{Failure, Outage};
use http::{Method, Response, StatusCode};
use protocol::plc::{Data, Operation};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    Resolver,
    unresolved::{Unresolved, document_body},
};
use crate::base::outbound::{self, Request};

const SUBMIT_TIMEOUT: Duration = Duration::from_secs(8);
const LOG: &str = "/log";
const LOG_BYTES_MAX: usize = 8 << 20;
/// The wait after a 429 that names none.
const USUAL_WAIT: Duration = Duration::from_secs(5);

/// The directory's answer to a submission.
pub enum Reply {
    Accepted,
    Refused(String),
    /// The operation may or may not have been taken.
    Unclear(Outage),
}

/// Reads `route` of the DID, or submits an operation.
async fn call(
    resolver: &Resolver,
    did: &Did,
    route: &str,
    operation: Option<&Operation>,
) -> Result<Response<Bytes>, outbound::Error> {
    let hash = did.identifier();
    let path = format!("/{did}{route}");
    if did.method() != "plc" || hash.len() != 24 || !hash.bytes().all(|c| matches!(c, b'a'..=b'z' | b'2'..=b'7')) {
        return Err(outbound::Error::Refused("the DID is not a valid did:plc"));
    }
    let Some(mut url) = resolver.config.identity.plc_directory.clone() else {
        let (method, body) =
            operation.map_or((Method::GET, String::new()), |body| (Method::POST, json!(body).to_string()));
        return resolver.ask_own_directory(method, path, body.into()).await.ok_or(outbound::Error::NoSuchHost);
    };
    url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    let request = match operation {
        Some(operation) => Request::post_json(url, operation).timeout(SUBMIT_TIMEOUT),
        None if route == LOG => Request::get(url).max_bytes(LOG_BYTES_MAX),
        None => Request::get(url),
    };
    // Whatever keeps us from our directory, it says nothing about the DID.
    resolver
        .outbound
        .send(request.trusted())
        .await
        .map_err(|error| outbound::Error::Unreachable(format!("PLC directory: {error}")))
}

pub async fn document(resolver: &Resolver, did: &Did) -> Result<Bytes, Unresolved> {
    let reply = call(resolver, did, "", None).await?;
    match reply.status() {
        _ if is_tombstoned(&reply) => Err(Unresolved::Deactivated),
        StatusCode::OK | StatusCode::NOT_FOUND => document_body(reply),
        _ => Err(Unresolved::Unavailable(outage(&reply).why)),
    }
}

async fn read<T: DeserializeOwned>(resolver: &Resolver, did: &Did, route: &str) -> Result<T, Failure> {
    let reply = call(resolver, did, route, None).await.map_err(|error| match error.is_transient() {
        true => Failure::Unreadable(Outage::new(error)),
        false => Failure::Other(Unresolved::from(error).into()),
    })?;
    match reply.status() {
        StatusCode::OK => serde_json::from_slice(reply.body())
            .map_err(|_| Failure::Unreadable(Outage::new("the PLC directory's reply is malformed"))),
        _ if is_tombstoned(&reply) => Err(Failure::Deactivated),
        // A reverse proxy that has lost the directory may answer 404 too, but not in the directory's form.
        StatusCode::NOT_FOUND if message(&reply).is_some() => Err(Failure::Unregistered),
        _ => Err(Failure::Unreadable(outage(&reply))),
    }
}

/// The operation that the next one must follow, and the state that it left.
pub async fn head(resolver: &Resolver, did: &Did) -> Result<(Cid, Data), Failure> {
    let last: Operation = read(resolver, did, "/log/last").await?;
    Ok((last.cid, last.data.ok_or(Failure::Deactivated)?))
}

/// Whether the operation is part of the DID's history.
pub async fn has(resolver: &Resolver, did: &Did, cid: Cid) -> Result<bool, Outage> {
    match read::<Vec<Operation>>(resolver, did, LOG).await {
        Ok(log) => Ok(log.iter().any(|operation| operation.cid == cid)),
        Err(Failure::Unregistered | Failure::Deactivated) => Ok(false),
        Err(Failure::Unreadable(outage)) => Err(outage),
        Err(other) => Err(Outage::new(other)),
    }
}

pub async fn submit(resolver: &Resolver, did: &Did, operation: &Operation) -> Reply {
    let reply = match call(resolver, did, "", Some(operation)).await {
        Ok(reply) => reply,
        Err(error) => return Reply::Unclear(Outage::new(error)),
    };
    let status = reply.status();
    let for_now = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    if status.is_success() {
        Reply::Accepted
    } else if status.is_client_error() && !for_now {
        Reply::Refused(message(&reply).unwrap_or_else(|| status.to_string()))
    } else {
        Reply::Unclear(outage(&reply))
    }
}

/// The directory's API says 410. Its server sends 404, and only the message tells that from an unknown DID.
fn is_tombstoned(reply: &Response<Bytes>) -> bool {
    match reply.status() {
        StatusCode::NOT_FOUND => message(reply).is_some_and(|message| message.starts_with("DID not available")),
        status => status == StatusCode::GONE,
    }
}

/// The reason that the directory gives with each of its refusals.
fn message(reply: &Response<Bytes>) -> Option<String> {
    #[derive(Deserialize)]
    struct Refusal {
        message: String,
    }

    serde_json::from_slice::<Refusal>(reply.body()).ok().map(|refusal| refusal.message.chars().take(300).collect())
}

fn outage(reply: &Response<Bytes>) -> Outage {
    let status = reply.status();
    let retry_after = outbound::retry_after(reply).or((status == StatusCode::TOO_MANY_REQUESTS).then_some(USUAL_WAIT));
    Outage { why: format!("the PLC directory answered {status}"), retry_after }
}
