use protocol::scope::Permission;

use crate::{
    base::{error::Result, ratelimit::Bucket},
    serve::{
        http::RequestBody,
        xrpc::{
            Call, Endpoint,
            auth::{Caller, Oauth, User},
        },
    },
    store::repo::import::import,
};

pub fn endpoints() -> Vec<Endpoint> {
    let owner = User::full(Oauth::Needs(Permission::ImportRepo));
    vec![Endpoint::procedure("com.atproto.repo.importRepo", owner, import_repo).rate(Bucket::RepoImport)]
}

async fn import_repo(call: &Call, caller: Caller, body: RequestBody) -> Result<()> {
    let body = body.limit(call.app.config.repos.import_max_bytes);
    body.check_size()?;
    import(call.app.repos, caller.account.id, Some(caller.session_id), call.content(body)?).await
}
