//! What a handler can return.

use http::{StatusCode, header};
use serde::Serialize;
use serde_json::Value;

use super::Json;
use crate::{
    base::error::{Error, Refused, Result},
    serve::http::{Body, NO_STORE, Response, respond},
};

pub trait Output {
    fn into_response(self) -> Result<Response>;
}

impl Output for Response {
    fn into_response(self) -> Result<Response> {
        Ok(self)
    }
}

/// 200 without a body.
impl Output for () {
    fn into_response(self) -> Result<Response> {
        Ok(Response::default())
    }
}

impl<T: Serialize> Output for Json<T> {
    fn into_response(self) -> Result<Response> {
        let mut text = Vec::with_capacity(512);
        serde_json::to_writer(&mut text, &self.0).map_err(Error::internal)?;
        Ok(json_response(StatusCode::OK, text))
    }
}

/// A page of `items` under `name`. One with at least `full` items has the cursor that its last item gives.
pub fn page<T: Serialize>(name: &str, items: &[T], full: i64, cursor: impl Fn(&T) -> Value) -> Value {
    let mut page = serde_json::json!({ name: items });
    if let Some(last) = items.last().filter(|_| items.len() as i64 >= full) {
        page["cursor"] = cursor(last);
    }
    page
}

/// A response whose body is JSON text already.
pub fn json_response(status: StatusCode, text: impl Into<Body>) -> Response {
    respond(status, "application/json; charset=utf-8", text)
}

pub(super) fn error_response(error: &Error) -> Response {
    let body = serde_json::json!({ "error": error.kind().name(), "message": error.message() });
    let mut response = json_response(error.kind().status(), body.to_string());
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    response.headers_mut().extend(error.headers().clone());
    response.extensions_mut().insert(Refused::Here(error.clone()));
    response
}
