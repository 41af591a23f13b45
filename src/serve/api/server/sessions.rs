use codec::{Did, Handle};
use protocol::scope::Permission;
use serde::{Deserialize, Serialize};

use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::xrpc::{
        Anyone, Call, Endpoint, Json,
        auth::{Caller, Oauth, Refresh, User},
    },
    service::mailed_codes,
    store::account::{
        Account, Status, password, sign_in,
        token::{RefreshToken, Tokens},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::procedure("com.atproto.server.createSession", Anyone, create_session).rate(Bucket::Login),
        Endpoint::query("com.atproto.server.getSession", User::standard(Oauth::Any), get_session).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.refreshSession", Refresh, refresh_session).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.deleteSession", Refresh, delete_session).rate(Bucket::Session),
    ]
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    did: Did,
    handle: Handle,
    #[serde(skip_serializing_if = "Option::is_none")]
    email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    email_confirmed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    email_auth_factor: Option<bool>,
    active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

impl Session {
    fn new(account: Account, show_email: bool) -> Self {
        let Account { did, handle, email, email_confirmed, emailed_codes, status, .. } = account;
        let email_auth_factor = show_email.then_some(emailed_codes);
        let (email, email_confirmed) = show_email.then_some((email, email_confirmed)).unzip();
        Self {
            did,
            handle,
            email,
            email_confirmed,
            email_auth_factor,
            active: status.is_active(),
            status: status.inactive(),
        }
    }
}

#[derive(Serialize)]
pub struct Opened {
    #[serde(flatten)]
    tokens: Tokens,
    #[serde(flatten)]
    session: Session,
}

impl From<(Account, Tokens)> for Opened {
    fn from((account, tokens): (Account, Tokens)) -> Self {
        Self { tokens, session: Session::new(account, true) }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreateSession {
    identifier: String,
    password: String,
    auth_factor_token: Option<String>,
    allow_takendown: Option<bool>,
}

async fn create_session(call: &Call, (): (), Json(input): Json<CreateSession>) -> Result<Json<Opened>> {
    let signed_in = password::check_metered(call.app.accounts, &call.meter, &input.identifier, &input.password).await?;
    call.comes_from(&signed_in.account.did);
    if input.allow_takendown != Some(true) {
        signed_in.account.status.refuse_takedown()?;
    }
    open(call, &signed_in, input.auth_factor_token.as_deref()).await
}

/// Starts a session, if `code` satisfies the account's second factor or it has none.
pub(super) async fn open(call: &Call, signed_in: &password::SignedIn, code: Option<&str>) -> Result<Json<Opened>> {
    mailed_codes::require(call.app, &call.meter, signed_in, code).await?;
    Ok(Json(sign_in::start(call.app.accounts, signed_in).await?.into()))
}

async fn get_session(_: &Call, caller: Caller, (): ()) -> Result<Json<Session>> {
    let show_email = caller.require(Permission::ReadEmail).is_ok();
    Ok(Json(Session::new(caller.account, show_email)))
}

async fn refresh_session(call: &Call, token: RefreshToken, (): ()) -> Result<Json<Opened>> {
    Ok(Json(sign_in::refresh(call.app.accounts, &token).await?.into()))
}

async fn delete_session(call: &Call, token: RefreshToken, (): ()) -> Result<()> {
    sign_in::sign_out(call.app.accounts.db, &token).await
}
