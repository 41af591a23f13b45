//! A read-only comparison of the bucket with the database.

use std::collections::HashSet;

use aws_sdk_s3::{operation::list_objects_v2::ListObjectsV2Output, types};
use codec::Cid;
use serde::Serialize;

use super::{
    Blobs,
    store::{MARK, NOTES, s3::PREFIX},
};
use crate::base::{
    error::{Error, Result},
    runtime,
};

const KEY_MAX_BYTES: usize = 1024;
const CURSOR_MAX_BYTES: usize = 4096;

#[derive(Serialize)]
pub struct Page {
    objects: Vec<ListedObject>,
    counts: StatusCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedObject {
    key: String,
    size: u64,
    last_modified: String,
    status: ObjectStatus,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum ObjectStatus {
    Owned,
    PendingCleanup,
    Untracked,
    UnrecognizedKey,
}

#[derive(Serialize)]
struct StatusCounts {
    owned: usize,
    pending_cleanup: usize,
    untracked: usize,
    unrecognized_key: usize,
}

pub async fn page(blobs: &Blobs, limit: u16, cursor: Option<&str>) -> Result<Page> {
    let s3 = blobs.s3.as_ref().ok_or_else(|| Error::invalid("an inventory needs the ATOLL_S3_* settings"))?;
    if cursor.is_some_and(|cursor| !is_cursor(cursor)) {
        return Err(Error::invalid("the cursor must be the one that the previous page gave"));
    }
    let listing = s3.list(limit.into(), cursor).await?;
    let parsed = parse(listing, limit, cursor);
    let (mut objects, cursor) =
        parsed.ok_or_else(|| Error::internal("S3 sent a listing that is invalid or inconsistent"))?;

    objects.retain(|object| !is_bookkeeping(&object.key[PREFIX.len()..]));
    let mut known: Vec<_> = objects.iter_mut().filter(|object| object.status == ObjectStatus::Untracked).collect();
    let cids: Vec<&str> = known.iter().map(|object| &object.key[PREFIX.len()..]).collect();
    let sql = "SELECT EXISTS (SELECT FROM blobs WHERE backend = 's3' AND cid = k.cid) AS is_owned,
                      EXISTS (SELECT FROM blob_cleanup WHERE backend = 's3' AND cid = k.cid) AS is_queued
               FROM unnest($1::text[]) WITH ORDINALITY k(cid, n) ORDER BY n";
    let tx = blobs.db.begin_batch().await?;
    let rows = tx.query(sql, &[&cids]).await?;
    tx.commit().await?;
    for (object, row) in known.iter_mut().zip(rows) {
        match (row.get("is_owned"), row.get("is_queued")) {
            (true, _) => object.status = ObjectStatus::Owned,
            (_, true) => object.status = ObjectStatus::PendingCleanup,
            _ => {}
        }
    }
    let count = |status| objects.iter().filter(|object| object.status == status).count();
    let counts = StatusCounts {
        owned: count(ObjectStatus::Owned),
        pending_cleanup: count(ObjectStatus::PendingCleanup),
        untracked: count(ObjectStatus::Untracked),
        unrecognized_key: count(ObjectStatus::UnrecognizedKey),
    };
    Ok(Page { objects, counts, cursor })
}

fn is_bookkeeping(name: &str) -> bool {
    name == MARK || name.split_once('/').is_some_and(|(folder, _)| folder == NOTES)
}

fn is_cursor(text: &str) -> bool {
    (1..=CURSOR_MAX_BYTES).contains(&text.len())
}

/// The objects and the next cursor, unless the listing is not a possible answer to the request.
fn parse(listing: ListObjectsV2Output, limit: u16, asked: Option<&str>) -> Option<(Vec<ListedObject>, Option<String>)> {
    let encoded = listing.encoding_type == Some(types::EncodingType::Url);
    let objects = listing.contents().iter().map(|listed| object(listed, encoded)).collect::<Option<Vec<_>>>()?;
    let cursor = listing.next_continuation_token.filter(|token| !token.is_empty());
    let consistent = objects.len() <= limit.into()
        && listing.key_count.is_none_or(|count| count as usize == objects.len())
        && objects.iter().map(|object| &object.key).collect::<HashSet<_>>().len() == objects.len()
        && listing.is_truncated? == cursor.is_some()
        && cursor.as_deref().is_none_or(|cursor| is_cursor(cursor) && Some(cursor) != asked);
    consistent.then_some((objects, cursor))
}

fn object(listed: &types::Object, encoded: bool) -> Option<ListedObject> {
    let mut key = listed.key.clone()?;
    if encoded {
        key = percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8().ok()?.into_owned();
    }
    let name = key.strip_prefix(PREFIX).filter(|_| key.len() <= KEY_MAX_BYTES)?;
    let is_blob = name.parse::<Cid>().is_ok_and(|cid| cid.is_raw() && *cid.text() == *name);
    let modified = jiff::Timestamp::from_millisecond(listed.last_modified?.to_millis().ok()?).ok()?;
    Some(ListedObject {
        size: listed.size?.try_into().ok()?,
        last_modified: runtime::datetime(modified),
        status: if is_blob { ObjectStatus::Untracked } else { ObjectStatus::UnrecognizedKey },
        key,
    })
}
