//! The four record writes. Each only turns its input into operations.

use codec::{AtIdentifier, Cid, Did, Nsid, RecordKey, blob, json};
use protocol::{
    lexicon,
    scope::{Permission, RepoAction},
};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    base::{
        error::{Error, Kind, Result},
        ratelimit::Bucket,
    },
    resolve,
    serve::xrpc::{
        Call, Endpoint, Json, JsonText,
        auth::{Author, Unchecked, Writer},
    },
    store::{
        account,
        repo::{
            self,
            write::{Committed, MAX_OPS, MAX_RECORD_BYTES, Op, Record, Request},
        },
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    let writes = [
        Endpoint::procedure("com.atproto.repo.createRecord", Writer, create_record),
        Endpoint::procedure("com.atproto.repo.putRecord", Writer, put_record),
        Endpoint::procedure("com.atproto.repo.deleteRecord", Writer, delete_record),
        Endpoint::procedure("com.atproto.repo.applyWrites", Writer, apply_writes),
    ];
    writes.map(|write| write.body_max(MAX_RECORD_BYTES as u64).rate(Bucket::RecordWrite).cancellable()).into()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CreateRecord<'a> {
    repo: AtIdentifier,
    collection: Nsid,
    rkey: Option<RecordKey>,
    #[serde(borrow)]
    record: &'a RawValue,
    validate: Option<bool>,
    swap_commit: Option<Cid>,
}

