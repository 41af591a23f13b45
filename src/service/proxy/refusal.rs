//! A service's refusal as an XRPC error, also when a load balancer has answered in its stead.

use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};

use super::{Response, encoding};
use crate::base::error::{Refused, Result};

/// A larger body that says it is JSON is believed.
const READ_MAX_BYTES: usize = 64 * 1024;
/// Any service can be called, so only what looks like a name reaches the log.
const NAME_MAX_BYTES: usize = 64;

/// Replaces the body of `response` unless it is JSON that names an error. The status and `Retry-After` stay.
pub(super) async fn make_xrpc(response: &mut Response) -> Result<()> {
    let kind = response.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let is_labelled = kind.is_some_and(|kind| kind.to_ascii_lowercase().contains("json"));
    let mut said = Value::Null;
    if is_labelled || kind.is_none() {
        let body = response.body_mut().peek(READ_MAX_BYTES).await?;
        match body.and_then(|body| encoding::decode(response.headers(), body, READ_MAX_BYTES)) {
            Some(body) => said = protocol::json::Lenient::default().object(&body).unwrap_or_default(),
            None if is_labelled => return Ok(()),
            None => {}
        }
    }
    let status = response.status();
    let (error, message) = (said["error"].as_str().unwrap_or(name_of(status)), said["message"].as_str());
    let is_name =
        error.len() <= NAME_MAX_BYTES && error.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    response.extensions_mut().insert(Refused::Upstream(if is_name { error } else { name_of(status) }.to_owned()));
    if is_labelled && said["error"].is_string() {
        return Ok(());
    }
    let message = message.map_or_else(|| format!("Upstream service answered {status}"), str::to_owned);
    *response.body_mut() = json!({ "error": error, "message": message }).to_string().into_bytes().into();
    let headers = response.headers_mut();
    headers.remove(header::CONTENT_ENCODING);
    headers.remove(header::CONTENT_LANGUAGE);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json; charset=utf-8"));
    Ok(())
}

/// The names that the reference PDS gives.
fn name_of(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "AuthenticationRequired",
        403 => "Forbidden",
        404 => "XRPCNotSupported",
        406 => "NotAcceptable",
        413 => "PayloadTooLarge",
        415 => "UnsupportedMediaType",
        429 => "RateLimitExceeded",
        501 => "MethodNotImplemented",
        503 => "NotEnoughResources",
        504 => "UpstreamTimeout",
        500.. => "UpstreamFailure",
        _ => "InvalidRequest",
    }
}
