//! The host's health, and its rules for crawlers.

use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};

use crate::{
    base::{error::Result, metrics},
    serve::{
        http::{NO_STORE, Response, respond},
        jobs::vitals,
        xrpc::{Anyone, Call, Endpoint, json_response},
    },
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TEXT: &str = "text/plain; charset=utf-8";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::get("/robots.txt", Anyone, robots),
        Endpoint::get("/health", Anyone, alive),
        Endpoint::get("/health/ready", Anyone, ready),
        Endpoint::query("_health", Anyone, health).unmetered(),
    ]
}

async fn robots(_: &Call, (): (), (): ()) -> Result<Response> {
    Ok(respond(StatusCode::OK, TEXT, "# The public API may be crawled.\nUser-agent: *\nAllow: /\n"))
}

async fn alive(_: &Call, (): (), (): ()) -> Result<Response> {
    Ok(probe(true, json!({ "status": "ok" })))
}

async fn ready(call: &Call, (): (), (): ()) -> Result<Response> {
    let ready = counted(vitals::are_good() && is_up(call).await);
    Ok(probe(ready, json!({ "status": if ready { "ok" } else { "unavailable" } })))
}

async fn health(call: &Call, (): (), (): ()) -> Result<Response> {
    Ok(match counted(is_up(call).await) {
        true => probe(true, json!({ "version": VERSION })),
        false => probe(false, json!({ "version": VERSION, "error": "Service Unavailable" })),
    })
}

async fn is_up(call: &Call) -> bool {
    !call.app.is_stopping() && call.core.reads.ping().await.is_ok()
}

fn counted(ready: bool) -> bool {
    metrics::counters().readiness_checks_total.with_label_values(&[if ready { "ready" } else { "unavailable" }]).inc();
    ready
}

fn probe(ok: bool, body: Value) -> Response {
    let mut response =
        json_response(if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, body.to_string());
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    if !ok {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}
