//! Reading records.

use codec::{AtIdentifier, AtUri, Cid, Did, Nsid, RecordKey};
use http::StatusCode;
use protocol::lexicon::Format;
use serde::{Deserialize, Deserializer, de};
use serde_json::json;

use crate::{
    base::{
        db::AccountId,
        error::{Error, Kind, Result},
    },
    resolve::{cache::Freshness, did},
    serve::{
        api::proxy,
        http::{Body, Response},
        xrpc::{Anyone, Auth, Call, Cursor, Endpoint, Limit, Params, auth::Reader, json_response},
    },
    store::{
        account,
        repo::read::{self, Found, Listing, Reply},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.repo.getRecord", Anyone, get_record),
        Endpoint::query("com.atproto.repo.listRecords", Anyone, list_records),
        Endpoint::query("com.atproto.repo.describeRepo", Anyone, describe_repo),
    ]
}

pub fn body(reply: Reply) -> Body {
    match reply {
        Reply::Small(bytes) => bytes.into(),
        Reply::Held(bytes, room) => Body::held(bytes.into(), room),
        Reply::Streamed(chunks) => Body::stream(chunks),
    }
}

fn json_reply(reply: Reply) -> Response {
    json_response(StatusCode::OK, body(reply))
}

#[derive(Deserialize)]
struct GetRecord {
    repo: AtIdentifier,
    collection: Nsid,
    rkey: RecordKey,
    #[serde(default, deserialize_with = "any_cid")]
    cid: Option<Cid>,
}

/// A CID of a kind that no record has is not malformed. It gets a stand-in that no record has either.
fn any_cid<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Cid>, D::Error> {
    let text = String::deserialize(input)?;
    let cid = text.parse().ok().or_else(|| Format::Cid.allows(&text).then(|| Cid::of_raw(&[])));
    cid.map(Some).ok_or_else(|| de::Error::custom("must be a CID"))
}

async fn get_record(call: &Call, (): (), Params(input): Params<GetRecord>) -> Result<Response> {
    let GetRecord { repo, collection, rkey, cid } = &input;
    match read::record(call.app.repos, call.core.reads, repo, collection, rkey, cid.as_ref()).await? {
        Found::Record(json) => Ok(json_reply(json)),
        // Boxed, so that the common case does not carry these futures' state.
        Found::Absent { id, did } => Box::pin(old_version(call, id, &did, &input)).await,
        Found::Elsewhere if call.app.config.proxy.appview.is_some() => Box::pin(proxy::forward_anonymously(call)).await,
        Found::Elsewhere => Err(Error::invalid("Could not locate record")),
    }
}

/// Credentials count only here, so that a stale token never hides a public record.
async fn old_version(call: &Call, id: AccountId, did: &Did, input: &GetRecord) -> Result<Response> {
    let GetRecord { collection, rkey, .. } = input;
    if let Some(cid) = &input.cid
        && Reader::new().authenticate(call).await?.may_see_inactive(did)
        && let Some(json) = read::old_version(call.app.repos, (id, did), collection, rkey, cid).await?
    {
        return Ok(json_reply(json));
    }
    // Clients match on this text.
    Err(Kind::RecordNotFound.because(format!("Could not locate record: {}", AtUri::new(did, collection, rkey))))
}

#[derive(Deserialize)]
struct ListRecords {
    repo: AtIdentifier,
    collection: Nsid,
    #[serde(default)]
    limit: Limit<50, 100>,
    cursor: Option<Cursor>,
    #[serde(default)]
    reverse: bool,
}

async fn list_records(call: &Call, (): (), Params(input): Params<ListRecords>) -> Result<Response> {
    let ListRecords { repo, collection, limit: Limit(limit), cursor, reverse } = input;
    let listing = Listing {
        collection: &collection,
        cursor: cursor.as_ref().map(|cursor| &*cursor.0),
        ascending: reverse,
        limit,
    };
    let json = read::list_records(call.app.repos, call.core.reads, &repo, listing).await?;
    Ok(json_reply(json.ok_or_else(|| Error::invalid(format!("Could not find repo: {repo}")))?))
}

#[derive(Deserialize)]
struct DescribeRepo {
    repo: AtIdentifier,
}

async fn describe_repo(call: &Call, (): (), Params(DescribeRepo { repo }): Params<DescribeRepo>) -> Result<Response> {
    let account =
        account::find(&call.app.db.conn().await?, repo.as_str()).await?.ok_or_else(|| read::not_found(&repo))?;
    read::require_available(&repo, Some(account.status), false)?;
    let document = did::resolve_did(call.app.resolver, &account.did, Freshness::Cached).await?;
    let description = json!({
        "handle": account.handle,
        "did": account.did,
        "didDoc": document,
        "handleIsCorrect": document.handle().is_some_and(|handle| handle.as_str() == account.handle.as_str()),
    });
    read::with_collections(call.app.repos, call.core.reads, account.id, description.to_string().into())
        .await
        .map(json_reply)
}
