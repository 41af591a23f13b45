//! Where an ACME authority checks that a name leads to this host.

use http::StatusCode;

use crate::{
    base::error::{Kind, Result},
    serve::{
        http::{Response, respond},
        xrpc::{Anyone, CHALLENGES, Call, Endpoint},
    },
    store::certificate,
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![Endpoint::get("/.well-known/acme-challenge/*", Anyone, challenge)]
}

async fn challenge(call: &Call, (): (), (): ()) -> Result<Response> {
    let unknown = || Kind::NoSuchPage.because("No such challenge is open");
    let (host, token) = call.host().zip(call.head.uri.path().strip_prefix(CHALLENGES)).ok_or_else(unknown)?;
    let name = host.trim_end_matches('.').to_ascii_lowercase();
    let answer = certificate::http_answer(call.core.reads, name, token.to_owned()).await?;
    Ok(respond(StatusCode::OK, "application/octet-stream", answer.ok_or_else(unknown)?))
}
