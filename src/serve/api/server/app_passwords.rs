use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{error::Result, ratelimit::Bucket, runtime::datetime},
    serve::xrpc::{
        Call, Endpoint, Json,
        auth::{Caller, Oauth, User},
    },
    store::account::app_password::{self, AppPassword},
};

pub fn endpoints() -> Vec<Endpoint> {
    let owner = User::full(Oauth::Refused);
    let any_password = User::standard(Oauth::Refused);
    vec![
        Endpoint::procedure("com.atproto.server.createAppPassword", owner, create).rate(Bucket::Session),
        Endpoint::query("com.atproto.server.listAppPasswords", any_password, list).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.revokeAppPassword", any_password, revoke).rate(Bucket::Session),
    ]
}

fn describe(entry: &AppPassword) -> Value {
    json!({ "name": entry.name, "createdAt": datetime(entry.created_at), "privileged": entry.privileged })
}

#[derive(Deserialize)]
struct Create {
    name: String,
    privileged: Option<bool>,
}

async fn create(call: &Call, caller: Caller, Json(input): Json<Create>) -> Result<Json<Value>> {
    let privileged = input.privileged.unwrap_or_default();
    let (entry, password) =
        app_password::create(call.app.accounts, &caller.account, caller.session_id, &input.name, privileged).await?;
    let mut made = describe(&entry);
    made["password"] = password.into();
    Ok(Json(made))
}

async fn list(call: &Call, caller: Caller, (): ()) -> Result<Json<Value>> {
    let entries = app_password::list(&call.app.db.conn().await?, caller.account.id).await?;
    Ok(Json(json!({ "passwords": entries.iter().map(describe).collect::<Value>() })))
}

#[derive(Deserialize)]
struct Revoke {
    name: String,
}

async fn revoke(call: &Call, caller: Caller, Json(input): Json<Revoke>) -> Result<()> {
    app_password::revoke(call.app.accounts.db, caller.account.id, &input.name).await
}
