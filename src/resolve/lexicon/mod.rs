//! Lexicons that others publish. DNS names the repository, and its signed commit vouches for the record.

mod directory;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use bytes::Bytes;
use codec::{Did, Nsid, RecordKey, car, cbor, json};
use http::StatusCode;
use protocol::{
    commit::Commit,
    crypto::PublicKey,
    lexicon::{Catalog, Document, Lexicons, Status},
};
use url::Url;

use super::{
    Resolver,
    cache::{Freshness, Lookups},
    did,
    domain::claimed_dids,
    unresolved::Unresolved,
};
use crate::base::{
    config::Config,
    error::{Error, Result},
    outbound::{Outbound, Request},
};

const COLLECTION: &str = "com.atproto.lexicon.schema";
const PROOF_MAX_BYTES: usize = 256 * 1024;
/// A record type's own document, and those that it refers to.
const DOCUMENTS_MAX: usize = 16;
const CACHE_BYTES: usize = 32 * 1024 * 1024;

/// Every record type that this node knows: the bundled ones, the operator's, and those that it has fetched.
pub struct LexiconResolver {
    pub config: &'static Config,
    pub outbound: &'static Outbound,
    pub resolver: &'static Resolver,
    /// The bundled types and the operator's, which no published one replaces.
    pub known: Lexicons,
    /// As JSON.
    schemas: Lookups<Nsid, Bytes>,
    /// All that a record type needs, and its size. A type that nobody publishes has an empty one.
    catalogs: Lookups<Nsid, (Arc<Catalog>, usize)>,
}

impl LexiconResolver {
    pub fn new(resolver: &'static Resolver) -> Result<Self> {
        let config = resolver.config;
        let ttl = config.lexicons.cache_ttl;
        Ok(Self {
            config,
            outbound: resolver.outbound,
            resolver,
            known: load(config.lexicons.directory.as_deref(), &config.lexicons.overrides)?,
            schemas: Lookups::new("lexicon", ttl, CACHE_BYTES, Bytes::len),
            catalogs: Lookups::new("record_type", ttl, CACHE_BYTES, |(_, bytes)| *bytes),
        })
    }
}

/// The bundled types, and those in the operator's `folder`. The error names every file at fault.
pub fn load(folder: Option<&Path>, overrides: &[String]) -> Result<Lexicons> {
    let mut lexicons = Lexicons::bundled();
    if let Some(folder) = folder {
        directory::add(&mut lexicons, folder, overrides).map_err(|problems| {
            Error::invalid(format!("ATOLL_LEXICON_DIRECTORY cannot be used:\n  {}", problems.join("\n  ")))
        })?;
    } else if !overrides.is_empty() {
        return Err(Error::invalid("ATOLL_LEXICON_OVERRIDES needs ATOLL_LEXICON_DIRECTORY"));
    }
    Ok(lexicons)
}

/// The Lexicon as JSON. While it cannot be fetched again, an earlier copy stands in.
pub async fn schema(lexicons: &LexiconResolver, name: &Nsid) -> Result<Bytes> {
    let fetch = || async { fetch(lexicons, name).await.map_err(Unresolved::Unavailable) };
    lexicons.schemas.get(name, Freshness::Cached, fetch).await.map_err(|error| match error {
        Unresolved::Unavailable(why) => Error::invalid(why),
        other => other.into(),
    })
}

/// Checks a record against this server's schemas and, under `ATOLL_NETWORK_LEXICONS`, against published ones.
pub async fn validate_record(
    lexicons: &LexiconResolver,
    collection: &Nsid,
    rkey: &RecordKey,
    record: &[u8],
    validate: Option<bool>,
) -> Result<Option<Status>> {
    let mut published = None;
    if lexicons.config.lexicons.network && validate != Some(false) && !lexicons.known.knows(collection) {
        let gather = || async { Ok(gather(lexicons, collection).await.unwrap_or_default()) };
        published = Some(Box::pin(lexicons.catalogs.get(collection, Freshness::Cached, gather)).await?.0);
    }
    Ok(lexicons.known.validate_record(published.as_deref(), collection, rkey, record, validate)?)
}

/// `None` unless every document is there: half a schema would refuse good records.
async fn gather(lexicons: &LexiconResolver, collection: &Nsid) -> Option<(Arc<Catalog>, usize)> {
    let mut catalog = Catalog::default();
    let mut fetched = BTreeSet::new();
    let mut bytes = 0;
    while let Some(name) = lexicons.known.missing(&catalog, collection).pop_first() {
        if fetched.len() == DOCUMENTS_MAX || !fetched.insert(name.clone()) {
            return None;
        }
        let text = schema(lexicons, &name).await.ok()?;
        bytes += text.len();
        catalog.add(serde_json::from_slice::<Document>(&text).ok()?);
    }
    Some((Arc::new(catalog), bytes))
}

async fn fetch(lexicons: &LexiconResolver, name: &Nsid) -> Result<Bytes, String> {
    let did = authority(lexicons.outbound, name).await?;
    let document = did::resolve_did(lexicons.resolver, &did, Freshness::Cached)
        .await
        .map_err(|error| error.message().to_owned())?;
    let (host, key) = document.pds().zip(document.key("atproto")).ok_or("its publisher has no PDS or signing key")?;
    let endpoint = format!("{}/xrpc/com.atproto.sync.getRecord", host.trim_end_matches('/'));
    let query = [("did", did.as_str()), ("collection", COLLECTION), ("rkey", name.as_str())];
    let url = Url::parse_with_params(&endpoint, query).map_err(|_| "its publisher's PDS has no valid URL")?;
    let reply = lexicons
        .outbound
        .send(Request::get(url).max_bytes(PROOF_MAX_BYTES))
        .await
        .map_err(|error| error.to_string())?;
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
async fn authority(outbound: &Outbound, name: &Nsid) -> Result<Did, String> {
    let domain = format!("_lexicon.{}", name.authority().rsplit('.').collect::<Vec<_>>().join("."));
    let records = outbound.txt(&domain).await.map_err(|error| error.to_string())?;
    let mut dids = claimed_dids(&records);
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