async fn create_record(call: &Call, caller: Unchecked<Author>, body: JsonText) -> Result<Json<WriteResult>> {
    let CreateRecord { repo, collection, rkey, record, validate, swap_commit } = body.parse()?;
    let author = caller.require(permission(&collection, RepoAction::Create))?;
    require_own(call, &author, &repo).await?;
    let rkey = rkey.map_or_else(new_rkey, Ok)?;
    let block = encode(record.get(), &collection)?;
    let (record, written) = prepare(call, &author.did, &collection, &rkey, block, validate).await?;
    let op = Op::create(&collection, &rkey, record);
    let op = if validate == Some(false) { op } else { op.superseding() };
    Ok(Json(WriteResult {
        commit: commit(call, author, points(RepoAction::Create), swap_commit, vec![op]).await?,
        ..written
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PutRecord<'a> {
    repo: AtIdentifier,
    collection: Nsid,
    rkey: RecordKey,
    #[serde(borrow)]
    record: &'a RawValue,
    validate: Option<bool>,
    /// Null requires that there is no record yet.
    #[serde(default, deserialize_with = "present")]
    swap_record: Option<Option<Cid>>,
    swap_commit: Option<Cid>,
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<Cid>>, D::Error> {
    Option::deserialize(input).map(Some)
}

async fn put_record(call: &Call, caller: Unchecked<Author>, body: JsonText) -> Result<Json<WriteResult>> {
    let PutRecord { repo, collection, rkey, record, validate, swap_record, swap_commit } = body.parse()?;
    let author = caller.require_all([RepoAction::Create, RepoAction::Update].map(|to| permission(&collection, to)))?;
    require_own(call, &author, &repo).await?;
    let mut block = encode(record.get(), &collection)?;
    let upgrades = collection.as_str() == "app.bsky.actor.profile"
        && blob::find(&block).is_ok_and(|blobs| blobs.iter().any(blob::BlobRef::is_legacy));
    if upgrades {
        block = encode(&Box::pin(upgrade_profile(call, &author.did, record)).await?, &collection)?;
    }
    let (record, written) = prepare(call, &author.did, &collection, &rkey, block, validate).await?;
    // Only a profile that exists can have had legacy references.
    let op = if upgrades { Op::replace } else { Op::set }(&collection, &rkey, Some(record)).swapping(swap_record);
    Ok(Json(WriteResult {
        commit: commit(call, author, points(RepoAction::Update), swap_commit, vec![op]).await?,
        ..written
    }))
}

/// Rewrites the legacy references that an old profile's images may still have, which clients send back unchanged.
async fn upgrade_profile(call: &Call, did: &Did, profile: &RawValue) -> Result<String> {
    let text = JsonText::from(bytes::Bytes::from(profile.get().to_owned()));
    let mut profile: Value = text.parse()?;
    let conn = call.app.db.conn().await?;
    let account = account::get(&conn, did.as_str()).await?;
    for field in ["avatar", "banner"] {
        if let Some(image) = profile.get_mut(field)
            && let Some(cid) = image.get("cid").and_then(|cid| cid.as_str()?.parse::<Cid>().ok())
        {
            let missing = || Kind::BlobNotFound.because(format!("Could not find blob: {cid}"));
            let (mime_type, size) = crate::store::blob::describe(&conn, account.id, &cid).await?.ok_or_else(missing)?;
            *image =
                serde_json::json!({ "$type": "blob", "ref": { "$link": cid }, "mimeType": mime_type, "size": size });
        }
    }
    Ok(profile.to_string())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteRecord {
    repo: AtIdentifier,
    collection: Nsid,
    rkey: RecordKey,
    swap_record: Option<Cid>,
    swap_commit: Option<Cid>,
}

async fn delete_record(
    call: &Call,
    caller: Unchecked<Author>,
    Json(input): Json<DeleteRecord>,
) -> Result<Json<WriteResult>> {
    let DeleteRecord { repo, collection, rkey, swap_record, swap_commit } = input;
    let author = caller.require(permission(&collection, RepoAction::Delete))?;
    require_own(call, &author, &repo).await?;
    let op = Op::set(&collection, &rkey, None).swapping(swap_record.map(Some));
    Ok(Json(WriteResult {
        commit: commit(call, author, points(RepoAction::Delete), swap_commit, vec![op]).await?,
        ..WriteResult::default()
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApplyWrites<'a> {
    repo: AtIdentifier,
    #[serde(borrow)]
    writes: Vec<OneWrite<'a>>,
    validate: Option<bool>,
    swap_commit: Option<Cid>,
}

#[derive(Deserialize)]
struct OneWrite<'a> {
    #[serde(rename = "$type", with = "WriteType")]
    action: RepoAction,
    collection: Nsid,
    rkey: Option<RecordKey>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(remote = "RepoAction")]
enum WriteType {
    #[serde(rename = "com.atproto.repo.applyWrites#create")]
    Create,
    #[serde(rename = "com.atproto.repo.applyWrites#update")]
    Update,
    #[serde(rename = "com.atproto.repo.applyWrites#delete")]
    Delete,
}

#[derive(Serialize)]
struct Applied {
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<Committed>,
    results: Vec<WriteResult>,
}

async fn apply_writes(call: &Call, caller: Unchecked<Author>, body: JsonText) -> Result<Json<Applied>> {
    let ApplyWrites { repo, writes, validate, swap_commit } = body.parse()?;
    if writes.len() > MAX_OPS {
        return Err(Error::invalid(format!("Too many writes. Max: {MAX_OPS}")));
    }
    let author = caller.require_all(writes.iter().map(|write| permission(&write.collection, write.action)))?;
    require_own(call, &author, &repo).await?;
    let cost = writes.iter().map(|write| points(write.action)).sum();
    let mut ops = Vec::with_capacity(writes.len());
    let mut results = Vec::with_capacity(writes.len());
    for (index, OneWrite { action, collection, rkey, value }) in writes.into_iter().enumerate() {
        let lacks = |field| Error::invalid(format!("Invalid request body: writes[{index}]: missing field `{field}`"));
        let rkey = match (rkey, action) {
            (Some(rkey), _) => rkey,
            (None, RepoAction::Create) => new_rkey()?,
            (None, _) => return Err(lacks("rkey")),
        };
        let prepared = async || {
            let block = encode(value.ok_or_else(|| lacks("value"))?.get(), &collection)?;
            prepare(call, &author.did, &collection, &rkey, block, validate).await
        };
        let (op, kind, result) = match action {
            RepoAction::Create => {
                let (record, result) = prepared().await?;
                (Op::create(&collection, &rkey, record), "com.atproto.repo.applyWrites#createResult", result)
            }
            RepoAction::Update => {
                let (record, result) = prepared().await?;
                (Op::replace(&collection, &rkey, Some(record)), "com.atproto.repo.applyWrites#updateResult", result)
            }
            RepoAction::Delete => (
                Op::replace(&collection, &rkey, None),
                "com.atproto.repo.applyWrites#deleteResult",
                WriteResult::default(),
            ),
        };
        ops.push(op);
        results.push(WriteResult { kind: Some(kind), ..result });
    }
    Ok(Json(Applied { commit: commit(call, author, cost, swap_commit, ops).await?, results }))
}

/// The reply to a single write, and each result of `applyWrites`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct WriteResult {
    #[serde(rename = "$type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cid: Option<Cid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<Committed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation_status: Option<lexicon::Status>,
}

fn permission(collection: &Nsid, action: RepoAction) -> Permission<'_> {
    Permission::Repo { collection: collection.as_str(), action }
}

fn points(action: RepoAction) -> u32 {
    match action {
        RepoAction::Create => 3,
        RepoAction::Update => 2,
        RepoAction::Delete => 1,
    }
}

async fn require_own(call: &Call, author: &Author, repo: &AtIdentifier) -> Result<()> {
    if repo.as_str() != author.did.as_str() {
        let named = Box::pin(async { account::find(&call.app.db.conn().await?, repo.as_str()).await }).await?;
        let named = named.ok_or_else(|| Kind::NoSuchAuthor.because(format!("Could not find repo: {repo}")))?;
        if named.did != author.did {
            named.status.require_active()?;
            return Err(Kind::AuthenticationRequired.because("Only its owner can write to a repository"));
        }
    }
    Ok(())
}

fn new_rkey() -> Result<RecordKey> {
    repo::next_tid().text().parse().map_err(Error::internal)
}

fn encode(record: &str, collection: &Nsid) -> Result<Vec<u8>> {
    json::record_to_cbor(record, collection).map_err(|error| Error::invalid(format!("Invalid record: {error}")))
}

/// Validates a record, and gives what the client is told of it.
async fn prepare(
    call: &Call,
    did: &Did,
    collection: &Nsid,
    rkey: &RecordKey,
    block: Vec<u8>,
    validate: Option<bool>,
) -> Result<(Record, WriteResult)> {
    let record = Record::new(collection, block)?;
    let validation_status =
        resolve::lexicon::validate_record(call.app.lexicons, collection, rkey, record.block(), validate).await?;
    let uri = ["at://", did.as_str(), "/", collection.as_str(), "/", rkey.as_str()].concat();
    let outcome = WriteResult { uri: Some(uri), cid: Some(record.cid()), validation_status, ..WriteResult::default() };
    Ok((record, outcome))
}

async fn commit(
    call: &Call,
    author: Author,
    points: u32,
    swap_commit: Option<Cid>,
    ops: Vec<Op>,
) -> Result<Option<Committed>> {
    let did = author.did.clone();
    call.meter.charge(Bucket::WRITE_POINTS, did.as_str(), points).await?;
    let outcome = call
        .app
        .repos
        .writes
        .commit(Request { did: author.did, session_id: Some(author.session_id), swap_commit, ops })
        .await;
    // Only the write finds out that a token is revoked, and whoever still holds it must not use up the owner's points.
    if outcome.as_ref().is_err_and(|error| error.kind() == Kind::ExpiredToken) {
        call.meter.give_back(Bucket::WRITE_POINTS, did.as_str(), points).await;
    }
    outcome
}
