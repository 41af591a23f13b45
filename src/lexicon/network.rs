//! Lexicons that others publish. DNS names the repository, and its signed commit vouches for the record.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use codec::{Did, Nsid, RecordKey, car, cbor, json};
use http::StatusCode;
use url::Url;

use super::{Catalog, Document, Status};
use crate::{
    app::App,
    config::Config,
    crypto::PublicKey,
    error::{Error, Result},
    identity::{self, Freshness, Lookups, Unresolved},
    outbound::Request,
    repo::Commit,
};

const COLLECTION: &str = "com.atproto.lexicon.schema";
const PROOF_MAX_BYTES: usize = 256 * 1024;
/// A record type's own document, and those that it refers to.
const DOCUMENTS_MAX: usize = 16;
const CACHE_BYTES: usize = 32 * 1024 * 1024;

pub struct Network {
    /// As JSON.
    schemas: Lookups<Nsid, Bytes>,
    /// All that a record type needs, and its size. A type that nobody publishes has an empty one.
    catalogs: Lookups<Nsid, (Arc<Catalog>, usize)>,
}

impl Network {
    pub fn new(config: &Config) -> Self {
        let ttl = config.lexicons.cache_ttl;
        Self {
            schemas: Lookups::new("lexicon", ttl, CACHE_BYTES, Bytes::len),
            catalogs: Lookups::new("record_type", ttl, CACHE_BYTES, |(_, bytes)| *bytes),
        }
    }
}

/// The Lexicon as JSON. While it cannot be fetched again, an earlier copy stands in.
pub async fn schema(app: &App, name: &Nsid) -> Result<Bytes> {
    let fetch = || async { fetch(app, name).await.map_err(Unresolved::Unavailable) };
    app.published_lexicons.schemas.get(name, Freshness::Cached, fetch).await.map_err(|error| match error {
        Unresolved::Unavailable(why) => Error::invalid(why),
        other => other.into(),
    })
}

/// Checks a record against this server's schemas and, under `ATOLL_NETWORK_LEXICONS`, against published ones.
pub async fn validate_record(
    app: &App,
    collection: &Nsid,
    rkey: &RecordKey,
    record: &[u8],
    validate: Option<bool>,
) -> Result<Option<Status>> {
    let mut published = None;
    if app.config.lexicons.network && validate != Some(false) && !app.lexicons.knows(collection) {
        let gather = || async { Ok(gather(app, collection).await.unwrap_or_default()) };
        published = Some(Box::pin(app.published_lexicons.catalogs.get(collection, Freshness::Cached, gather)).await?.0);
    }
    app.lexicons.validate_record(published.as_deref(), collection, rkey, record, validate)
}

/// `None` unless every document is there: half a schema would refuse good records.
async fn gather(app: &App, collection: &Nsid) -> Option<(Arc<Catalog>, usize)> {
    let (mut catalog, mut fetched, mut bytes) = (Catalog::default(), BTreeSet::new(), 0);
    while let Some(name) = app.lexicons.missing(&catalog, collection).pop_first() {
        if fetched.len() == DOCUMENTS_MAX || !fetched.insert(name.clone()) {
            return None;
        }
        let text = schema(app, &name).await.ok()?;
        bytes += text.len();
        catalog.add(serde_json::from_slice::<Document>(&text).ok()?);
    }
    Some((Arc::new(catalog), bytes))
}

async fn fetch(app: &App, name: &Nsid) -> Result<Bytes, String> {
    let did = authority(app, name).await?;
    let document =
        identity::resolve_did(app, &did, Freshness::Cached).await.map_err(|error| error.message().to_owned())?;
    let (host, key) = document.pds().zip(document.key("atproto")).ok_or("its publisher has no PDS or signing key")?;
    let endpoint = format!("{}/xrpc/com.atproto.sync.getRecord", host.trim_end_matches('/'));
    let query = [("did", did.as_str()), ("collection", COLLECTION), ("rkey", name.as_str())];
    let url = Url::parse_with_params(&endpoint, query).map_err(|_| "its publisher's PDS has no valid URL")?;
    let reply =
        app.outbound.send(Request::get(url).max_bytes(PROOF_MAX_BYTES)).await.map_err(|error| error.to_string())?;
    if reply.status() != StatusCode::OK {
        return Err(format!("its publisher's PDS answered {}", reply.status()));
    }
    let record = proven_record(reply.body(), &did, &key, &format!("{COLLECTION}/{name}"));
    let record = record.ok_or("its publisher's repository does not prove such a record")?;
    let field = |field| cbor::Reader::new(record).field(field);
    let is_it = field("id").is_some_and(|mut id| id.text() == Ok(name.as_str()))
        && field("lexicon").is_some_and(|mut version| version.int() == Ok(1));
    let mut text = Vec::new();
    if !is_it || json::write_from_cbor(&mut text, record).is_err() {
        return Err("the published record is not a Lexicon of that name".into());
    }
    Ok(text.into())
}

/// The DID that the TXT record of the name's own authority gives. No parent domain is asked.
async fn authority(app: &App, name: &Nsid) -> Result<Did, String> {
    let domain = format!("_lexicon.{}", name.authority().rsplit('.').collect::<Vec<_>>().join("."));
    let records = app.outbound.txt(&domain).await.map_err(|error| error.to_string())?;
    let mut dids: BTreeSet<Did> =
        records.iter().filter_map(|record| record.trim().strip_prefix("did=")?.parse().ok()).collect();
    dids.pop_first().filter(|_| dids.is_empty()).ok_or_else(|| format!("{domain} must have one TXT record with a DID"))
}

/// The record at `path`, if `file` leads to it from a commit that `key` signed for `did`.
fn proven_record<'a>(file: &'a [u8], did: &Did, key: &PublicKey, path: &str) -> Option<&'a [u8]> {
    let reader = car::Reader::new(file).ok()?;
    let head = *reader.roots().first()?;
    let blocks: mst::Blocks = reader.map(|block| block.ok().map(|(_, bytes)| bytes)).collect::<Option<_>>()?;
    let commit = Commit::parse(blocks.get(&head)?).filter(|commit| commit.is_of(did) && commit.is_signed_by(key))?;
    let mut tree = mst::Tree::open(commit.root, &blocks).ok()?;
    tree.load([path], &blocks).ok()?;
    blocks.get(&tree.get(path).ok()??)
}
