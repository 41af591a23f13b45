//! `com.atproto.sync`, but for blobs and the firehose.

use codec::{Cid, Did, Nsid, RecordKey, Tid};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    base::{
        db::AccountId,
        error::{Error, Result},
        ratelimit::Bucket,
    },
    serve::{
        api::repo::read::body,
        http::{Body, Response, respond},
        xrpc::{
            Anyone, Call, Endpoint, Json, Limit, Params,
            auth::{Reader, Viewer},
        },
    },
    store::{
        account::Status,
        repo::read::{self, Gathering, Head, Listed},
    },
};

const BLOCKS_MAX: usize = 100;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.sync.getRepo", Reader::new().or_taken_down(), get_repo),
        Endpoint::query("com.atproto.sync.getCheckout", Reader::new().or_taken_down(), get_checkout),
        Endpoint::query("com.atproto.sync.getRecord", Reader::new(), get_record),
        Endpoint::query("com.atproto.sync.getBlocks", Reader::new(), get_blocks),
        Endpoint::query("com.atproto.sync.getLatestCommit", Reader::new(), get_latest_commit),
        Endpoint::query("com.atproto.sync.getHead", Reader::new(), get_head),
        Endpoint::query("com.atproto.sync.getRepoStatus", Anyone, get_repo_status),
        Endpoint::query("com.atproto.sync.listRepos", Anyone, list_repos),
        Endpoint::query("com.atproto.sync.listReposByCollection", Anyone, list_repos_by_collection),
    ]
}

#[derive(Deserialize)]
struct Repo {
    did: Did,
}

async fn head(call: &Call, viewer: &Viewer, did: &Did) -> Result<Head> {
    read::head(call.core.reads, did, viewer.may_see_inactive(did)).await
}

fn car_response(body: impl Into<Body>) -> Response {
    respond(StatusCode::OK, "application/vnd.ipld.car", body)
}

#[derive(Deserialize)]
struct GetRepo {
    did: Did,
    since: Option<Tid>,
}

async fn get_repo(call: &Call, viewer: Viewer, Params(GetRepo { did, since }): Params<GetRepo>) -> Result<Response> {
    let Head { id, .. } = head(call, &viewer, &did).await?;
    Ok(car_response(Body::stream(read::export(call.app.repos, id, did, since).await?)))
}

async fn get_checkout(call: &Call, viewer: Viewer, Params(Repo { did }): Params<Repo>) -> Result<Response> {
    get_repo(call, viewer, Params(GetRepo { did, since: None })).await
}

#[derive(Deserialize)]
struct GetRecord {
    did: Did,
    collection: Nsid,
    rkey: RecordKey,
}

async fn get_record(call: &Call, viewer: Viewer, Params(input): Params<GetRecord>) -> Result<Response> {
    let GetRecord { did, collection, rkey } = input;
    let privileged = viewer.may_see_inactive(&did);
    read::proof(call.app.repos, call.core.reads, &did, privileged, &collection, &rkey).await.map(body).map(car_response)
}

#[derive(Deserialize)]
struct GetBlocks {
    did: Did,
    cids: Vec<Cid>,
}

async fn get_blocks(
    call: &Call,
    viewer: Viewer,
    Params(GetBlocks { did, cids }): Params<GetBlocks>,
) -> Result<Response> {
    if cids.len() > BLOCKS_MAX {
        return Err(Error::invalid(format!("Ask for at most {BLOCKS_MAX} cids at a time")));
    }
    let Head { id, .. } = head(call, &viewer, &did).await?;
    let mut blocks = Gathering::start(call.app.repos.db, id, viewer.may_see_inactive(&did), &cids).await?;
    if blocks.needs_scan() {
        call.meter.admit(None, Some(Bucket::TreeScan)).await?;
        blocks = blocks.scan(call.app.repos).await?;
    }
    blocks.finish(call.app.repos).await.map(body).map(car_response)
}

async fn get_latest_commit(call: &Call, viewer: Viewer, Params(Repo { did }): Params<Repo>) -> Result<Json<Value>> {
    let Head { cid, rev, .. } = head(call, &viewer, &did).await?;
    Ok(Json(json!({ "cid": cid, "rev": rev })))
}

async fn get_head(call: &Call, viewer: Viewer, Params(Repo { did }): Params<Repo>) -> Result<Json<Value>> {
    Ok(Json(json!({ "root": head(call, &viewer, &did).await?.cid })))
}

#[derive(Serialize)]
struct RepoView {
    did: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    head: Option<Cid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rev: Option<Tid>,
    active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

async fn get_repo_status(call: &Call, (): (), Params(Repo { did }): Params<Repo>) -> Result<Json<RepoView>> {
    let Head { status, rev, .. } = read::head(call.core.reads, &did, true).await?;
    let active = status.is_active();
    Ok(Json(RepoView {
        did: did.to_string(),
        head: None,
        rev: active.then_some(rev),
        active,
        status: status.inactive(),
    }))
}

#[derive(Serialize)]
struct RepoList<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
    repos: Vec<T>,
}

#[derive(Deserialize)]
struct ListRepos {
    #[serde(default)]
    limit: Limit<500, 1000>,
    cursor: Option<AccountId>,
}

async fn list_repos(call: &Call, (): (), Params(input): Params<ListRepos>) -> Result<Json<RepoList<RepoView>>> {
    let page = read::list(call.app.repos.db, input.cursor.unwrap_or_default(), input.limit.0).await?;
    let view = |Listed { did, head: Head { cid, rev, status, .. } }| RepoView {
        did,
        head: Some(cid),
        rev: Some(rev),
        active: status.is_active(),
        status: status.inactive(),
    };
    let cursor = page.last().map(|last| last.head.id.to_string());
    Ok(Json(RepoList { cursor, repos: page.into_iter().map(view).collect() }))
}

#[derive(Deserialize)]
struct ByCollection {
    collection: Nsid,
    #[serde(default)]
    limit: Limit<500, 2000>,
    cursor: Option<AccountId>,
}

async fn list_repos_by_collection(
    call: &Call,
    (): (),
    Params(input): Params<ByCollection>,
) -> Result<Json<RepoList<Value>>> {
    let page =
        read::list_by_collection(call.app.repos.db, &input.collection, input.cursor.unwrap_or_default(), input.limit.0)
            .await?;
    let cursor = page.last().map(|(id, _)| id.to_string());
    Ok(Json(RepoList { cursor, repos: page.into_iter().map(|(_, did)| json!({ "did": did })).collect() }))
}
