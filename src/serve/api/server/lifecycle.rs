use codec::Did;
use protocol::scope::Permission;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::xrpc::{
        Anyone, Call, Endpoint, Json,
        auth::{Caller, Oauth, User},
    },
    service::{
        identity::publish,
        mailed_codes,
        status::{self, Deactivation},
    },
    store::{
        account::{Requester, code::Purpose, password},
        blob, repo,
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    let owner = User::full(Oauth::Refused);
    let leaver = User::full(Oauth::Needs(Permission::ManageStatus));
    vec![
        Endpoint::query("com.atproto.server.checkAccountStatus", User::standard(Oauth::Any), check_status)
            .rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.activateAccount", owner, activate).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.deactivateAccount", leaver.or_taken_down(), deactivate)
            .rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.requestAccountDelete", owner, request_delete).rate(Bucket::Session),
        Endpoint::procedure("com.atproto.server.deleteAccount", Anyone, delete).rate(Bucket::Login),
    ]
}

async fn check_status(call: &Call, Caller { account, .. }: Caller, (): ()) -> Result<Json<Value>> {
    let key = account.signing_key(call.app.vault)?.public();
    let valid_did = publish::check_points_here(call.app.identities, &account.did, &key).await.is_ok();
    let conn = call.app.db.conn().await?;
    let repo = repo::summary(&conn, account.id).await?;
    let blobs = blob::counts(&conn, account.id).await?;
    Ok(Json(json!({
        "activated": account.status.is_active(),
        "validDid": valid_did,
        "repoCommit": repo.head,
        "repoRev": repo.rev,
        "repoBlocks": repo.blocks,
        "indexedRecords": repo.records,
        // The reference counts nothing here either.
        "privateStateValues": 0,
        "expectedBlobs": blobs.expected,
        "importedBlobs": blobs.imported,
    })))
}

async fn activate(call: &Call, caller: Caller, (): ()) -> Result<()> {
    status::activate_own(call.app.identities, &caller.account).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deactivate {
    delete_after: Option<jiff::Timestamp>,
}

async fn deactivate(call: &Call, caller: Caller, Json(input): Json<Deactivate>) -> Result<()> {
    let how = Deactivation { delete_after: input.delete_after, revoke_apps: caller.access.is_oauth() };
    status::deactivate(call.app, &caller.account, how, Requester::Owner).await
}

async fn request_delete(call: &Call, caller: Caller, (): ()) -> Result<()> {
    mailed_codes::send_metered(call.app, &call.meter, &caller.account, Purpose::DeleteAccount).await
}

#[derive(Deserialize)]
struct Delete {
    did: Did,
    password: String,
    token: String,
}

async fn delete(call: &Call, (): (), Json(input): Json<Delete>) -> Result<()> {
    let signed_in =
        password::check_metered(call.app.accounts, &call.meter, input.did.as_str(), &input.password).await?;
    status::delete_own(call.app, signed_in, &input.token).await
}
