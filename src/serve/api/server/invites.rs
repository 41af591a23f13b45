use codec::Did;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{audit::Actor, error::Result, ratelimit::Bucket},
    serve::xrpc::{
        Call, Endpoint, Json, Params,
        auth::{Admin, Caller, Oauth, User},
    },
    store::account::invite,
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::procedure("com.atproto.server.createInviteCode", Admin, create_one).rate(Bucket::Admin),
        Endpoint::procedure("com.atproto.server.createInviteCodes", Admin, create_many).rate(Bucket::Admin),
        Endpoint::query("com.atproto.server.getAccountInviteCodes", User::full(Oauth::Refused), own)
            .secret()
            .rate(Bucket::Session),
    ]
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreateOne {
    use_count: u32,
    for_account: Option<Did>,
}

async fn create_one(call: &Call, actor: Actor, Json(input): Json<CreateOne>) -> Result<Json<Value>> {
    let issued = invite::create(call.app.accounts, input.for_account.as_slice(), 1, input.use_count, &actor).await?;
    Ok(Json(json!({ "code": issued[0].codes[0] })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreateMany {
    code_count: Option<u32>,
    use_count: u32,
    for_accounts: Option<Vec<Did>>,
}

async fn create_many(call: &Call, actor: Actor, Json(input): Json<CreateMany>) -> Result<Json<Value>> {
    if input.for_accounts.as_ref().is_some_and(Vec::is_empty) {
        return Ok(Json(json!({ "codes": [] })));
    }
    let owners = input.for_accounts.unwrap_or_default();
    let count = input.code_count.unwrap_or(1);
    Ok(Json(json!({ "codes": invite::create(call.app.accounts, &owners, count, input.use_count, &actor).await? })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Own {
    include_used: Option<bool>,
    create_available: Option<bool>,
}

async fn own(call: &Call, Caller { account, .. }: Caller, Params(params): Params<Own>) -> Result<Json<Value>> {
    if params.create_available.unwrap_or(true) && !call.app.config.operations.read_only {
        invite::collect_earned(call.app.accounts, &account).await?;
    }
    let mut codes = invite::owned_by(&call.app.db.conn().await?, &[account.did.as_str()]).await?;
    codes.retain(|code| !code.disabled && (params.include_used.unwrap_or(true) || !code.is_used_up()));
    Ok(Json(json!({ "codes": codes })))
}
