//! Uploading, listing and serving blobs.

use std::ops::Range;

use codec::{Cid, Did, Tid};
use http::{HeaderValue, Method, StatusCode, header};
use protocol::{headers::range::byte_range, media};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    serve::{
        http::{Body, RequestBody, Response, respond},
        xrpc::{
            Call, Cursor, Endpoint, Json, Limit, Params,
            auth::{Caller, Oauth, Reader, Uploader, User, Viewer},
            page,
        },
    },
    store::{account::Account, blob, repo::read},
};

/// As at the reference, every page that is not empty has a cursor.
const FULL_PAGE: i64 = 1;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::procedure("com.atproto.repo.uploadBlob", Uploader, upload).rate(Bucket::BlobUpload),
        Endpoint::query("com.atproto.repo.listMissingBlobs", User::standard(Oauth::Any), list_missing)
            .rate(Bucket::Session),
        Endpoint::query("com.atproto.sync.getBlob", Reader::new().or_taken_down(), get),
        Endpoint::query("com.atproto.sync.listBlobs", Reader::new().or_taken_down(), list),
    ]
}

async fn upload(call: &Call, account: Account, body: RequestBody) -> Result<Json<Value>> {
    // Others at its address may have spent the budget, and that must not cost an account that is moving in its media.
    let unless_cited = match call.meter.deferred_refusal() {
        Some(refusal) if account.status.is_active() => return Err(refusal),
        refusal => refusal,
    };
    let declared = media::declared_type(call.content_type())?;
    let chunks = call.content(body.limit(call.app.config.blobs.max_bytes))?;
    let blob = blob::upload(call.app.blobs, account.id, &declared, chunks, unless_cited).await?;
    if blob.awaited {
        call.meter.refund().await;
    }
    Ok(Json(
        json!({ "blob": { "$type": "blob", "ref": { "$link": blob.cid }, "mimeType": blob.mime_type, "size": blob.size } }),
    ))
}

#[derive(Deserialize)]
struct ListMissing {
    #[serde(default)]
    limit: Limit<500, 1000>,
    #[serde(default)]
    cursor: Cursor,
}

async fn list_missing(
    call: &Call,
    Caller { account, .. }: Caller,
    Params(params): Params<ListMissing>,
) -> Result<Json<Value>> {
    let missing = blob::list_missing(call.app.blobs.db, account.id, &params.cursor.0, params.limit.0).await?;
    let view =
        |blob: &blob::Missing| json!({ "cid": blob.cid, "recordUri": format!("at://{}/{}", account.did, blob.path) });
    Ok(Json(page("blobs", &Vec::from_iter(missing.iter().map(view)), FULL_PAGE, |last| last["cid"].clone())))
}

#[derive(Deserialize)]
struct List {
    did: Did,
    since: Option<Tid>,
    #[serde(default)]
    limit: Limit<500, 1000>,
    #[serde(default)]
    cursor: Cursor,
}

async fn list(call: &Call, viewer: Viewer, Params(params): Params<List>) -> Result<Json<Value>> {
    let repo = read::head(call.core.reads, &params.did, viewer.may_see_inactive(&params.did)).await?;
    let cids = blob::list(call.app.blobs.db, repo.id, params.since, &params.cursor.0, params.limit.0).await?;
    Ok(Json(page("cids", &cids, FULL_PAGE, |last| json!(last))))
}

#[derive(Deserialize)]
struct Get {
    did: Did,
    cid: Cid,
}

async fn get(call: &Call, viewer: Viewer, Params(Get { did, cid }): Params<Get>) -> Result<Response> {
    let (status, blob) = blob::find(call.core.reads, &did, cid).await?;
    read::require_available(&did, status, viewer.may_see_inactive(&did))?;
    let blob = blob.ok_or_else(|| Error::invalid("Blob not found"))?;

    if viewer.may_see_inactive(&did) {
        // An account that moves away downloads every blob, and tools skip one that is refused.
        call.meter.refund().await;
    }

    let etag = format!("\"{cid}\"");
    let names_it = |tags: &str| tags.split(',').any(|tag| [&etag, "*"].contains(&tag.trim().trim_start_matches("W/")));
    let mut response = respond(StatusCode::OK, "application/octet-stream", Body::default());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, value(blob.mime_type.clone())?);
    headers.insert(header::CONTENT_DISPOSITION, value(format!("attachment; filename={etag}"))?);
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'; sandbox"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::ACCEPT_RANGES, HeaderValue::from_static("bytes"));
    headers.insert(header::ETAG, value(etag.clone())?);
    if call.header(header::IF_NONE_MATCH).is_some_and(names_it) {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
        return Ok(response);
    }

    let asked = call.header(header::RANGE).filter(|_| call.header(header::IF_RANGE).is_none_or(|tag| tag == etag));
    let part = asked.and_then(|asked| byte_range(asked, blob.size));
    let range = part.clone().unwrap_or(0..blob.size);
    headers.insert(header::CONTENT_LENGTH, range.end.saturating_sub(range.start).into());
    match part {
        Some(part) if part.is_empty() => {
            let refusal = Kind::RangeNotSatisfiable.because(format!("The blob has {} bytes", blob.size));
            return Err(refusal.with_header(header::CONTENT_RANGE, value(format!("bytes */{}", blob.size))?));
        }
        Some(Range { start, end }) => {
            headers.insert(header::CONTENT_RANGE, value(format!("bytes {start}-{}/{}", end - 1, blob.size))?);
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
        }
        None => {}
    }
    if call.head.method != Method::HEAD {
        *response.body_mut() = Body::stream(blob.read(call.app.blobs, range).await?);
    }
    Ok(response)
}

fn value(text: String) -> Result<HeaderValue> {
    text.try_into().map_err(Error::internal)
}
