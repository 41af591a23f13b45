use codec::{AtIdentifier, Did, Handle};
use protocol::crypto::PublicKey;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{
        audit::Actor,
        error::{Kind, Result},
    },
    serve::xrpc::{
        Call, Endpoint, Json, Limit, Params,
        auth::{Admin, Moderator},
        page,
    },
    service::{identity::publish, status},
    store::account::{
        self, Account, Requester, email,
        view::{self, AccountView},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.admin.getAccountInfo", Moderator, info).secret(),
        Endpoint::query("com.atproto.admin.getAccountInfos", Moderator, infos).secret(),
        Endpoint::query("com.atproto.admin.searchAccounts", Moderator, search).secret(),
        Endpoint::procedure("com.atproto.admin.updateAccountEmail", Admin, update_email),
        Endpoint::procedure("com.atproto.admin.updateAccountHandle", Admin, update_handle),
        Endpoint::procedure("com.atproto.admin.updateAccountPassword", Admin, update_password),
        Endpoint::procedure("com.atproto.admin.updateAccountSigningKey", Admin, update_signing_key),
        Endpoint::procedure("com.atproto.admin.deleteAccount", Admin, delete),
        Endpoint::procedure("com.atproto.temp.revokeAccountCredentials", Moderator, revoke_credentials),
    ]
}

async fn named(call: &Call, identifier: &str) -> Result<Account> {
    account::get(&call.app.db.conn().await?, identifier).await.map_err(|error| error.plain_if(Kind::AccountNotFound))
}

#[derive(Deserialize)]
struct One {
    did: Did,
}

async fn info(call: &Call, _: Actor, Params(One { did }): Params<One>) -> Result<Json<AccountView>> {
    let found = view::by_dids(&call.app.db.conn().await?, &[did.as_str()]).await?.pop();
    found.map(Json).ok_or_else(|| Kind::NotFound.because("Account not found"))
}

#[derive(Deserialize)]
struct Many {
    dids: Vec<Did>,
}

async fn infos(call: &Call, _: Actor, Params(Many { dids }): Params<Many>) -> Result<Json<Value>> {
    let dids: Vec<_> = dids.iter().map(Did::as_str).collect();
    Ok(Json(json!({ "infos": view::by_dids(&call.app.db.conn().await?, &dids).await? })))
}

#[derive(Deserialize)]
struct Search {
    email: Option<String>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit<50, 100>,
}

async fn search(call: &Call, _: Actor, Params(params): Params<Search>) -> Result<Json<Value>> {
    let email = params.email.as_deref();
    let cursor = params.cursor.as_deref();
    let limit = params.limit.0;
    let accounts = view::search(&call.app.db.conn().await?, email, cursor, limit).await?;
    Ok(Json(page("accounts", &accounts, limit, |last| json!(last.email))))
}

#[derive(Deserialize)]
struct UpdateEmail {
    account: AtIdentifier,
    email: String,
}

async fn update_email(call: &Call, actor: Actor, Json(input): Json<UpdateEmail>) -> Result<()> {
    email::set(call.app.accounts, &named(call, input.account.as_str()).await?, &input.email, &actor).await
}

#[derive(Deserialize)]
struct UpdateHandle {
    did: Did,
    handle: Handle,
}

async fn update_handle(call: &Call, actor: Actor, Json(input): Json<UpdateHandle>) -> Result<()> {
    publish::update_handle(
        call.app.identities,
        &named(call, input.did.as_str()).await?,
        &input.handle,
        Requester::Operator(&actor),
    )
    .await
}

#[derive(Deserialize)]
struct UpdatePassword {
    did: Did,
    password: String,
}

async fn update_password(call: &Call, actor: Actor, Json(input): Json<UpdatePassword>) -> Result<()> {
    account::take_back(call.app.accounts, &named(call, input.did.as_str()).await?, &input.password, &actor)
        .await
        .map(drop)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdateSigningKey {
    did: Did,
    signing_key: PublicKey,
}

async fn update_signing_key(call: &Call, actor: Actor, Json(input): Json<UpdateSigningKey>) -> Result<()> {
    publish::update_signing_key(call.app.identities, &named(call, input.did.as_str()).await?, input.signing_key, &actor)
        .await
}

async fn delete(call: &Call, actor: Actor, Json(One { did }): Json<One>) -> Result<()> {
    status::delete(call.app, &named(call, did.as_str()).await?, &actor).await
}

#[derive(Deserialize)]
struct Revoke {
    account: AtIdentifier,
}

async fn revoke_credentials(call: &Call, actor: Actor, Json(input): Json<Revoke>) -> Result<()> {
    account::lock_out(call.app.accounts, &named(call, input.account.as_str()).await?, &actor).await.map(drop)
}
