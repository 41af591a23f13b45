use codec::Did;
use serde::Deserialize;

use crate::{
    base::{audit::Actor, error::Result},
    serve::xrpc::{Call, Endpoint, Json, Limit, Params, auth::Moderator},
    store::account::{
        self,
        invite::{self, Page, Sort},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.admin.getInviteCodes", Moderator, list).secret(),
        Endpoint::procedure("com.atproto.admin.disableInviteCodes", Moderator, disable_codes),
        Endpoint::procedure("com.atproto.admin.disableAccountInvites", Moderator, set_disabled::<true>),
        Endpoint::procedure("com.atproto.admin.enableAccountInvites", Moderator, set_disabled::<false>),
    ]
}

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    sort: Sort,
    #[serde(default)]
    limit: Limit<100, 500>,
    cursor: Option<String>,
}

async fn list(call: &Call, _: Actor, Params(params): Params<List>) -> Result<Json<Page>> {
    invite::page(&call.app.db.conn().await?, params.sort, params.cursor.as_deref(), params.limit.0).await.map(Json)
}

#[derive(Deserialize)]
struct DisableCodes {
    codes: Option<Vec<String>>,
    accounts: Option<Vec<String>>,
}

async fn disable_codes(call: &Call, actor: Actor, Json(input): Json<DisableCodes>) -> Result<()> {
    let [codes, accounts] =
        [&input.codes, &input.accounts].map(|list| Vec::from_iter(list.iter().flatten().map(String::as_str)));
    invite::disable(call.app.accounts.db, &codes, &accounts, &actor).await.map(drop)
}

#[derive(Deserialize)]
struct SetDisabled {
    account: Did,
    note: Option<String>,
}

async fn set_disabled<const DISABLED: bool>(call: &Call, actor: Actor, Json(input): Json<SetDisabled>) -> Result<()> {
    let account = account::get(&call.app.db.conn().await?, input.account.as_str()).await?;
    invite::set_disabled_for(call.app.accounts.db, &account, DISABLED, input.note.as_deref(), &actor).await
}
