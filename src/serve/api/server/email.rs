use protocol::scope::Permission;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::xrpc::{
        Anyone, Call, Endpoint, Json,
        auth::{Caller, Oauth, User},
    },
    service::mailed_codes,
    store::account::{code::Purpose, email, password},
};

pub fn endpoints() -> Vec<Endpoint> {
    let owner = User::full(Oauth::Refused);
    let manager = User::standard(Oauth::Needs(Permission::ManageEmail));
    vec![
        Endpoint::procedure("com.atproto.server.requestEmailConfirmation", manager, request_confirmation)
            .rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.confirmEmail", manager, confirm).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.requestEmailUpdate", owner, request_update).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.updateEmail", owner, update).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.requestPasswordReset", Anyone, request_reset).rate(Bucket::Login),
        Endpoint::procedure("com.atproto.server.resetPassword", Anyone, reset).rate(Bucket::Login),
    ]
}

async fn request_confirmation(call: &Call, caller: Caller, (): ()) -> Result<()> {
    mailed_codes::send_metered(call.app, &call.meter, &caller.account, Purpose::ConfirmEmail).await
}

#[derive(Deserialize)]
struct Confirm {
    email: String,
    token: String,
}

async fn confirm(call: &Call, caller: Caller, Json(input): Json<Confirm>) -> Result<()> {
    email::confirm(call.app.accounts, &call.meter, &caller.account, &input.email, &input.token).await
}

async fn request_update(call: &Call, Caller { account, .. }: Caller, (): ()) -> Result<Json<Value>> {
    if account.email_confirmed {
        mailed_codes::send_metered(call.app, &call.meter, &account, Purpose::UpdateEmail).await?;
    }
    Ok(Json(json!({ "tokenRequired": account.email_confirmed })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    email: String,
    email_auth_factor: Option<bool>,
    token: Option<String>,
}

/// Apps also switch emailed codes with this. Turning them on needs no token; turning them off does.
async fn update(call: &Call, Caller { account, .. }: Caller, Json(input): Json<Update>) -> Result<()> {
    if input.email_auth_factor == Some(true) && email::parse(&input.email)? == account.email {
        return mailed_codes::set_emailed_codes(call.app, &account, true).await;
    }
    email::update(call.app.accounts, &call.meter, &account, &input.email, input.token.as_deref()).await?;
    if input.email_auth_factor == Some(false) {
        mailed_codes::set_emailed_codes(call.app, &account, false).await?;
    }
    Ok(())
}

#[derive(Deserialize)]
struct RequestReset {
    email: String,
}

async fn request_reset(call: &Call, (): (), Json(input): Json<RequestReset>) -> Result<()> {
    mailed_codes::request_reset(call.app, &call.meter, &input.email).await
}

#[derive(Deserialize)]
struct Reset {
    token: String,
    password: String,
}

async fn reset(call: &Call, (): (), Json(input): Json<Reset>) -> Result<()> {
    password::reset(call.app.accounts, &call.meter, &input.token, &input.password, password::AppPasswords::Keep).await
}
