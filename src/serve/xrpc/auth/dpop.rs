//! `Authorization: DPoP`: an OAuth access token, and the headers that tell its client how to go on.

use http::{HeaderName, HeaderValue, StatusCode, header};

use super::Caller;
use crate::{
    base::error::{Error, Kind, Result},
    serve::xrpc::Call,
    service::oauth::access::{self, Admitted},
    store::account::Access,
};

pub(super) async fn authenticate(call: &Call, token: &str) -> Result<Caller> {
    if call.app.config.operations.read_only {
        let why = "The server is read-only for maintenance, and cannot record DPoP proofs";
        return Err(Kind::ServiceUnavailable.because(why).retry_after(60));
    }
    let nonces = call.app.oauth.nonces()?;
    let admitted = access::admit(call.app.oauth, call.core.reads, &call.head, token).await;
    call.reply_header(const { HeaderName::from_static("dpop-nonce") }, nonces.current(call.app.db).await?);
    let Admitted { account, session_id, scopes, rev } = admitted.map_err(challenge)?;
    Ok(Caller { account, session_id, access: Access::Oauth(scopes), rev })
}

/// Clients read this header, not the body, to choose between a new nonce and a refresh.
fn challenge(error: Error) -> Error {
    let text = format!(r#"DPoP error="{}", error_description="{}""#, error.kind().name(), error.message());
    match HeaderValue::try_from(text) {
        Ok(value) if error.kind().status() == StatusCode::UNAUTHORIZED => {
            error.with_header(header::WWW_AUTHENTICATE, value)
        }
        _ => error,
    }
}
