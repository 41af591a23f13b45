//! `app.bsky.actor` preferences, which are kept here and not at the AppView.

use codec::Did;
use http::StatusCode;
use protocol::scope::Permission;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::proxy;
use crate::{
    base::{db::AccountId, error::Result, ratelimit::Bucket},
    serve::{
        http::{RequestBody, Response},
        xrpc::{
            Auth, Call, Endpoint, Input, JsonText, Params,
            auth::{Caller, Moderator, Scoped, Unchecked},
            json_response,
        },
    },
    store::account::{self, Access, preferences},
};

const BODY_MAX: u64 = 256 * 1024;
/// What OAuth clients ask a grant for, whether or not this host has an AppView.
const USUAL_APPVIEW: &str = "did:web:api.bsky.app#bsky_appview";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("app.bsky.actor.getPreferences", OwnerOrModerator, get).rate(Bucket::Session),
        Endpoint::procedure("app.bsky.actor.putPreferences", Scoped::standard(), put)
            .rate(Bucket::Session)
            .body_max(BODY_MAX),
    ]
}

struct OwnerOrModerator;

impl Auth for OwnerOrModerator {
    /// `None` for the moderation service.
    type Caller = Option<Unchecked<Caller>>;

    async fn authenticate(&self, call: &Call) -> Result<Self::Caller> {
        if Moderator::is_claimed(call) {
            return Moderator.authenticate(call).await.map(|_| None);
        }
        Scoped::standard().or_taken_down().authenticate(call).await.map(Some)
    }

    fn describe(&self) -> String {
        format!("{}, moderation service", Scoped::standard().or_taken_down().describe())
    }
}

/// The owner's account, and whether this session may see the birth date.
fn permit(call: &Call, caller: Unchecked<Caller>) -> Result<(AccountId, bool)> {
    let aud = proxy::audience(call).unwrap_or(USUAL_APPVIEW);
    let caller = caller.require(Permission::Rpc { lxm: call.nsid().unwrap_or_default(), aud })?;
    Ok((caller.account.id, matches!(caller.access, Access::Password)))
}

#[derive(Deserialize)]
struct Subject {
    did: Did,
}

async fn get(call: &Call, caller: Option<Unchecked<Caller>>, body: RequestBody) -> Result<Response> {
    let (account_id, personal) = match caller {
        Some(caller) if proxy::names_another_appview(call) => return proxy::forward(call, caller, body).await,
        Some(caller) => permit(call, caller)?,
        None => {
            let Subject { did } = Params::of(call)?;
            (account::get(&call.app.db.conn().await?, did.as_str()).await?.id, true)
        }
    };
    let list = preferences::get(call.core.reads, account_id, personal).await?;
    Ok(json_response(StatusCode::OK, format!("{{\"preferences\":{list}}}")))
}

#[derive(Deserialize)]
struct Put<'a> {
    #[serde(borrow)]
    preferences: Vec<&'a RawValue>,
}

async fn put(call: &Call, caller: Unchecked<Caller>, body: RequestBody) -> Result<Response> {
    if proxy::names_another_appview(call) {
        return proxy::forward(call, caller, body).await;
    }
    let (account_id, personal) = permit(call, caller)?;
    let text = JsonText::read(call, body).await?.normalized();
    preferences::put(call.app.accounts.db, account_id, &text.parse::<Put>()?.preferences, personal).await?;
    Ok(Response::default())
}
